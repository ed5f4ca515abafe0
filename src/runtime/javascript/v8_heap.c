#include "runtime/javascript/v8_heap.h"

#include "base/macros.h"

#include "bpf/runtime/javascript/v8_walk.h"

#define SCRIPT_SOURCE 8
#define SCRIPT_LINE_OFFSET 24
#define INTERPRETER_DATA_BYTECODE 8
#define BYTES_MAX (16 << 20)
#define SOURCE_MAX (128 << 20)
#define SOURCE_STEPS_MAX 4096
#define SOURCE_WINDOW (32 << 10)

struct heap_walk {
	const struct v8_heap *heap;
	struct v8_walk *walk;
	char *blob;
};

/* The walk's functions take no pointer to it, since those of BPF cannot. */
static _Thread_local struct heap_walk reading;

static __always_inline struct v8_walk *v8_walk(void)
{
	return reading.walk;
}

static __always_inline void *v8_blob_end(struct v8_walk *w, __u64 size)
{
	return size <= w->room ? reading.blob + size : NULL;
}

void v8_heap__refresh(const struct v8_heap *heap)
{
	if (heap->cache)
		memset(heap->cache->addresses, 0, sizeof(heap->cache->addresses));
}

bool v8_heap__read(const struct v8_heap *heap, uint64_t address, void *into, size_t size)
{
	uint64_t offset = address % V8_LINE_SIZE, line = address - offset;
	size_t slot = v8_mix(0, line) % V8_LINES;
	struct v8_cache *cache = heap->cache;

	if (!cache || !line || offset + size > V8_LINE_SIZE)
		return heap->read(heap->context, address, into, size);
	if (cache->addresses[slot] != line)
		cache->addresses[slot] =
			heap->read(heap->context, line, cache->lines[slot], V8_LINE_SIZE) ? line
											  : 0;
	return cache->addresses[slot] && memcpy(into, cache->lines[slot] + offset, size);
}

static __always_inline bool v8_read(void *into, __u64 size, __u64 address)
{
	if (v8_heap__read(reading.heap, address, into, size))
		return true;
	memset(into, 0, size);
	return false;
}

/* @out, unless it is NULL, gets room for a blob of @room bytes. */
static bool begin(const struct v8_heap *heap, struct v8_walk *w, struct buffer *out, uint32_t room)
{
	reading = (struct heap_walk){heap, w,
				     out ? buffer__reserve(out, room + 2 * V8_TEXT_MAX) : NULL};
	v8_begin(w, &heap->build->layout, room);
	return reading.blob;
}

static void end(void)
{
	reading = (struct heap_walk){0};
}

uint64_t v8_heap__field(const struct v8_heap *heap, uint64_t object, uint64_t offset)
{
	reading.heap = heap;
	return V8_IS_POINTER(object) ? v8_field(object, offset) : 0;
}

int v8_heap__type(const struct v8_heap *heap, uint64_t object)
{
	reading.heap = heap;
	return v8_type(object);
}

bool v8_heap__bytes(const struct v8_heap *heap, uint64_t array, struct buffer *out)
{
	const struct v8_build *build = heap->build;
	int type = v8_heap__type(heap, array);
	bool is_bytecode = type == build->bytecode_type;
	uint32_t size = (uint32_t)V8_SMALL(v8_heap__field(heap, array, V8_ARRAY_LENGTH));

	out->size = 0;
	if (type < V8_NOT_STRING || size > BYTES_MAX ||
	    (!is_bytecode && type != build->bytes_type && type != build->trusted_bytes_type) ||
	    !buffer__reserve(out, size + 1) ||
	    !v8_read(out->data, size,
		     array - 1 + (is_bytecode ? build->bytecode_start : V8_ARRAY_ITEMS)))
		return false;
	out->size = size;
	return true;
}

uint64_t v8_heap__bytecode(const struct v8_heap *heap, uint64_t data)
{
	const struct v8_build *build = heap->build;
	int type = v8_heap__type(heap, data);

	if (type == build->code_type)
		type = v8_heap__type(heap, data = v8_heap__field(heap, data, build->code_data));
	if (type == build->interpreter_data_type)
		type = v8_heap__type(heap,
				     data = v8_heap__field(heap, data, INTERPRETER_DATA_BYTECODE));
	return type == build->bytecode_type ? data : 0;
}

bool v8_heap__identify(const struct v8_heap *heap, uint64_t shared, struct v8_identity *identity)
{
	struct v8_walk w;
	bool found;

	begin(heap, &w, NULL, 0);
	found = v8_identify(shared);
	if (found)
		*identity = w.frame.identity;
	end();
	return found;
}

