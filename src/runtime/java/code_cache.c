#include "runtime/java/code_cache.h"

#include <stdlib.h>

#include "base/macros.h"

#define FREE_SEGMENT 0xff
#define MAP_WINDOW 512
#define MAP_WINDOWS_MAX 1024
#define FRAME_WORDS_MAX (1U << 17)

/* Each byte of the map says how many segments to go back towards the start of the block. */
static uint64_t find_block(const struct jvm *jvm, const struct code_heap *heap, uint64_t address)
{
	uint64_t segment = (address - heap->start) >> heap->log2_segment;
	uint8_t map[MAP_WINDOW];

	for (int i = 0; i < MAP_WINDOWS_MAX; i++) {
		uint64_t first = segment - MIN(segment, MAP_WINDOW - 1);

		if (!jvm_memory__read(&jvm->memory, heap->segment_map + first, map,
				      segment - first + 1))
			return 0;
		while (segment >= first) {
			uint8_t back = map[segment - first];

			if (!back)
				return heap->start + (segment << heap->log2_segment);
			if (back == FREE_SEGMENT || back > segment)
				return 0;
			segment -= back;
		}
	}
	return 0;
}

/* A copy of a block's header and the blob's, which follows. */
struct header_copy {
	struct jvm_struct bytes;
	uint64_t blob_offset;
};

static uint64_t field(const struct header_copy *copy, uint64_t offset, unsigned int size)
{
	return offset == VM_ABSENT
		       ? 0
		       : jvm_struct__field(&copy->bytes, copy->blob_offset + offset, size);
}

static struct jvm_range between(uint64_t start, uint64_t end)
{
	return (struct jvm_range){start, end - start};
}

/* JDK 23 moved the points and scopes out of the blob, and JDK 25 the metadata too. */
static void locate_tables(const struct vm_structs *s, const struct header_copy *copy,
			  struct blob_header *header)
{
	uint64_t points = field(copy, s->nmethod.points, 4);
	uint64_t scopes = field(copy, s->nmethod.scopes_offset, 4);
	uint64_t data = field(copy, s->nmethod.immutable_data, 8), start = header->start;

	if (s->nmethod.immutable_size == VM_ABSENT) {
		scopes = field(copy, s->nmethod.scopes_begin, 8) ?: start + scopes;
		header->metadata = between(start + field(copy, s->nmethod.metadata, 4), scopes);
		header->scopes = between(scopes, start + points);
		header->points =
			between(start + points, start + field(copy, s->nmethod.dependencies, 4));
		return;
	}
	header->points = between(data + points, data + scopes);
	header->scopes = between(data + scopes, data + field(copy, s->nmethod.immutable_size, 4));
	data = field(copy, s->blob.mutable_data, 8);
	if (data)
		header->metadata = between(data + field(copy, s->blob.relocation_size, 4),
					   data + field(copy, s->blob.mutable_size, 4));
	else
		header->metadata = between(start + field(copy, s->blob.data_offset, 4) +
						   field(copy, s->nmethod.metadata, 2),
					   header->end);
}

static void describe_nmethod(const struct vm_structs *s, const struct header_copy *copy,
			     struct blob_header *header)
{
	int16_t complete = (int16_t)field(copy, s->blob.frame_complete, 2);

	/* Zero would mean stubs. */
	header->compile_id = field(copy, s->nmethod.compile_id, 4) + 1;
	header->verified_entry =
		field(copy, s->nmethod.verified_entry, 8)
			?: header->code + field(copy, s->nmethod.verified_offset, 2);
	header->frame_complete = header->code + (uint64_t)MAX(complete, 0);
	header->stubs = header->start + field(copy, s->nmethod.stubs, 4);
	header->original_pc = field(copy, s->nmethod.original_pc, 4);
	for (size_t i = 0; i < ARRAY_SIZE(header->deopt_handlers); i++)
		header->deopt_handlers[i] =
			field(copy, s->nmethod.deopt_begin[i], 8)
				?: header->start + field(copy, s->nmethod.deopt_offset[i], 4);
	locate_tables(s, copy, header);
}

static bool read_header(const struct jvm *jvm, uint64_t block, struct blob_header *header)
{
	const struct vm_structs *s = &jvm->structs;
	struct header_copy copy;
	uint64_t start = block + s->block.size, words;

	copy.blob_offset = s->block.size;
	if (!jvm_struct__read(&copy.bytes, &jvm->memory, block, s->block.size + s->nmethod.size) ||
	    !jvm_struct__field(&copy.bytes, s->block.used, 1))
		return false;
	words = field(&copy, s->blob.frame_size, 4);
	*header = (struct blob_header){
		.start = start,
		.end = start + field(&copy, s->blob.length, 4),
		.name = field(&copy, s->blob.name, 8),
		.code = field(&copy, s->blob.code_begin, 8)
				?: start + field(&copy, s->blob.code_offset, 4),
		.frame_size = words < FRAME_WORDS_MAX ? 8 * words : 0,
	};
	if (field(&copy, s->blob.header_size, 2) == s->nmethod.size)
		describe_nmethod(s, &copy, header);
	return header->start <= header->code && header->code < header->end;
}

