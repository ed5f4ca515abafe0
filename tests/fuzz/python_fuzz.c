/* Any bytes as the hook's copy of a Python stack: read, placed, and its functions written as notes.
 */
#include <stdlib.h>
#include <string.h>

#include "formats/perfdata/note.h"
#include "runtime/python/python_lines.h"
#include "runtime/python/python_merge.h"
#include "runtime/runtime_set.h"

#define NATIVE_FRAMES 8

static void write_and_read(const struct script_function_info *function)
{
	struct script_function_info back;
	struct buffer note = {0};
	struct note_text text;

	note__of_function(&note, function);
	if (!note__read_function(buffer__string(&note), &text, &back) ||
	    back.first_line != function->first_line ||
	    (strlen(function->name) < 400 && strcmp(back.name, function->name) != 0) ||
	    (strlen(function->file) < 600 && strcmp(back.file, function->file) != 0))
		abort();
	buffer__release(&note);
}

static void merge(struct python_frames *frames, const struct python_head *head, const uint8_t *seed)
{
	struct loop_range loop[] = {{0x40, 0x80, false}, {0x80, 0x90, true}};
	struct python_binary binary = {.minor = head->minor, .loop = {loop, seed[0] % 3, 2}};
	uint64_t addresses[NATIVE_FRAMES], stack_pointers[NATIVE_FRAMES];
	const struct runtime_sample sample = {.depth = 1 + seed[1] % NATIVE_FRAMES,
					      .addresses = addresses,
					      .stack_pointers = stack_pointers,
					      .end = seed[2] % CHAIN_ENDS};

	for (size_t i = 0; i < NATIVE_FRAMES; i++) {
		addresses[i] = seed[3 + i];
		stack_pointers[i] = seed[3 + NATIVE_FRAMES + i];
	}
	if (!python_merge__place(frames, head->cut, &(struct mapped_python){&binary, 0}, &sample))
		return;
	for (size_t i = 0; i < frames->frames.count; i++) {
		if (frames->frames.items[i].position > sample.depth)
			abort();
		write_and_read(&frames->frames.items[i].function->info);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct runtime_sample sample = {0};
	struct python_frames frames = {0};
	struct python_head head;

	if (size < sizeof(head))
		return 0;
	memcpy(&head, data, sizeof(head));
	head.minor = PYTHON_OLDEST + head.minor % 6;
	python_lines__find(head.minor, byte_reader__at(data, size, sizeof(head)),
			   (int32_t)head.code_type, (int32_t)head.string_type);
	sample.set = runtime_set__new(&(struct runtime_set_config){0});
	if (!python_frames__read(&frames, &sample, &head,
				 byte_reader__at(data, size, sizeof(head))))
		merge(&frames, &head, data);
	python_frames__release(&frames);
	runtime_set__free(sample.set);
	return 0;
}
