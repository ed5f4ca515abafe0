#include "runtime/javascript/v8_code.h"

#include <stdlib.h>

#include "base/macros.h"

#define SCAN_STEP 4096
#define SCANNED_POINTERS_MAX 4096 /* each takes a system call */
#define INLININGS_MAX 4096
#define CODE_SIZE_MAX (4 << 20)
#define HEADER_SIZE_MAX 256
#define HEADER_WORDS 8
#define PRINT_SIZE (8ULL * V8_PRINT_WORDS)
#define STREAM_CODE 8
#define WRAPPER_SHARED 8
#define KIND_MASK 15
#define INLINING_SIZE 16 /* a position, and the index of a literal */
#define WEAK_BIT 2ULL

/* Where a Code's tables are, at the time of one reading. */
struct code_tables {
	uint64_t positions, literals, inlinings;
};

static uint64_t word_at(const uint64_t *words, size_t offset, unsigned int size)
{
	struct byte_reader in = byte_reader__at(words, 8 * (size_t)HEADER_WORDS, offset);

	return byte_reader__unsigned(&in, size);
}

static bool read_optimization(const struct v8_heap *heap, uint64_t data,
			      struct v8_code_header *header, struct code_tables *tables)
{
	const struct v8_build *build = heap->build;
	uint64_t items[HEADER_WORDS + 1], shared;

	if (!V8_IS_POINTER(data) || !v8_heap__read(heap, data - 1 + V8_ARRAY_ITEMS, items,
						   8 * (build->data_function + 2UL)))
		return false;
	header->optimization = (uint32_t)V8_SMALL(items[build->data_function - 1]) + 1ULL;
	tables->literals = items[build->data_literals];
	tables->inlinings = items[build->data_function + 1];
	shared = items[build->data_function];
	if (build->wrapper_type && v8_heap__type(heap, shared) == build->wrapper_type)
		shared = v8_heap__field(heap, shared, WRAPPER_SHARED);
	return v8_heap__identify(heap, shared, &header->owner);
}

/* Whether the object at @address holds instructions. */
static bool read_header(const struct v8_heap *heap, uint64_t address, struct v8_code_header *header,
			struct code_tables *tables)
{
	const struct v8_build *build = heap->build;
	uint64_t code =
		build->code_start ? v8_heap__field(heap, address + 1, STREAM_CODE) : address + 1;
	uint64_t words[HEADER_WORDS], kind, data;

	if (v8_heap__type(heap, code) != build->code_type ||
	    !v8_heap__read(heap, code - 1, words, sizeof(words)))
		return false;
	*header = (struct v8_code_header){address,
					  build->code_start ? word_at(words, build->code_start, 8)
							    : address + build->code_header,
					  .size = word_at(words, build->code_size, 4)};
	*tables = (struct code_tables){.positions = word_at(words, build->code_positions, 8)};
	if (header->start - address > HEADER_SIZE_MAX || header->size > CODE_SIZE_MAX)
		return false;
	kind = word_at(words, build->code_flags, 4) & KIND_MASK;
	data = word_at(words, build->code_data, 8);
	if (kind == build->baseline_kind)
		header->bytecode = v8_heap__bytecode(heap, data);
	return kind <= build->baseline_kind || read_optimization(heap, data, header, tables);
}

static bool is_holder(struct v8_codes *codes, const struct v8_heap *heap, uint64_t address,
		      uint64_t first_word)
{
	const struct v8_build *build = heap->build;

	if (first_word != codes->holder_map &&
	    v8_heap__type(heap, address + 1) != (build->stream_type ?: build->code_type))
		return false;
	codes->holder_map = first_word;
	return true;
}