static enum blob_kind kind_of(const struct jvm *jvm, const struct blob_header *header)
{
	static const struct {
		const char *part;
		enum blob_kind kind;
	} kinds[] = {
		{"native nmethod", BLOB_NATIVE_WRAPPER},
		{"vtable chunks", BLOB_GLUE},
		{"I2C/C2I adapters", BLOB_GLUE},
		{"MethodHandles adapters", BLOB_GLUE},
		{"InlineCacheBuffer", BLOB_GLUE},
		{"DeoptimizationBlob", BLOB_DEOPTIMIZER},
		{"UncommonTrapBlob", BLOB_DEOPTIMIZER},
		{"ExceptionBlob", BLOB_REDIRECTING},
		{"_exception", BLOB_REDIRECTING},
		{"rethrow", BLOB_REDIRECTING},
		{"SafepointBlob", BLOB_REDIRECTING},
		{"upcall_stub", BLOB_UPCALL},
		{"StubRoutines (continuation", BLOB_CONTINUATION_STUBS},
	};
	char name[64];

	jvm_memory__string(&jvm->memory, header->name, name, sizeof(name));
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (strstr(name, kinds[i].part))
			return kinds[i].kind;
	return header->compile_id ? BLOB_COMPILED : BLOB_STUBS;
}

/* How many blobs start at or below @address. */
static size_t count_up_to(const struct jvm *jvm, uint64_t address)
{
	size_t low = 0, high = jvm->blobs.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (jvm->blobs.items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void free_blob(struct jvm *jvm, struct code_blob *blob)
{
	jvm__free(jvm, blob->scopes);
	jvm__free(jvm, blob);
}

/* It takes the place of those that it overlaps. */
static struct code_blob *add_blob(struct jvm *jvm, const struct blob_header *header)
{
	size_t end = count_up_to(jvm, header->end - 1), first = end;
	struct blob_place *places;
	struct code_blob *blob;

	if (array__reserve(&jvm->blobs, 1)) {
		jvm->error = -ENOMEM;
		return NULL;
	}
	blob = jvm__allocate(jvm, sizeof(*blob));
	if (!blob)
		return NULL;
	blob->header = *header;
	blob->kind = kind_of(jvm, header);
	places = jvm->blobs.items;
	while (first && places[first - 1].blob->header.end > header->start)
		free_blob(jvm, places[--first].blob);
	memmove(places + first + 1, places + end, (jvm->blobs.count - end) * sizeof(*places));
	jvm->blobs.count += 1 - (end - first);
	places[first] = (struct blob_place){header->start, blob};
	return blob;
}

static struct code_blob *read_blob(struct jvm *jvm, uint64_t address, uint64_t time,
				   struct code_blob *known)
{
	const struct code_heap *heap = jvm__code_heap(jvm, address);
	uint64_t read_at = jvm->memory.now(jvm->memory.context);
	uint64_t block = heap ? find_block(jvm, heap, address) : 0;
	struct blob_header header;
	struct code_blob *blob;
	bool first;

	if (!block || !read_header(jvm, block, &header) || address < header.code ||
	    address >= header.end || header.end > heap->end)
		return known;
	first = !known || memcmp(&known->header, &header, sizeof(header)) != 0;
	blob = first ? add_blob(jvm, &header) : known;
	if (blob)
		validity__note(&blob->validity, &jvm->code_watch, &jvm->memory, first, read_at,
			       time);
	return blob;
}

struct code_blob *code_cache__find(struct jvm *jvm, uint64_t address, uint64_t time, bool *proven)
{
	size_t count = count_up_to(jvm, address);
	struct code_blob *blob = count ? jvm->blobs.items[count - 1].blob : NULL;

	if (blob && address >= blob->header.end)
		blob = NULL;
	*proven = blob && validity__covers(&blob->validity, &jvm->code_watch, time);
	if (*proven || (blob && !validity__may_grow(&blob->validity, &jvm->code_watch, time)))
		return blob;
	blob = read_blob(jvm, address, time, blob);
	*proven = blob && validity__covers(&blob->validity, &jvm->code_watch, time);
	return blob;
}

bool code_cache__still_holds(const struct jvm *jvm, const struct code_blob *blob)
{
	struct blob_header header;

	return read_header(jvm, blob->header.start - jvm->structs.block.size, &header) &&
	       !memcmp(&blob->header, &header, sizeof(header));
}

void code_cache__forget(struct jvm *jvm)
{
	for (size_t i = 0; i < jvm->blobs.count; i++)
		free_blob(jvm, jvm->blobs.items[i].blob);
	free(jvm->blobs.items);
	memset(&jvm->blobs, 0, sizeof(jvm->blobs));
}
