#include "runtime/javascript/v8_positions.h"

#include "base/macros.h"

#define SOURCE_BITS 30
#define INLINING_BITS 16
#define PREFIXES 4 /* the first bytecodes make operands twice or four times as wide, in turn */

struct v8_position v8_position__unpack(uint64_t bits)
{
	/* The lowest bit marks a position in V8's own C++. */
	int32_t source = bits & 1 ? 0 : (int32_t)(bits >> 1 & ((1U << SOURCE_BITS) - 1));
	int32_t inlining = (int32_t)(bits >> (SOURCE_BITS + 1) & ((1U << INLINING_BITS) - 1));

	return (struct v8_position){0, source - 1, inlining - 1};
}

int v8_positions__read(struct v8_positions *positions, const struct v8_heap *heap, uint64_t table)
{
	struct buffer bytes = {0};
	int ret = v8_heap__bytes(heap, table, &bytes) ? 0 : buffer__status(&bytes) ?: -ENOENT;
	struct byte_reader in = byte_reader__at(bytes.data, bytes.size, 0);
	uint64_t offset = UINT64_MAX, bits = 0; /* a function is entered at -1 */

	positions->list.count = 0;
	while (!ret && in.at < in.end) {
		/* Both are differences, with the sign in the lowest bit. The first's is a flag. */
		uint64_t step = byte_reader__uleb(&in), change = byte_reader__uleb(&in);
		struct v8_position position;

		offset += step >> (heap->build->has_position_flags ? 2 : 1);
		bits += change >> 1 ^ -(change & 1);
		position = v8_position__unpack(bits);
		position.offset = offset == UINT64_MAX ? 0 : (uint32_t)offset;
		ret = array__push(&positions->list, position);
	}
	buffer__release(&bytes);
	return ret;
}

/* With its prefix. 0 if it is not known. */
static size_t bytecode_size(const struct v8_build *build, struct byte_reader in)
{
	uint8_t code = byte_reader__byte(&in);
	bool is_prefix = code < PREFIXES;
	size_t scale = is_prefix ? 1 + code % 2 : 0;

	code = is_prefix ? byte_reader__byte(&in) : code;
	if (in.failed || code >= build->bytecode_count)
		return 0;
	return is_prefix + (size_t)build->bytecode_sizes[scale * build->bytecode_count + code];
}

/* The table has the size of the prologue, and then of each bytecode's instructions. */
int v8_positions__read_baseline(struct v8_positions *positions, const struct v8_heap *heap,
				uint64_t table, uint64_t bytecode)
{
	struct buffer sizes = {0}, codes = {0};
	bool found = v8_heap__bytes(heap, table, &sizes) && v8_heap__bytes(heap, bytecode, &codes);
	int ret = found ? 0 : buffer__status(&sizes) ?: buffer__status(&codes) ?: -ENOENT;
	struct byte_reader in = byte_reader__at(sizes.data, sizes.size, 0);
	uint64_t offset = byte_reader__uleb(&in);
	size_t at = 0, size;

	while (!ret &&
	       (size = bytecode_size(heap->build, byte_reader__at(codes.data, codes.size, at)))) {
		struct v8_position position = {(uint32_t)offset, (int32_t)at, -1};

		ret = array__push(&positions->list, position);
		offset += byte_reader__uleb(&in);
		at += size;
	}
	if (in.failed || in.at != in.end || at != codes.size)
		positions->list.count = 0;
	buffer__release(&sizes);
	buffer__release(&codes);
	return ret;
}

/* How many of @count items of @size bytes, each starting with a number, are below @limit. */
static size_t count_below(const void *items, size_t count, size_t size, uint64_t limit)
{
	size_t low = 0;

	while (count) {
		size_t half = count / 2;
		bool below = *(const uint32_t *)((const char *)items + (low + half) * size) < limit;

		low += below ? half + 1 : 0;
		count = below ? count - half - 1 : half;
	}
	return low;
}

struct v8_position v8_positions__find(const struct v8_positions *positions, uint32_t offset)
{
	size_t count = count_below(positions->list.items, positions->list.count,
				   sizeof(struct v8_position), offset + 1ULL);

	return count ? positions->list.items[count - 1] : v8_position__unpack(0);
}

uint32_t v8_lines__find(const struct v8_lines *lines, int64_t source)
{
	int64_t line;

	if (!lines || source < 0)
		return 0;
	line = lines->first + (int64_t)count_below(lines->ends.items, lines->ends.count,
						   sizeof(uint32_t), (uint64_t)source);
	return (uint32_t)MAX(line, 0);
}