/* Nothing leads from an instruction to its object, so this searches backwards. 0 if in vain. */
static uint64_t find_holder(struct v8_codes *codes, const struct v8_heap *heap, uint64_t address)
{
	uint64_t words[SCAN_STEP / 8], page = address - address % SCAN_STEP;
	unsigned int pointers = 0;

	for (; address - page < CODE_SIZE_MAX && pointers < SCANNED_POINTERS_MAX &&
	       v8_heap__read(heap, page, words, SCAN_STEP);
	     page -= SCAN_STEP)
		for (size_t i = MIN(address - page, SCAN_STEP) / 8; i--;)
			if (V8_IS_POINTER(words[i]) && ++pointers &&
			    is_holder(codes, heap, page + 8 * i, words[i]))
				return page + 8 * i;
	return 0;
}

static struct v8_function *read_literal(struct v8_functions *functions,
					struct runtime_sample *sample, uint64_t literals,
					uint32_t index)
{
	const struct v8_heap *heap = &functions->heap;
	uint64_t offset = V8_ARRAY_ITEMS + 8ULL * index;
	uint64_t literal = v8_heap__field(heap, literals, offset);
	struct v8_identity identity;

	if (!v8_heap__identify(heap, literal & ~WEAK_BIT, &identity))
		return NULL;
	v8_heap__refresh(heap);
	if (v8_heap__field(heap, literals, offset) != literal)
		return NULL;
	return v8_functions__find(functions, sample, &identity, (struct byte_reader){0});
}

static int read_tables(struct v8_code *code, struct v8_functions *functions,
		       struct runtime_sample *sample, const struct code_tables *tables)
{
	int ret = v8_positions__read(&code->positions, &functions->heap, tables->positions);
	struct buffer bytes = {0};

	code->function =
		v8_functions__find(functions, sample, &code->header.owner, (struct byte_reader){0});
	if (!ret && !v8_heap__bytes(&functions->heap, tables->inlinings, &bytes))
		ret = buffer__status(&bytes) ?: -ENOENT;
	for (size_t at = 0;
	     !ret && at + INLINING_SIZE <= bytes.size && code->inlinings.count < INLININGS_MAX;
	     at += INLINING_SIZE) {
		struct byte_reader in = byte_reader__at(bytes.data, bytes.size, at);
		struct v8_inlining inlining = {code->function,
					       v8_position__unpack(byte_reader__unsigned(&in, 8))};
		int64_t index = byte_reader__signed(&in, 4);

		if (index >= 0)
			inlining.function =
				read_literal(functions, sample, tables->literals, (uint32_t)index);
		ret = array__push(&code->inlinings, inlining);
	}
	buffer__release(&bytes);
	return ret;
}

/* The collector rewrites the pointers in instructions, so they may be copied more than once. */
static int copy_bytes(struct v8_code *code, const struct v8_heap *heap)
{
	size_t size = code->header.size + 2 * PRINT_SIZE;

	code->bytes.size = 0;
	if (!buffer__reserve(&code->bytes, size))
		return -ENOMEM;
	if (v8_heap__read(heap, code->header.start - PRINT_SIZE, code->bytes.data, size))
		code->bytes.size = size;
	return 0;
}

static void free_code(struct v8_code *code)
{
	if (!code)
		return;
	buffer__release(&code->bytes);
	free(code->positions.list.items);
	free(code->inlinings.items);
	free(code);
}

