/* V8 as a runtime. Its frames lie on the machine's stack, and its hook says what each one runs. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/process_memory.h"
#include "runtime/javascript/v8_frames.h"

static bool read_process(void *context, uint64_t address, void *into, size_t size)
{
	const struct runtime_process *process = context;

	return !process->ended && !process_memory__read(process->pid, address, into, size);
}

static uint64_t now(void *context)
{
	return clock__now();
}

static int attach_v8(struct runtime_process *process)
{
	const struct v8_build *build = process->mapped.build->data;
	struct v8_frames *frames = process->state = calloc(1, sizeof(*frames));

	if (!frames)
		return -ENOMEM;
	frames->functions.heap =
		(struct v8_heap){build, read_process, now, process, &frames->cache};
	memcpy(process->entry.data, &build->layout, sizeof(build->layout));
	runtime_process__publish(process);
	return 0;
}

static void detach_v8(struct runtime_process *process)
{
	if (process->state)
		v8_frames__release(process->state);
	free(process->state);
}

static enum unwind_step step_v8(struct runtime_sample *sample, struct unwind_cursor *cursor)
{
	return v8_frames__step(sample->process->state, sample->process->mapping.image, sample,
			       cursor);
}

static bool read_thread(void *context, uint64_t address, void *into, size_t size)
{
	const struct waiting_thread *thread = context;

	return !process_memory__read(thread->tid, address, into, size);
}

static uint32_t copy_frames(struct buffer *out, const struct waiting_thread *thread,
			    const struct runtime_entry *entry)
{
	struct v8_build build = {0};

	if (!entry)
		return 0;
	memcpy(&build.layout, entry->data, sizeof(build.layout));
	return v8_heap__scan_stack(
		&(struct v8_heap){&build, read_thread, now, (void *)thread, NULL}, thread->sp,
		thread->stack_end, out);
}

const struct runtime javascript_runtime = {
	.language = LANGUAGE_JAVASCRIPT,
	.file_names = (const char *const[]){"node", "nodejs", "libnode.so*", NULL},
	.symbol = V8_VERSION_SYMBOL,
	.has_hook = true,
	.probe = v8_build__probe,
	.free_build = free,
	.attach = attach_v8,
	.detach = detach_v8,
	.step = step_v8,
	.copy_waiting = copy_frames,
};
