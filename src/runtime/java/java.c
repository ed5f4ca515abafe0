/* HotSpot as a runtime. Its frames lie on the machine's stack, so it takes the unwinder's steps. */
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/process_memory.h"
#include "runtime/java/java_walk.h"
#include "runtime/runtime.h"

#define OPEN_AGAIN_NS (2 * NS_PER_MS)

struct java_process {
	struct jvm jvm;
	struct runtime_process *process;
	bool is_open;
	uint64_t open_again; /* not before this time */
	int read_error; /* the last errno, of those that say more than "no such address" */
	struct java_frame frames[UNWIND_DEPTH_MAX];
};

static int probe_java(const struct build_files *files, struct runtime_build *build)
{
	struct libjvm *libjvm = calloc(1, sizeof(*libjvm));
	int ret = libjvm ? libjvm__read(libjvm, &files->main) : -ENOMEM;

	if (ret <= 0) {
		free(libjvm);
		return ret;
	}
	build->data = libjvm;
	if (libjvm->elf_machine != EM_X86_64 && libjvm->elf_machine != EM_AARCH64)
		snprintf(build->refusal, sizeof(build->refusal),
			 "runs a 32-bit JVM, so its stacks have no Java frames");
	return 0;
}

static bool read_memory(void *context, uint64_t address, void *into, size_t size)
{
	struct java_process *java = context;
	int error = java->process->ended ? ESRCH : java->read_error;

	error = error ?: process_memory__read(java->process->pid, address, into, size);
	if (error != EFAULT && error != ENOMEM)
		java->read_error = error;
	return !error;
}

static uint64_t now(void *context)
{
	return clock__now();
}

static const struct script_function *intern(void *context, const struct script_function_info *info)
{
	return runtime_process__function(context, info);
}

static void publish_counters(struct java_process *java)
{
	struct java_counters counters = jvm__counters(&java->jvm);

	memcpy(java->process->entry.data, &counters, sizeof(counters));
	runtime_process__publish(java->process);
}

/* The library is mapped some time before the JVM has filled in its tables and made any code. */
static bool open_jvm(struct java_process *java, bool has_run_code)
{
	struct runtime_process *process = java->process;
	const char *missing;
	int ret;

	if (java->is_open || clock__now() < java->open_again)
		return java->is_open;
	ret = jvm__open(&java->jvm, process->mapped.build->data, -process->mapped.bias, &missing);
	java->is_open = !ret;
	if (java->is_open)
		publish_counters(java);
	java->open_again = has_run_code ? clock__now() + OPEN_AGAIN_NS : 0;
	if (java->read_error == EPERM)
		snprintf(
			process->refusal, sizeof(process->refusal),
			"runs Java, but reading its frames needs CAP_SYS_PTRACE, so its stacks have none");
	else if (ret == -EOPNOTSUPP && has_run_code && !java->read_error)
		snprintf(process->refusal, sizeof(process->refusal),
			 "runs an unknown JVM, which lacks %s, so its stacks have no Java frames",
			 missing);
	return java->is_open;
}

static int attach_java(struct runtime_process *process)
{
	struct java_process *java = process->state = calloc(1, sizeof(*java));

	if (!java)
		return -ENOMEM;
	java->process = process;
	java->jvm.memory = (struct jvm_memory){read_memory, now, java};
	java->jvm.intern = intern;
	java->jvm.intern_context = process;
	open_jvm(java, false);
	return 0;
}

static void detach_java(struct runtime_process *process)
{
	struct java_process *java = process->state;

	if (java)
		jvm__release(&java->jvm);
	free(java);
}

static void add_frame(struct runtime_sample *sample, struct java_frame frame, uint32_t position)
{
	static const struct script_function_info unknown = {LANGUAGE_JAVA,
							    .name = SCRIPT_NAME_UNKNOWN};

	frame.function = frame.function ?: runtime_sample__function(sample, &unknown);
	runtime_sample__add(sample,
			    (struct placed_frame){frame.function, frame.line, position, true});
}

