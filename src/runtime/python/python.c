/* CPython as a runtime: its hook copies the frames, and this checks and places them. */
#include <stdlib.h>
#include <string.h>

#include "bpf/runtime/python/python_walk.h"
#include "runtime/python/python_format.h"
#include "runtime/python/python_generated.h"
#include "runtime/tls_probe.h"
#include "runtime/remote_walk.h"

/* With -d, a binary's other segments lie between its code and its types. */
#define SEGMENTS_MAX 8

static bool was_read(const struct mapped_runtime *mapped, const struct copy_head *head)
{
	const struct python_binary *binary;

	if (!mapped->build || mapped->build->runtime != &python_runtime)
		return false;
	binary = mapped->build->data;
	return binary->minor == head->version &&
	       binary->code_type == head->types[PYTHON_CODE_TYPE] + mapped->bias &&
	       binary->string_type == head->types[PYTHON_STRING_TYPE] + mapped->bias;
}

/* Finds the binary whose objects the hook has read, if that is a Python of the version assumed. */
static bool find_interpreter(struct runtime_sample *sample, const struct copy_head *head,
			     struct mapped_runtime *found)
{
	const struct maps *maps = sample->event->sample.maps;
	const struct mapping *mapping;

	if (sample->process && was_read(&sample->process->mapped, head)) {
		*found = sample->process->mapped;
		return true;
	}
	mapping = maps__previous(maps, head->types[PYTHON_CODE_TYPE]);
	for (int i = 0; mapping && !(mapping->prot & PROT_EXEC) && i < SEGMENTS_MAX; i++)
		mapping = maps__previous(maps, mapping->start);
	return mapping && !runtime_sample__probe(sample, mapping, found) && was_read(found, head);
}

static void decode(struct runtime_sample *sample)
{
	struct byte_reader start = sample->blob;
	struct copied_stack stack = {0};
	struct mapped_runtime python;

	if (!byte_reader__copy(&start, &stack.head, sizeof(stack.head)) ||
	    !find_interpreter(sample, &stack.head, &python))
		return;
	if (copied_stack__read(&stack, &python_format, sample) &&
	    copied_stack__place(&stack, &((struct python_binary *)python.build->data)->loop,
				python.bias, sample)) {
		copied_stack__add(&stack, sample, python_generated__holds);
		python_generated__hide_trampolines(sample, &stack);
	}
	copied_stack__release(&stack);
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

DEFINE_COPY_WAITING(python)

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
	.copy_waiting = python_copy_waiting,
};
