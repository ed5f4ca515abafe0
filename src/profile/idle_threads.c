#include "profile/idle_threads.h"

#include <stdlib.h>

#include "profile/frame_pattern.h"

#define BUSY_SHARE_MIN 0.01
/* Waits for a disk or a lock, in the kernel, glibc and musl. A condition variable is no lock. */
#define BLOCKING_FUNCTIONS \
	"^(io_schedule|__mutex_lock|rwsem_down_|jbd2_log_wait_commit|rpc_wait_bit_killable)|^_*(GI_*)?(lll_lock_wait|pthread_mutex_(timed|clock)?lock|pthread_rwlock_[a-z]*(rd|wr)lock)"

struct thread_times {
	double all, busy;
};

static bool is_idle(const struct thread_times *times)
{
	return times->busy < BUSY_SHARE_MIN * times->all;
}

static uint32_t tid_of(const struct profile *profile, const struct stack *stack)
{
	const struct frame *frame;

	for (size_t level = 0; (frame = profile__frame_at(profile, stack, level))->key; level++)
		if (frame->key == KEY_TID)
			return frame->id;
	return 0;
}

static bool is_held_up(const struct profile *profile, const struct stack *stack,
		       const uint8_t *blocks)
{
	for (size_t level = 0; level < stack->depth; level++)
		if (blocks[stack->frames[level]] ||
		    profile__frame_at(profile, stack, level)->kind == FRAME_STATE)
			return true;
	return false;
}

static int add_stack(struct idle_threads *threads, const struct profile *profile,
		     const struct stack *stack, const uint8_t *blocks)
{
	const uint32_t tid = tid_of(profile, stack);
	struct thread_times *times = table__get(&threads->by_tid, tid);

	if (!times) {
		times = calloc(1, sizeof(*times));
		if (!times || table__put(&threads->by_tid, tid, times)) {
			free(times);
			return -ENOMEM;
		}
	}
	times->all += (double)stack->counts.period;
	if (profile->events.items[stack->event].kind == KIND_CLOCK ||
	    is_held_up(profile, stack, blocks))
		times->busy += (double)stack->counts.period;
	return 0;
}

int idle_threads__find(struct idle_threads *threads, const struct profile *profile)
{
	const int clock = profile__find_event(profile, KIND_CLOCK),
		  waits = profile__find_event(profile, KIND_WAIT);
	uint8_t *blocks = calloc(profile->frames.count + 1, 1);
	const struct thread_times *times;
	frame_patterns blocking = {0};
	int ret = blocks ? frame_patterns__add(&blocking, BLOCKING_FUNCTIONS, NULL) : -ENOMEM;

	frame_patterns__mark(&blocking, profile, blocks, 1);
	for (size_t i = 0; !ret && i < profile->stacks.count; i++) {
		const struct stack *stack = profile->stacks.items[i];

		if ((int)stack->event == clock || (int)stack->event == waits)
			ret = add_stack(threads, profile, stack, blocks);
	}
	table__for_each(&threads->by_tid, times)
		threads->count += is_idle(times);
	frame_patterns__release(&blocking);
	free(blocks);
	return ret;
}

bool idle_threads__ran(const struct idle_threads *threads, const struct profile *profile,
		       const struct stack *stack)
{
	const struct thread_times *times =
		threads->count ? table__get(&threads->by_tid, tid_of(profile, stack)) : NULL;

	return times && is_idle(times);
}

void idle_threads__release(struct idle_threads *threads)
{
	table__free_all(&threads->by_tid);
}
