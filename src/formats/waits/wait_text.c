#include "formats/waits/wait_text.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/strings.h"
#include "profile/stack_filter.h"

static bool is_programs(const struct frame *frame)
{
	return frame->kind == FRAME_USER || frame->kind == FRAME_JIT || frame->kind == FRAME_SCRIPT;
}

static bool is_c_library(const struct frame *frame)
{
	const char *name = basename(frame->file);

	return frame->kind == FRAME_USER &&
	       (starts_with(name, "libc.so") || starts_with(name, "libc-") ||
		starts_with(name, "libpthread") || starts_with(name, "ld-musl"));
}

struct stack_view {
	const struct profile *profile;
	const struct stack *stack;
};

static const struct frame *at(struct stack_view view, size_t level)
{
	return profile__frame_at(view.profile, view.stack, level);
}

/* Past the kernel and the C library's insides, to the function that the program called. */
static size_t innermost_of_interest(struct stack_view view, size_t last)
{
	size_t level = last;

	while (level && !is_programs(at(view, level)))
		level--;
	if (!level)
		return last - (last > 1 && at(view, last)->kind == FRAME_STATE);
	while (is_c_library(at(view, level)) && is_c_library(at(view, level - 1)))
		level--;
	return level;
}

/* An interpreter's own functions say little, so a script's take their place. 0 at the end. */
static size_t next_of_interest(struct stack_view view, size_t level)
{
	size_t caller = level - 1;

	while (caller && !frame__is_script(at(view, caller)))
		caller--;
	if (caller || frame__is_script(at(view, level)))
		return caller;
	/* What the C library calls is main() or the start of a thread. */
	return at(view, level - 1)->kind == FRAME_ROOT || is_c_library(at(view, level - 1))
		       ? 0
		       : level - 1;
}

void wait_text__callers(struct buffer *out, const struct profile *profile,
			const struct stack *stack, size_t depth, size_t width)
{
	const struct stack_view view = {profile, stack};
	const size_t start = out->size;
	size_t level = innermost_of_interest(view, depth - 1);
	bool skipped = false;

	frame__label(at(view, level), out);
	while (level && (level = next_of_interest(view, level)) && out->size - start < width) {
		/* In a stripped program, the few names are worth more than the addresses between.
		 */
		bool skips = at(view, level)->unknown && out->size - start > PLACE_WIDTH / 2;

		if (!skips || !skipped)
			buffer__puts(out, skips ? " < ..." : " < ");
		if (!skips)
			frame__label(at(view, level), out);
		skipped = skips;
	}
}

void wait_text__place(struct buffer *out, const struct profile *profile, const struct stack *stack)
{
	wait_text__callers(out, profile, stack, stack->depth, PLACE_WIDTH);
}

void wait_text__thread(struct buffer *out, const struct wait_graph *graph, const struct wait *wait)
{
	escape__text(out, wait_graph__comm(graph, wait));
	buffer__printf(out, " %u", wait->tid);
}

void wait_text__waker(struct buffer *out, const struct wait_graph *graph, const struct wait *wait)
{
	static const char *const phrases[] = {
		[WAKER_UNKNOWN] = "something unknown", [WAKER_TIMER] = "a timer",
		[WAKER_DEVICE] = "a device",	       [WAKER_NETWORK] = "the network",
		[WAKER_INTERRUPT] = "an interrupt",
	};
	const struct wakeup wakeup = wait_graph__wakeup(graph, wait);

	if (!wait->wakeup) {
		buffer__puts(out, phrases[wait->waker]);
		return;
	}
	escape__text(out, *wakeup.comm ? wakeup.comm : "a thread");
	if (wait->wakeup->tid)
		buffer__printf(out, " %u", wait->wakeup->tid);
	else
		buffer__puts(out, " outside the PID namespace");
	if (wait->wakeup->tid && !wakeup.traced)
		buffer__puts(out, " (not traced)");
}

void wait_text__ending(struct buffer *out, const struct wait_graph *graph, const struct wait *wait)
{
	const uint64_t runnable = wait->end - wait->woken;

	if (wait->woken == wait->start) {
		buffer__puts(out, "waited for a CPU");
		return;
	}
	if ((wait->flags & WAIT_UNFINISHED) && !runnable) {
		buffer__puts(out, "still waiting at the end");
		return;
	}
	buffer__puts(out, "woken by ");
	wait_text__waker(out, graph, wait);
	if (wait->wakeup) {
		buffer__puts(out, " in ");
		wait_text__place(out, graph->profile, wait->wakeup->stack);
	}
	if (wait->timeouts)
		buffer__printf(out, ", after %u timeout%s", wait->timeouts,
			       wait->timeouts > 1 ? "s" : "");
	if (runnable > wait__length(wait) / 20)
		buffer__printf(out, "; then %.1f ms for a CPU", (double)runnable / NS_PER_MS);
}

void wait_text__time(struct buffer *out, uint64_t time)
{
	buffer__printf(out, "%" PRIu64 ".%06" PRIu64, (uint64_t)(time / NS_PER_SEC),
		       (uint64_t)(time % NS_PER_SEC / NS_PER_US));
}
