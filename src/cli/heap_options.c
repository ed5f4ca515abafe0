#include "cli/heap_options.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "cli/commands.h"
#include "cli/message.h"
#include "event/heap/heap_facts.h"

int heap_options__take_distance(void *field, const char *text, const struct option_spec *spec)
{
	struct record_options *options = field;

	options->heap = true;
	return *text ? option__size(&options->config.capture.heap.distance, text, spec) : 0;
}

/* Beside the program, as in the build folder, or where `make install` puts it. NULL if in neither.
 */
static char *find_library(void)
{
	static const char *const folders[] = {".", "../lib/synthtrace"};
	char program[PATH_MAX], path[2 * PATH_MAX], *found = NULL;

	if (!realpath("/proc/self/exe", program))
		return NULL;
	*strrchr(program, '/') = '\0';
	for (size_t i = 0; !found && i < ARRAY_SIZE(folders); i++) {
		snprintf(path, sizeof(path), "%s/%s/" HEAP_LIBRARY, program, folders[i]);
		found = realpath(path, NULL);
	}
	return found;
}

/* It goes first, so that it sees the calls to a preloaded allocator too. */
static int preload(const struct record_options *options)
{
	const struct heap_config *heap = &options->config.capture.heap;
	const char *others = getenv("LD_PRELOAD") ?: "";
	struct buffer list = {0};
	char distance[24];
	bool failed;

	if (!options->heap_library) {
		message__print(
			"cannot find " HEAP_LIBRARY
			" beside synthtrace or in ../lib/synthtrace; make install puts it there");
		return EXIT_FAILURE;
	}
	if (strpbrk(heap->library, " :$")) {
		message__print(
			"LD_PRELOAD cannot name %s, since that has a space, a colon or a $; move or install synthtrace",
			heap->library);
		return EXIT_FAILURE;
	}
	if (!getenv("PYTHONMALLOC") && !options->quiet)
		message__print(
			"setting PYTHONMALLOC=malloc, so that Python's objects are sampled too");
	buffer__printf(&list, "%s%s%s", heap->library, *others ? ":" : "", others);
	snprintf(distance, sizeof(distance), "%llu", (unsigned long long)heap->distance);
	failed = setenv("LD_PRELOAD", buffer__string(&list), 1) || list.failed ||
		 setenv("PYTHONMALLOC", "malloc", 0) ||
		 (heap->distance && setenv(HEAP_DISTANCE_VARIABLE, distance, 1));
	buffer__release(&list);
	return failed ? message__failure(&(struct error){0}, -ENOMEM) : EXIT_SUCCESS;
}

int heap_options__complete(struct record_options *options)
{
	static const enum sample_kind_id kinds[] = {KIND_HEAP_LIVE, KIND_HEAP_ALLOCATED,
						    KIND_HEAP_FREED, KIND_HEAP_UNCERTAIN};
	const struct targets_config *targets = &options->config.targets;
	struct capture_config *capture = &options->config.capture;

	if (!capture->info.frequency)
		return message__usage(
			"'--heap' takes samples, so it cannot be combined with -F 0; -F 1 takes few of the CPU");
	if (capture->cpus.count)
		return message__usage(
			"'--heap' cannot be combined with -C: memory belongs to no CPU");
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (!recording_info__add(&capture->info, kinds[i]))
			return message__usage("'--heap' needs %zu of a recording's %d events",
					      ARRAY_SIZE(kinds), SAMPLED_EVENTS_MAX);
	options->heap_library = find_library();
	capture->heap.library = options->heap_library ?: HEAP_LIBRARY;
	capture->heap.wide = targets->all || targets->cgroup || targets->by_user;
	/* Beside another target, a command only says how long to record. */
	capture->heap.preloaded = options->command && !targets->pids.count && !targets->tids.count;
	return capture->heap.preloaded ? preload(options) : EXIT_SUCCESS;
}