/* Returns the sample's time. */
static uint64_t catch_up(struct java_process *java, const struct runtime_sample *sample)
{
	struct java_counters counters = {0};
	bool copied = sample->blob.end - sample->blob.at == sizeof(counters);

	if (copied)
		memcpy(&counters, sample->blob.at, sizeof(counters));
	counters.time = counters.time ?: sample->event->time;
	jvm__catch_up(&java->jvm, counters.time, copied ? &counters : NULL);
	return counters.time;
}

static enum unwind_step step_java(struct runtime_sample *sample, struct unwind_cursor *cursor)
{
	struct java_process *java = sample->process->state;
	struct java_walk walk = {.jvm = &java->jvm,
				 .machine = cursor->machine,
				 .state = cursor->state,
				 .frames = java->frames};
	size_t depth = cursor->index + sample->frames.count + 1;
	enum image_kind kind = cursor->mapping->image->info.kind;
	struct frame_position caller;
	bool reached_native;

	if (!java->is_open && (kind == IMAGE_FILE || kind == IMAGE_SPECIAL))
		return STEP_DECLINED;
	/* It has gone already, or has made only its first stubs. */
	if (!open_jvm(java, true) && !*sample->process->refusal) {
		add_frame(sample, (struct java_frame){0}, cursor->index);
		cursor->state->missed = CHAIN_CODE_CHANGED;
		return STEP_FAILED;
	}
	if (!java->is_open || !jvm__code_heap(&java->jvm, cursor->ip))
		return STEP_DECLINED;
	walk.limit = depth < cursor->depth_limit ? (uint32_t)(cursor->depth_limit - depth + 1) : 1;
	walk.time = catch_up(java, sample);
	reached_native = java_walk__run(&walk, cursor->ip, cursor->interrupted, &caller);
	for (uint32_t i = 0; i < walk.count; i++)
		add_frame(sample, walk.frames[i], cursor->index);
	sample->error = sample->error ?: java->jvm.error;
	cursor->state->missed = walk.end;
	if (!reached_native)
		return STEP_FAILED;
	cursor->state->known = 0;
	thread_state__set(cursor->state, cursor->machine->stack_pointer, caller.sp);
	thread_state__set(cursor->state, cursor->machine->frame_pointer, caller.fp);
	cursor->ip = caller.pc;
	cursor->interrupted = false;
	return STEP_TAKEN;
}

static bool read_counters(uint32_t tid, const struct runtime_entry *entry,
			  struct java_counters *counters)
{
	*counters = (struct java_counters){0};
	for (size_t i = 0; i < sizeof(*counters) / sizeof(uint64_t); i++)
		if (entry->data[i] &&
		    process_memory__read(tid, entry->data[i], (char *)counters + 8 * i,
					 sizeof(uint64_t)))
			return false;
	return true;
}

/* The thread's frames are the same all through its wait, so any time in that will do. */
static uint32_t copy_counters(struct buffer *out, const struct waiting_thread *thread,
			      const struct runtime_entry *entry)
{
	struct java_counters before, after;
	uint64_t time;

	if (!entry || !read_counters(thread->tid, entry, &before))
		return 0;
	time = clock__now();
	if (!read_counters(thread->tid, entry, &after) ||
	    memcmp(&before, &after, sizeof(after)) != 0)
		return 0;
	after.time = time;
	buffer__append(out, &after, sizeof(after));
	return sizeof(after);
}

const struct runtime java_runtime = {
	.language = LANGUAGE_JAVA,
	.file_names = (const char *const[]){"libjvm.so", NULL},
	.symbol = "gHotSpotVMStructs",
	.has_hook = true,
	.probe = probe_java,
	.free_build = free,
	.attach = attach_java,
	.detach = detach_java,
	.step = step_java,
	.copy_waiting = copy_counters,
};
