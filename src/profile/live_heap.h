/*
 * Which blocks were live at one moment. The last sample of each block says when it was allocated,
 * so that sample alone tells, in any order and in a stream.
 */
#pragma once

#include "profile/filter.h"

/* As a filter's ->peak: it lies in another recording. */
#define PEAK_ELSEWHERE UINT64_MAX

/* When the block of a sample that repeats was allocated. */
uint64_t live_heap__allocated(const struct event *sample);

/* Gives such a sample the thread that allocated its block. The name lasts as its detail does. */
void live_heap__restore_thread(struct event *sample);

/* Whether the block was live at the filter's peak, or else at the end of its span. */
bool live_heap__has(const struct profile_filter *filter, const struct event *sample);

struct heap_step {
	uint64_t time;
	int64_t bytes;
};

/* The live bytes over time. Zero is empty; free(items) releases one. */
typedef ARRAY(struct heap_step) heap_steps;

/* For any sample. 0 or -ENOMEM. */
int heap_steps__add(heap_steps *steps, const struct event *sample);

/* The first moment of the most live bytes from @from to @to. Its bytes are 0 if there is none. */
struct heap_step heap_steps__peak(heap_steps *steps, uint64_t from, uint64_t to);
