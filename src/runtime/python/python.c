/* CPython as a runtime: its hook copies the frames, and this checks and places them. */
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "runtime/python/python_copy.h"
#include "runtime/python/python_generated.h"
#include "runtime/python/python_merge.h"
#include "runtime/tls_probe.h"

/* With -d, a binary's other segments lie between its code and its types. */
#define SEGMENTS_MAX 8

static bool take_if_read(const struct mapped_runtime *mapped, const struct python_head *head,
			 struct mapped_python *python)
{
	const struct python_binary *binary;

	if (!mapped->build || mapped->build->runtime != &python_runtime)
		return false;
	binary = mapped->build->data;
	*python = (struct mapped_python){binary, mapped->bias};
	return binary->minor == head->minor &&
	       binary->code_type == head->code_type + mapped->bias &&
	       binary->string_type == head->string_type + mapped->bias;
}

/* Finds the binary whose objects the hook has read, if that is a Python of the version assumed. */
static bool find_interpreter(struct runtime_sample *sample, const struct python_head *head,
			     struct mapped_python *python)
{
	const struct maps *maps = sample->event->sample.maps;
	const struct mapping *mapping;
	struct mapped_runtime mapped;

	if (sample->process && take_if_read(&sample->process->mapped, head, python))
		return true;
	mapping = maps__previous(maps, head->code_type);
	for (int i = 0; mapping && !(mapping->prot & PROT_EXEC) && i < SEGMENTS_MAX; i++)
		mapping = maps__previous(maps, mapping->start);
	return mapping && !runtime_sample__probe(sample, mapping, &mapped) &&
	       take_if_read(&mapped, head, python);
}

static void add_frames(struct runtime_sample *sample, const struct python_frames *frames, bool cut)
{
	python_generated__add_frames(sample, frames);
	/* What lies outside the last frame that was read would seem to have called it. */
	if (cut && frames->frames.count) {
		sample->depth = MIN(frames->frames.items[frames->frames.count - 1].position + 1,
				    sample->depth);
		sample->end = CHAIN_DEPTH_LIMIT;
	}
}

static void decode(struct runtime_sample *sample)
{
	struct byte_reader copy = sample->blob,
			   start = byte_reader__take(&copy, sizeof(struct python_head));
	struct python_frames frames = {0};
	struct mapped_python python;
	struct python_head head;
	int ret;

	if (start.failed)
		return;
	memcpy(&head, start.at, sizeof(head));
	if (!find_interpreter(sample, &head, &python))
		return;
	ret = python_frames__read(&frames, sample, &head, copy);
	if (!ret && python_merge__place(&frames, head.cut, &python, sample))
		add_frames(sample, &frames, head.cut);
	if (ret == -ENOMEM)
		sample->error = ret;
	python_frames__release(&frames);
}

static int attach(struct runtime_process *process)
{
	struct python_entry entry =
		((const struct python_binary *)process->mapped.build->data)->entry;

	entry.locals = thread_locals__in(entry.locals, process);
	memcpy(process->entry.data, &entry, sizeof(entry));
	if (entry.first_thread)
		runtime_process__publish(process);
	process->state = calloc(1, sizeof(struct python_process));
	return process->state ? 0 : -ENOMEM;
}

static void detach(struct runtime_process *process)
{
	free(process->state);
}

const struct runtime python_runtime = {
	.language = LANGUAGE_PYTHON,
	.file_names = (const char *const[]){"python*", "libpython*", "platform-python*", NULL},
	.symbol = "PyCode_Type",
	.has_hook = true,
	.probe = python_binary__probe,
	.free_build = python_binary__free,
	.attach = attach,
	.detach = detach,
	.step = python_generated__step,
	.steps_only_in_generated_code = true,
	.decode = decode,
	.copy_waiting = python_copy__append,
};
