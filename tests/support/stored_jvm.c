#include "support/stored_jvm.h"

#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

#include "base/macros.h"
#include "base/strings.h"

static char *add_line(struct stored_jvm *stored, uint64_t address, const void *bytes)
{
	char *line = memcpy(calloc(2, STORED_LINE_SIZE), bytes, STORED_LINE_SIZE);

	free(table__get(&stored->lines, address));
	table__put(&stored->lines, address, line);
	return line;
}

static bool read_memory(void *context, uint64_t address, void *into, size_t size)
{
	struct stored_jvm *stored = context;
	char fetched[STORED_LINE_SIZE];

	for (size_t part; size; address += part, size -= part) {
		uint64_t skipped = address % STORED_LINE_SIZE, start = address - skipped;
		char *line = table__get(&stored->lines, start);

		if (!line && stored->fetch && stored->fetch(stored, start, fetched))
			line = add_line(stored, start, fetched);
		if (!line)
			return false;
		array__push(&stored->used, line);
		part = MIN(size, STORED_LINE_SIZE - skipped);
		memcpy(line + STORED_LINE_SIZE + skipped, line + skipped, part);
		into = mempcpy(into, line + skipped, part);
	}
	return true;
}

static uint64_t tick(void *context)
{
	return ++((struct stored_jvm *)context)->clock;
}

static const struct script_function *intern(void *set, const struct script_function_info *info)
{
	return script_function_set__intern(set, info);
}

const char *stored_jvm__name(const struct stored_jvm *stored, uint32_t frame)
{
	const struct script_function *function = stored->frames[frame].function;

	return function ? function->info.name : SCRIPT_NAME_UNKNOWN;
}

static struct byte_reader records_of(const struct buffer *file)
{
	return byte_reader__at(file->data, file->size, sizeof(struct stored_jvm_head));
}

static bool next_record(struct byte_reader *records, struct stored_record *record,
			struct byte_reader *body)
{
	record->kind = (uint32_t)byte_reader__unsigned(records, 4);
	record->size = (uint32_t)byte_reader__unsigned(records, 4);
	record->address = byte_reader__unsigned(records, 8);
	*body = byte_reader__take(records, record->size);
	return !body->failed;
}

struct buffer stored_jvm__load(const char *path)
{
	gzFile in = gzopen(path, "r");
	struct buffer file = {0};
	int count;

	while ((count = gzread(in, buffer__reserve(&file, BUFSIZ), BUFSIZ)) > 0)
		file.size += (size_t)count;
	gzclose(in);
	return file;
}

void stored_jvm__take(struct stored_jvm *stored, const struct buffer *file)
{
	struct byte_reader records = records_of(file), body;
	struct stored_record record;

	while (next_record(&records, &record, &body))
		if (record.kind == STORED_MEMORY)
			add_line(stored, record.address, body.at);
}

int stored_jvm__open(struct stored_jvm *stored, const struct stored_jvm_head *head)
{
	const char *missing;

	jvm__release(&stored->jvm);
	stored->jvm = (struct jvm){.memory = {read_memory, tick, stored},
				   .intern = intern,
				   .intern_context = &stored->functions};
	return jvm__open(&stored->jvm, &head->libjvm, head->bias, &missing);
}

void stored_jvm__release(struct stored_jvm *stored)
{
	jvm__release(&stored->jvm);
	table__free_all(&stored->lines);
	free(stored->used.items);
	script_function_set__release(&stored->functions);
}

/* The steps must count down to main, and only stubs and the library may lie inside them. */
static bool is_true(struct stored_jvm *stored, bool whole)
{
	int last = -1, innermost = 0, before = stored->innermost;

	for (uint32_t i = 0; i < stored->depth; i++) {
		const char *name = stored_jvm__name(stored, i), *step = strstr(name, ".step");
		int number = step ? (int)strtol(step + strlen(".step"), NULL, 10) : 0;

		if (!starts_with(name, "Steps") ? last >= 0 : (last >= 0 && number != last - 1))
			return false;
		last = starts_with(name, "Steps") ? number : last;
		innermost = MAX(innermost, last);
	}
	stored->innermost = whole ? innermost : 0;
	/* One instruction enters or leaves one method, and one that is inlined into it. */
	return !whole || (!last && (!before || abs(innermost - before) <= 2));
}

void stored_jvm__walk(struct stored_jvm *stored, const struct stored_registers *registers,
		      const struct stack_region *stack)
{
	struct stack_copy copy = {stack, 1, .shortfall = CHAIN_COPY_TOO_SHORT};
	struct thread_state state = {.known = UINT64_MAX, .word_size = 8, .stack = &copy};
	struct java_walk walk = {
		.jvm = &stored->jvm,
		.machine = machine__find(stored->jvm.is_arm64 ? "aarch64" : "x86_64", false),
		.state = &state,
		.time = tick(stored),
		.frames = stored->frames,
		.limit = STORED_DEPTH_MAX,
	};
	struct frame_position caller;
	bool whole;

	memcpy(state.registers, registers->values, sizeof(state.registers));
	jvm__catch_up(&stored->jvm, walk.time, NULL);
	whole = java_walk__run(&walk, registers->pc, true, &caller);
	stored->depth = walk.count;
	stored->native_sp = whole ? caller.sp : 0;
	if (!is_true(stored, whole))
		stored->wrong++;
	else
		++*(whole ? &stored->whole : &stored->cut);
}

void stored_jvm__walk_all(struct stored_jvm *stored, const struct buffer *file, uint32_t stride,
			  uint32_t share)
{
	struct byte_reader records = records_of(file), body;
	struct stored_registers registers;
	struct stored_record record;

	for (uint32_t count = 0; next_record(&records, &record, &body);) {
		if (record.kind != STORED_THREAD || count++ % stride)
			continue;
		stored->innermost = 0;
		memcpy(&registers, body.at, sizeof(registers));
		stored_jvm__walk(
			stored, &registers,
			&(struct stack_region){record.address,
					       (uint32_t)(record.size - sizeof(registers)) / share,
					       (const char *)body.at + sizeof(registers)});
	}
}
