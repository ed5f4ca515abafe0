/* The phrases that the tables of waits and of paths share. All that they append is safe to show. */
#pragma once

#include "profile/waits/wait_graph.h"

#define PLACE_WIDTH 80

/* The innermost functions of the program's own, as "read < load < main". */
void wait_text__place(struct buffer *out, const struct profile *profile, const struct stack *stack);
/* The same for the first @depth of its frames. No further frame is added to @width bytes. */
void wait_text__callers(struct buffer *out, const struct profile *profile,
			const struct stack *stack, size_t depth, size_t width);

/* "NAME TID" of the thread that waited. */
void wait_text__thread(struct buffer *out, const struct wait_graph *graph, const struct wait *wait);

/* "a timer", or "NAME TID" for a thread. */
void wait_text__waker(struct buffer *out, const struct wait_graph *graph, const struct wait *wait);

/* "woken by a timer", "still waiting at the end" and so on. */
void wait_text__ending(struct buffer *out, const struct wait_graph *graph, const struct wait *wait);

/* In seconds, as perf script prints them and --time takes them. */
void wait_text__time(struct buffer *out, uint64_t time);