/* The index of the first code that ends after @address. */
static size_t index_of(const struct v8_codes *codes, uint64_t address)
{
	size_t low = 0, high = codes->list.count;

	while (low < high) {
		size_t middle = (low + high) / 2;
		const struct v8_code_header *header = &codes->list.items[middle]->header;

		if (header->start + header->size > address)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

/* It takes the place of whatever it overlaps. The list has room. */
static void insert(struct v8_codes *codes, struct v8_code *code)
{
	size_t first = index_of(codes, code->header.start), end = first;
	struct v8_code **items = codes->list.items;

	while (end < codes->list.count &&
	       items[end]->header.start < code->header.start + code->header.size)
		free_code(items[end++]);
	memmove(items + first + 1, items + end, (codes->list.count - end) * sizeof(void *));
	items[first] = code;
	codes->list.count += 1 - (end - first);
}

/* The tables that were read belong to @header only if nothing has moved meanwhile. */
static bool is_unchanged(const struct v8_heap *heap, const struct v8_code_header *header,
			 const struct code_tables *tables)
{
	struct v8_code_header now;
	struct code_tables places;

	v8_heap__refresh(heap);
	return read_header(heap, header->address, &now, &places) &&
	       !memcmp(&now, header, sizeof(now)) &&
	       (!tables || !memcmp(&places, tables, sizeof(places)));
}

/* Where there is no code of V8's, the result only keeps the search from being repeated at once. */
static struct v8_code *read_code(struct v8_codes *codes, struct v8_functions *functions,
				 struct runtime_sample *sample, uint64_t address)
{
	const struct v8_heap *heap = &functions->heap;
	struct v8_code *code = calloc(1, sizeof(*code));
	int ret = code ? array__reserve(&codes->list, 1) : -ENOMEM;
	uint64_t holder = ret ? 0 : find_holder(codes, heap, address);
	struct code_tables tables;

	if (!ret && (!holder || !read_header(heap, holder, &code->header, &tables) ||
		     address - code->header.start >= code->header.size))
		ret = -ENOENT;
	ret = ret ?: copy_bytes(code, heap);
	if (!ret && code->header.optimization)
		ret = read_tables(code, functions, sample, &tables);
	if (!ret && code->header.bytecode)
		ret = v8_positions__read_baseline(&code->positions, heap, tables.positions,
						  code->header.bytecode);
	if (ret == -ENOMEM) {
		sample->error = ret;
		free_code(code);
		return NULL;
	}
	code->since = code->until = heap->now(heap->context);
	if (ret || !is_unchanged(heap, &code->header, &tables)) {
		code->header = (struct v8_code_header){.start = address, .size = 1};
		buffer__release(&code->bytes);
	}
	functions->bytes += sizeof(*code) + code->bytes.size +
			    code->positions.list.count * sizeof(struct v8_position) +
			    code->inlinings.count * sizeof(struct v8_inlining);
	insert(codes, code);
	return code;
}

static bool may_own(const struct v8_code *code, const struct v8_sighting *seen)
{
	return !seen->identity || !code->header.optimization ||
	       !memcmp(seen->identity, &code->header.owner, sizeof(*seen->identity));
}

static bool is_proven(struct v8_code *code, const struct v8_sighting *seen, uint64_t time)
{
	struct byte_reader in = byte_reader__at(code->bytes.data, code->bytes.size,
						seen->print_end - code->header.start);
	__u64 words[V8_PRINT_WORDS];

	if (!may_own(code, seen))
		return false;
	if (seen->identity && seen->print && byte_reader__copy(&in, words, sizeof(words)) &&
	    v8_code_print(words) == seen->print) {
		code->since = MIN(code->since, time);
		return true;
	}
	return code->header.optimization && time >= code->since && time <= code->until;
}

const struct v8_code *v8_codes__find(struct v8_codes *codes, struct v8_functions *functions,
				     struct runtime_sample *sample, const struct v8_sighting *seen)
{
	const struct v8_heap *heap = &functions->heap;
	size_t index = index_of(codes, seen->address);
	struct v8_code *code = index < codes->list.count ? codes->list.items[index] : NULL;
	uint64_t time = sample->event->time, now;

	if (code && code->header.start > seen->address)
		code = NULL;
	if (code && is_proven(code, seen, time))
		return code;
	/* Only a frame says that the code is V8's, and a later reading is no better. */
	if (code ? time <= code->until : !seen->identity)
		return NULL;
	now = heap->now(heap->context);
	if (code && code->header.address && is_unchanged(heap, &code->header, NULL)) {
		code->until = now;
		if (seen->print && copy_bytes(code, heap))
			sample->error = -ENOMEM;
	} else {
		code = read_code(codes, functions, sample, seen->address);
	}
	return code && is_proven(code, seen, time) ? code : NULL;
}

void v8_codes__release(struct v8_codes *codes)
{
	for (size_t i = 0; i < codes->list.count; i++)
		free_code(codes->list.items[i]);
	free(codes->list.items);
	*codes = (struct v8_codes){0};
}
