/*
 * Any bytes as the memory of a V8, which starts with a stack. The hook's walk scans that, and the
 * recorder names its frames. Then the same bytes stand for what the hook sent.
 */
#include <stdlib.h>
#include <sys/mman.h>

#include "runtime/javascript/v8_frames.h"
#include "runtime/runtime_set.h"

/* tests/javascript/fuzz_seed.py has these too. */
#define BASE 0x100000
#define STACK_SIZE 1024
#define FIRST_FRAME 64
#define DEPTH_LIMIT 64

static bool read_input(void *context, uint64_t address, void *into, size_t size)
{
	const struct stack_region *memory = context;
	struct byte_reader in = byte_reader__at(memory->bytes, memory->size, address - BASE);

	return byte_reader__copy(&in, into, size);
}

static uint64_t now(void *context)
{
	return 2;
}

static struct v8_build make_build(uint8_t choices)
{
	struct v8_build build = {
		.layout = {32, 24, 40, 60, 8, 48, choices & 1 ? 0 : 32, 200, 201, 202, 203},
		.code_type = 204,
		.stream_type = choices & 2 ? 0 : 205,
		.wrapper_type = 206,
		.bytecode_type = 207,
		.interpreter_data_type = 208,
		.bytes_type = 209,
		.code_start = choices & 2 ? 0 : 40,
		.code_header = 64,
		.code_size = 56,
		.code_flags = 52,
		.code_positions = 16,
		.code_data = 8,
		.baseline_kind = 10,
		.data_literals = 3,
		.data_function = 7,
		.bytecode_positions = 24,
		.bytecode_start = 64,
		.bytecode_count = 200,
		.has_position_flags = choices & 4};

	memset(build.bytecode_sizes, 2, sizeof(build.bytecode_sizes));
	return build;
}

static void walk(struct v8_frames *frames, struct runtime_sample *sample,
		 const struct stack_region *memory, bool interrupted)
{
	static struct image generated = {.info.kind = IMAGE_ANON};
	static const struct mapping code = {
		.end = UINT64_MAX, .prot = PROT_EXEC, .image = &generated};
	static const struct unwind_rules rules = {.layout = LAYOUT_FRAME_POINTER, .inferred = true};
	const struct stack_copy stack = {.regions = memory, .count = 1};
	struct thread_state state = {.word_size = 8, .stack = &stack};
	struct unwind_cursor cursor = {machine__find("x86_64", false), &state,
				       .interrupted = interrupted, .depth_limit = DEPTH_LIMIT,
				       .rules = &rules};

	thread_state__set(&state, cursor.machine->stack_pointer, BASE);
	thread_state__set(&state, cursor.machine->frame_pointer, BASE + FIRST_FRAME);
	thread_state__load(&state, BASE + 16, &cursor.ip);
	sample->frames.count = 0;
	do
		cursor.mapping = &code;
	while (v8_frames__step(frames, NULL, sample, &cursor) == STEP_TAKEN &&
	       ++cursor.index < DEPTH_LIMIT);
	for (size_t i = 0; i < sample->frames.count; i++)
		if (!sample->frames.items[i].function->info.name ||
		    sample->frames.items[i].position > cursor.index)
			abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct stack_region memory = {BASE, (uint32_t)size, (const char *)data};
	const struct v8_build build = make_build(size ? data[size - 1] : 0);
	struct v8_frames frames = {
		.functions.heap = {&build, read_input, now, &memory, &frames.cache}};
	struct event event = {.time = 1};
	struct runtime_sample sample = {runtime_set__new(&(struct runtime_set_config){0}),
					.event = &event};
	struct buffer blob = {0};

	v8_heap__scan_stack(&frames.functions.heap, BASE, BASE + STACK_SIZE, &blob);
	sample.blob = byte_reader__at(blob.data, blob.size, 0);
	walk(&frames, &sample, &memory, false);
	event.time = 3;
	walk(&frames, &sample, &memory, true);
	sample.blob = byte_reader__at(data, size, STACK_SIZE / 2);
	walk(&frames, &sample, &memory, false);
	buffer__release(&blob);
	v8_frames__release(&frames);
	free(sample.frames.items);
	runtime_set__free(sample.set);
	return 0;
}