static bool describe_once(const struct v8_heap *heap, const struct v8_identity *identity,
			  struct buffer *out)
{
	struct v8_walk w;
	bool found = begin(heap, &w, out, V8_DESCRIPTION_MAX);

	if (found)
		memset(reading.blob, 0, V8_DESCRIPTION_MAX);
	found = found && v8_identify(identity->shared) &&
		!memcmp(identity, &w.frame.identity, sizeof(*identity));
	if (found)
		v8_describe(&w);
	out->size += w.size;
	end();
	return found;
}

/* If a name was moved and its place reused in the middle of one reading, the other differs. */
bool v8_heap__describe(const struct v8_heap *heap, const struct v8_identity *identity,
		       struct buffer *out)
{
	size_t size;

	out->size = 0;
	if (!describe_once(heap, identity, out))
		return false;
	size = out->size;
	v8_heap__refresh(heap);
	if (!describe_once(heap, identity, out) || out->size != 2 * size)
		return false;
	out->size = size;
	return !memcmp(out->data, out->data + size, size);
}

struct line_count {
	struct v8_lines *lines;
	uint32_t position, after_return;
};

static int note_character(struct line_count *count, uint32_t position, uint16_t c)
{
	struct v8_lines *lines = count->lines;

	if (c != '\n' && c != '\r' && c != 0x2028 && c != 0x2029)
		return 0;
	if (c == '\n' && position && position == count->after_return)
		lines->ends.count--;
	count->after_return = c == '\r' ? position + 1 : 0;
	return array__push(&lines->ends, position);
}

static int count_window(struct line_count *count, const uint16_t *window, size_t length, bool wide)
{
	const uint8_t *bytes = (const uint8_t *)window, *at = bytes;
	int ret = 0;

	if (!wide && !memchr(bytes, '\r', length))
		for (; !ret && (at = memchr(at, '\n', length - (size_t)(at - bytes))); at++)
			ret = note_character(count, count->position + (uint32_t)(at - bytes), '\n');
	else
		for (uint32_t i = 0; !ret && i < length; i++)
			ret = note_character(count, count->position + i,
					     wide ? window[i] : bytes[i]);
	count->position += (uint32_t)length;
	return ret;
}

static int count_piece(struct line_count *count, const struct v8_string *piece)
{
	uint16_t window[SOURCE_WINDOW / 2];
	int ret = count->position + piece->size > SOURCE_MAX ? -ENOENT : 0;

	for (uint64_t at = 0; !ret && at < piece->size; at += sizeof(window)) {
		size_t size = MIN(piece->size - at, sizeof(window));

		ret = v8_read(window, size, piece->address + at)
			      ? count_window(count, window, size / piece->width, piece->width == 2)
			      : -ENOENT;
	}
	return ret;
}

static uint64_t source_of(const struct v8_heap *heap, uint64_t script, int32_t id)
{
	return v8_heap__type(heap, script) == heap->build->layout.script_type &&
			       V8_SMALL(v8_field(script, V8_SCRIPT_ID)) == id
		       ? v8_field(script, SCRIPT_SOURCE)
		       : 0;
}

/* V8 makes its own table of lines only when it needs one. */
int v8_heap__lines(const struct v8_heap *heap, uint64_t script, int32_t id, struct v8_lines *lines)
{
	uint64_t source = source_of(heap, script, id);
	struct line_count count = {.lines = lines};
	int step = source ? V8_STRING_MORE : V8_STRING_BROKEN, ret = 0;
	struct v8_walk w;

	begin(heap, &w, NULL, 0);
	lines->ends.count = 0;
	lines->first = (int32_t)(1U + (uint32_t)V8_SMALL(v8_field(script, SCRIPT_LINE_OFFSET)));
	v8_begin_string(&w.string, source);
	for (int i = 0; !ret && step < V8_STRING_END && i < SOURCE_STEPS_MAX; i++)
		if ((step = v8_string_step()) == V8_STRING_PIECE)
			ret = count_piece(&count, &w.string);
	end();
	v8_heap__refresh(heap);
	return ret
		       ?: (step == V8_STRING_END && source_of(heap, script, id) == source
				   ? 0
				   : -ENOENT);
}

uint32_t v8_heap__scan_stack(const struct v8_heap *heap, uint64_t low, uint64_t high,
			     struct buffer *out)
{
	struct v8_walk w = {0};

	if (begin(heap, &w, out, V8_BLOB_MAX))
		out->size += (size_t)v8_scan_stack(low, high);
	end();
	return w.size;
}
