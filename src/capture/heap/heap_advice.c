#include "capture/heap/heap_advice.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "event/heap/heap_facts.h"

#define WARNINGS_MAX 3
#define CANNOT_LOAD "a static, setuid or 32-bit program cannot load it"

struct lacking_program {
	uint32_t pid;
	char name[COMM_SIZE];
};

static void warn(struct heap_advice *advice, const struct lacking_program *program)
{
	if (advice->warnings++ >= WARNINGS_MAX)
		return;
	if (advice->config.preloaded)
		notifier__warn(
			advice->notifier,
			"'%s' ran without the heap library, so its heap was not sampled: " CANNOT_LOAD
			", and LD_PRELOAD must be passed on; use a dynamically linked build that is not setuid",
			program->name);
	else
		notifier__warn(
			advice->notifier,
			"process %u (%s) lacks the heap library, so its heap is not sampled; start it with LD_PRELOAD=%s (" CANNOT_LOAD
			")",
			program->pid, program->name, advice->config.library);
}

static void warn_of_all(struct heap_advice *advice)
{
	const struct lacking_program *program;

	table__for_each(&advice->lacking, program)
		warn(advice, program);
	table__free_all(&advice->lacking);
}

static void end_program(struct heap_advice *advice, uint32_t pid)
{
	struct lacking_program *program = table__remove(&advice->lacking, pid);

	if (program)
		warn(advice, program);
	free(program);
}

static int begin_program(struct heap_advice *advice, const struct event *event)
{
	struct lacking_program *program = malloc(sizeof(*program));

	end_program(advice, event->pid);
	if (!program || table__put(&advice->lacking, event->pid, program)) {
		free(program);
		return -ENOMEM;
	}
	program->pid = event->pid;
	snprintf(program->name, sizeof(program->name), "%s", event->comm.name);
	return 0;
}

/* Of a command, each program that it runs is checked. Of -p and -t, each process in the seed. */
int heap_advice__observe(struct heap_advice *advice, const struct event *event)
{
	const bool in_seed = event->time == SEED_TIME;

	if (event->type == EVENT_MAP && strstr(event->map.image->info.name, "/" HEAP_LIBRARY)) {
		advice->seed_has_library |= in_seed;
		free(table__remove(&advice->lacking, event->pid));
	}
	if (advice->config.wide || event->tid != event->pid)
		return 0;
	if (event->type == EVENT_EXIT)
		end_program(advice, event->pid);
	if (event->type == EVENT_COMM &&
	    (advice->config.preloaded ? event->comm.exec && !in_seed : in_seed))
		return begin_program(advice, event);
	return 0;
}

void heap_advice__end_seed(struct heap_advice *advice)
{
	if (advice->seed_over)
		return;
	advice->seed_over = true;
	if (advice->config.preloaded)
		return;
	warn_of_all(advice);
	if (advice->config.wide && !advice->seed_has_library)
		notifier__warn(
			advice->notifier,
			"no traced process has the heap library yet; only those started with LD_PRELOAD=%s have their heap sampled",
			advice->config.library);
}

void heap_advice__finish(struct heap_advice *advice)
{
	warn_of_all(advice);
}

void heap_advice__note_distance(struct heap_advice *advice, const struct event *sample,
				uint32_t distance)
{
	if (!advice->config.distance || distance == advice->config.distance ||
	    advice->warned_of_distance)
		return;
	advice->warned_of_distance = true;
	notifier__warn(
		advice->notifier,
		"process %u takes a heap sample every %u bytes; to change that, start it with " HEAP_DISTANCE_VARIABLE
		"=%llu",
		sample->pid, distance, (unsigned long long)advice->config.distance);
}

void heap_advice__init(struct heap_advice *advice, const struct capture_config *config)
{
	*advice = (struct heap_advice){config->notifier, .config = config->heap};
}

void heap_advice__release(struct heap_advice *advice)
{
	table__free_all(&advice->lacking);
}
