/* A recording's samples, named and counted by stack: the same for any number of threads. */
#pragma once

#include "base/array.h"
#include "base/ids.h"
#include "perfdata/reader.h"
#include "symbols/symbolizer.h"

#define FRAME_NAME_UNKNOWN "[unknown]"

enum frame_kind {
	FRAME_GROUP, /* a process or a cgroup */
	FRAME_THREAD,
	FRAME_USER,
	FRAME_JIT,
	FRAME_KERNEL,
};

/* A function, or what stands at the root of a stack. Its strings are any bytes. */
struct frame {
	const char *name;
	const char *file; /* "" if there is none */
	struct build_id build_id;
	bool shares_path; /* the profile holds another build with this path */
	enum frame_kind kind;
	enum unknown_reason unknown;
	uint32_t pid; /* of a process */
	uint32_t index;
};

enum profile_key {
	KEY_SYMBOL,
	KEY_BINARY,
	KEY_THREAD,
	KEY_PROCESS,
	KEY_CGROUP,
};

struct tally {
	uint64_t samples, period;
};

struct stack {
	struct tally tally;
	uint32_t event;
	uint32_t depth; /* the thread and the sampled function at least */
	uint32_t frames[]; /* the group if the key has one, the thread, then outermost first */
};

/* In place of the index of one event: all that are shown, together. */
#define SHOWN_EVENTS UINT32_MAX

/* Events of one name are one. */
struct profile_event {
	const char *name;
	bool is_clock; /* its periods are nanoseconds */
	bool shown;
	struct tally tally;
};

struct profile {
	const struct reader_summary *recording;
	enum profile_key key;
	bool by_period; /* weigh by the events that samples stand for, not by their number */
	ARRAY(struct profile_event) events;
	ARRAY(struct frame *) frames; /* in the order of frame__compare() */
	ARRAY(struct stack *) stacks; /* in no order */
};

/* An empty list lets all pass. The ids are sorted. */
struct profile_filter {
	id_list pids, tids;
	ARRAY(char *) names; /* the thread's or its process's */
	uint64_t from, to; /* both included */
};

struct profile_request {
	enum profile_key key;
	struct profile_filter filter;
	unsigned int threads; /* at least 1 */
	void (*progress)(void *context, uint64_t done, uint64_t total); /* by the calling thread */
	void *context;
};

/* Fills @profile, which borrows from @reader and @symbolizer. Release it on failure too. */
int profile__collect(struct profile *profile, struct reader *reader, struct symbolizer *symbolizer,
		     const struct profile_request *request, struct error *err);
void profile__release(struct profile *profile);

static inline uint64_t profile__weigh(const struct profile *profile, struct tally tally)
{
	return profile->by_period ? tally.period : tally.samples;
}

static inline void tally__add(struct tally *sum, struct tally more)
{
	sum->samples += more.samples;
	/* Periods come from the file, and could be anything. */
	if (__builtin_add_overflow(sum->period, more.period, &sum->period))
		sum->period = UINT64_MAX;
}

static inline bool frame__is_code(const struct frame *frame)
{
	return frame->kind >= FRAME_USER;
}

/* By name first. 0 only for frames that are alike in all but ->index and ->shares_path. */
int frame__compare(const struct frame *a, const struct frame *b);
int frame__compare_binaries(const struct frame *a, const struct frame *b);

/* These append text that is safe to show. An unknown frame's label says which file it is in. */
void frame__label(const struct frame *frame, struct buffer *out);
void frame__describe_file(const struct frame *frame, struct buffer *out);
