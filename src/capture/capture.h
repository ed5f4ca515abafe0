/* The kernel's side of a recording: the best hooks that work here, the samples, and the seed. */
#pragma once

#include "bpf/messages.h"
#include "capture/change.h"
#include "capture/config.h"
#include "event/scan.h"
#include "runtime/runtime_set.h"

struct capture;

enum traced {
	TRACE_PROCESS = TRACED_PROCESS, /* its threads, and the children that it starts */
	TRACE_FROM_EXEC = TRACED_FROM_EXEC, /* the same, from its next exec on */
	TRACE_SPACE = TRACED_SPACE, /* its maps and its leader alone */
	TRACE_THREAD = TRACED_THREAD,
};

/* Loads, checks and attaches the hooks, and opens the sampling events. NULL on failure. */
struct capture *capture__new(const struct capture_config *config, struct error *err);
void capture__free(struct capture *capture);

/*
 * Says whether the caller has the maps of every traced process, as of the last delivery. Only then
 * may a fork's child come without a snapshot. At the start it is not allowed.
 */
void capture__allow_inheriting(struct capture *capture, bool allow);

enum hooks capture__hooks(const struct capture *capture);
const char *capture__hooks_name(enum hooks hooks);
bool capture__has_iterators(const struct capture *capture);

/* [vsyscall], which every 64-bit process shows and no hook reports; or NULL. */
const struct mapping *capture__vsyscall(const struct capture *capture);

/* Adds a target, which is captured from now on: scan it afterwards. -ERANGE beyond pid_max. */
int capture__trace(struct capture *capture, uint32_t id, enum traced how);

/* The first id after @after that is traced as a process, the followed children among them; or 0. */
uint32_t capture__next_traced(struct capture *capture, uint32_t after);

/* Reads traced processes by the fastest means there is. */
int capture__scan(struct capture *capture, const struct scan_request *request, struct scan *scan,
		  struct error *err);

int capture__start_sampling(struct capture *capture);

/* Puts the stages of the sources of samples before @next. They last until capture__free(). */
struct sink *capture__stages(struct capture *capture, struct sink *next);
/* Has those write what lasts, such as live blocks, to an interval's @sink or for NULL to the file.
 */
int capture__write_lasting(void *capture, struct sink *sink, struct error *err);

/*
 * A cut is the end of a batch at which a file or an interval may end. Every batch ends in one,
 * unless some kind of sample lasts. Then a cut comes soon after the @time that was last planned,
 * and all that goes on has been reported up to there.
 */
void capture__plan_cut(struct capture *capture, uint64_t time);
bool capture__plans_cuts(const struct capture *capture);

/* Before the first delivery, a load is waited for. Afterwards, a later delivery takes it up. */
struct runtime_hooks capture__runtime_hooks(struct capture *capture);

/* Readable when capture__deliver() has work, which is at least ten times a second. */
int capture__fd(const struct capture *capture);

/*
 * Delivers one batch of changes, and its end. 1 if there was one, 0 if not, or a negative errno.
 * After a failure the batch's bytes last until capture__free(), which is all that may follow.
 */
int capture__deliver(struct capture *capture, change_fn deliver, void *context);

/* Whether the queue is so full that a caller who waits any longer risks losing events. */
bool capture__is_behind(const struct capture *capture);

/* Stops sampling and queues all that was captured until now. Call it again for more. */
int capture__stop(struct capture *capture);

/* From now on only losses are delivered, and the rest is counted. A delivery may call it. */
void capture__discard(struct capture *capture);
void capture__count_discarded(const struct capture *capture, uint64_t *changes, uint64_t *samples);
