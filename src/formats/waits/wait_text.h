/* The phrases that the tables of waits and of paths share. All that they append is safe to show. */
#pragma once

#include "profile/waits/wait_graph.h"

/* The innermost functions of the program's own, as "read < load < main". */
void wait_text__place(struct buffer *out, const struct profile *profile, const struct stack *stack);

/* "NAME TID" of the thread that waited. */
void wait_text__thread(struct buffer *out, const struct wait_graph *graph, const struct wait *wait);

/* "a timer", or "NAME TID" for a thread. */
void wait_text__waker(struct buffer *out, const struct wait_graph *graph, const struct wait *wait);

/* In seconds, as perf script prints them and --time takes them. */
void wait_text__time(struct buffer *out, uint64_t time);
