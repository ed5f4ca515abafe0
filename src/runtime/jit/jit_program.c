#include "runtime/jit/jit_program.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/strings.h"
#include "elf/build_id.h"
#include "runtime/jit/jit_log.h"
#include "runtime/jit/jitdump.h"

bool mapping__may_hold_jit_code(const struct mapping *mapping)
{
	const struct image_info *info = &mapping->image->info;

	if (!(mapping->prot & PROT_EXEC) ||
	    (info->build_id.size && !build_id__is_unreached(&info->build_id)))
		return false;
	/* Every process has a vDSO and some have a vsyscall page, which no JIT writes to. */
	if (info->kind == IMAGE_SPECIAL)
		return !starts_with(info->name, "[v");
	return info->kind != IMAGE_UNCERTAIN && info->kind != IMAGE_KERNEL;
}

int64_t jit_file__made_at(int fd)
{
	struct statx status = {0};
	struct statx_timestamp made;

	statx(fd, "", AT_EMPTY_PATH, STATX_BTIME | STATX_MTIME, &status);
	made = status.stx_mask & STATX_BTIME ? status.stx_btime : status.stx_mtime;
	return clock__stamp((struct timespec){made.tv_sec, made.tv_nsec});
}

bool jit_runtime__may_inherit_map(enum jit_runtime runtime, int fd, int64_t started)
{
	const int64_t made = jit_file__made_at(fd);
	/* Some file systems keep only whole seconds. */
	const int64_t slack = made % (int64_t)NS_PER_SEC ? FILE_TIME_SLACK_NS : NS_PER_SEC;

	return runtime == RUNTIME_OTHER && made + slack < started;
}

static struct jit_program *state_of(const struct generation *generation)
{
	return generation && generation->jit
		       ? CONTAINER_OF(generation->jit, struct jit_program, state)
		       : NULL;
}

struct jit_program *jit_program__of(const struct generation *generation)
{
	struct jit_program *program = state_of(generation);

	return program && program->has_jit_code ? program : NULL;
}

struct jit_program *jit_program__of_seed(const struct model *model, uint32_t pid)
{
	const struct process *process = model__process(model, pid, SEED_TIME);
	const struct generation *first = process ? process__generation(process, 0) : NULL;

	return first && first->since == SEED_TIME ? jit_program__of(first) : NULL;
}

static void release(struct generation_state *state)
{
	struct jit_program *program = CONTAINER_OF(state, struct jit_program, state);
	struct generation_state *names = program->names;

	if (names)
		names->release(names);
	image__put(program->dump);
	free(program);
}

/* NULL without memory. */
static struct jit_program *add_state(struct generation *generation)
{
	struct jit_program *program = state_of(generation);

	if (!program && (program = malloc(sizeof(*program)))) {
		*program = (struct jit_program){{release}, .generation = generation};
		generation->jit = &program->state;
	}
	return program;
}

static int observe_fork(const struct event *event)
{
	const struct jit_program *parent = state_of(event->task.parent);
	struct jit_program *child;

	if (!parent || event->time == SEED_TIME)
		return 0;
	child = add_state(event->generation);
	if (!child)
		return -ENOMEM;
	child->runtime = parent->runtime;
	child->has_jit_code = parent->has_jit_code;
	if (parent->has_jit_code)
		event->generation->parent = generation__get(event->task.parent);
	return child->has_jit_code;
}

static enum jit_runtime runtime_of(const char *base)
{
	if (!strcmp(base, "/libjvm.so"))
		return RUNTIME_JAVA;
	if (!strcmp(base, "/node") || !strcmp(base, "/nodejs") || starts_with(base, "/libnode.so"))
		return RUNTIME_NODE;
	return RUNTIME_OTHER;
}

/* A child's maps may be listed anew, with the dump of the process that it came from among them. */
static bool is_inherited(const struct jit_program *program, const struct image *dump)
{
	while ((program = jit_program__parent(program)))
		if (program->dump && !strcmp(program->dump->info.name, dump->info.name))
			return true;
	return false;
}

static int observe_map(const struct event *event)
{
	const struct image_info *info = &event->map.image->info;
	const char *base = strrchr(info->name, '/') ?: "";
	/* In perf's pipe no file has a build ID. */
	const bool is_elf = info->kind == IMAGE_FILE &&
			    (event->map.image == event->generation->program || strstr(base, ".so"));
	const bool is_jit_code = !is_elf && mapping__may_hold_jit_code(&event->map);
	const bool is_dump = jitdump__has_name(info->name);
	const enum jit_runtime runtime = runtime_of(base);
	struct jit_program *program;
	bool is_first;

	if (!is_jit_code && !is_dump && !runtime)
		return 0;
	program = add_state(event->generation);
	if (!program)
		return -ENOMEM;
	is_first = is_jit_code && !program->has_jit_code;
	program->has_jit_code |= is_jit_code;
	program->runtime = program->runtime ?: runtime;
	if (is_dump && !program->dump && !is_inherited(program, event->map.image))
		program->dump = image__get(event->map.image);
	return is_first;
}

int jit_program__observe(const struct event *event)
{
	if (!event->generation || event->pid == KERNEL_PID)
		return 0;
	if (event->type == EVENT_MAP && (event->map.prot & PROT_EXEC))
		return observe_map(event);
	return event->type == EVENT_FORK ? observe_fork(event) : 0;
}
