/*
 * Any bytes as a hook's copy of a stack of Python, Ruby or PHP: read, placed, and its functions
 * written as notes. Then the same bytes as the memory of a process, which each hook's walk reads.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

#include "base/macros.h"
#include "bpf/runtime/python/python_messages.h"
#include "formats/perfdata/note.h"
#include "runtime/frame_placement.h"
#include "runtime/php/php.h"
#include "runtime/python/python_format.h"
#include "runtime/python/python_lines.h"
#include "runtime/ruby/ruby.h"
#include "runtime/runtime_set.h"

#define NATIVE_FRAMES 8
#define SEED_SIZE 24
#define MEMORY_AT 0x10000

static struct byte_reader memory;

/* In the place of the C library's. Every address leads somewhere, so that walks get far. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t process_vm_readv(pid_t pid, const struct iovec *local, unsigned long locals,
			 const struct iovec *remote, unsigned long remotes, unsigned long flags)
{
	const size_t size = (size_t)(memory.end - memory.at);
	const size_t at = ((uintptr_t)remote->iov_base - MEMORY_AT) % size;
	const size_t count = MIN(local->iov_len, size - at);

	memcpy(local->iov_base, memory.at + at, count);
	return (ssize_t)count;
}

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

static bool runs_frames(const struct runtime_sample *sample, uint32_t position)
{
	return sample->addresses[position] & 1;
}

static void place(struct copied_stack *stack, struct runtime_sample *sample, const uint8_t *seed)
{
	struct loop_range ranges[] = {{0x40, 0x80, false}, {0x80, 0x90, true}};
	const struct eval_loop loop = {
		{ranges, seed[0] % 3, 2}, .has_cold_part = seed[0] & 4, .starts_late = seed[0] & 8};

	if (!copied_stack__place(stack, &loop, 0, sample))
		return;
	copied_stack__add(stack, sample, runs_frames);
	for (size_t i = 0; i < sample->frames.count; i++) {
		if (sample->frames.items[i].position > sample->depth)
			abort();
		if (sample->frames.items[i].function)
			write_and_read(&sample->frames.items[i].function->info);
	}
}

/* Returns whether the blob is well formed. */
static bool decode(const struct copy_format *format, struct byte_reader blob, const uint8_t *seed)
{
	struct ruby_binary ruby = {.literals = {(char *)seed, .size = SEED_SIZE}};
	struct runtime_build build = {.data = &ruby};
	uint64_t addresses[NATIVE_FRAMES], stack_pointers[NATIVE_FRAMES];
	struct runtime_process process = {.mapped.build = &build, .ended = true};
	struct runtime_sample sample = {.set = runtime_set__new(&(struct runtime_set_config){0}),
					.process = &process,
					.blob = blob,
					.depth = 1 + seed[1] % NATIVE_FRAMES,
					.addresses = addresses,
					.stack_pointers = stack_pointers,
					.end = seed[2] % CHAIN_ENDS};
	struct copied_stack stack = {0};
	bool read = copied_stack__read(&stack, format, &sample);

	for (size_t i = 0; i < NATIVE_FRAMES; i++) {
		addresses[i] = seed[3 + i];
		stack_pointers[i] = seed[3 + NATIVE_FRAMES + i];
	}
	if (read)
		place(&stack, &sample, seed);
	copied_stack__release(&stack);
	free(sample.frames.items);
	runtime_set__free(sample.set);
	return read;
}

/* Whatever a walk finds, its copy is well formed. */
static void walk(const struct copy_format *format, const void *data, size_t size,
		 const uint8_t *seed)
{
	const struct waiting_thread thread = {1, .thread_pointer = MEMORY_AT};
	struct runtime_entry entry = {0};
	struct buffer copy = {0};

	memcpy(entry.data, data, size);
	if (runtimes[format->language]->copy_waiting(&copy, &thread, &entry) &&
	    (copy.size > BLOB_ROOM ||
	     !decode(format, byte_reader__at(copy.data, copy.size, 0), seed)))
		abort();
	buffer__release(&copy);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct copy_format *const formats[] = {&python_format, &ruby_format,
							    &php_format};
	struct ruby_entry ruby = {{.size = 16}, .symbols = MEMORY_AT};
	struct php_entry php = {.globals = MEMORY_AT};
	const struct python_entry python = {{.size = 16}, 8, 16};

	if (size <= SEED_SIZE)
		return 0;
	memory = byte_reader__at(data, size, SEED_SIZE);
	python_lines__find(PYTHON_OLDEST + data[19] % 7, memory, (int8_t)data[20], data[21]);
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		decode(formats[i], memory, data);
	ruby.layout = ruby_layouts[data[22] % ARRAY_SIZE(ruby_layouts)];
	php.layout = php_layouts[data[22] % ARRAY_SIZE(php_layouts)];
	php.layout.current = 0;
	walk(&ruby_format, &ruby, sizeof(ruby), data);
	walk(&php_format, &php, sizeof(php), data);
	walk(&python_format, &python, sizeof(python), data);
	return 0;
}
