#include "runtime/java/blob_scopes.h"

#include <stdlib.h>

#include "base/macros.h"
#include "runtime/java/java_method.h"
#include "runtime/java/vm_numbers.h"

#define TABLE_SIZE_MAX (16U << 20)
#define SCOPES_MAX (1U << 18)
#define INLINE_DEPTH_MAX 512
#define STUBS_MAX 2048
#define NO_BYTECODE UINT16_MAX
#define RUNS_AGAIN 1 /* a flag of a point at any bytecode but a call or an allocation */

struct code_point {
	uint32_t offset; /* from the start of the code */
	uint32_t scope : 31, is_call : 1;
};

/* The first scope is the blob as a whole. */
struct blob_scopes {
	uint32_t point_count;
	struct code_point *points; /* in order; they follow the scopes */
	struct inline_scope scopes[];
};

struct scope_builder {
	struct jvm *jvm;
	ARRAY(struct inline_scope) scopes;
	ARRAY(struct code_point) points;
	uint8_t *stream;
	size_t stream_size;
	uint64_t *metadata;
	size_t metadata_count;
	struct table decoded; /* a scope's index, by its offset in the stream */
};

static bool succeeds(struct scope_builder *builder, int ret)
{
	if (ret)
		builder->jvm->error = ret;
	return !ret;
}

static void *copy_table(struct jvm *jvm, struct jvm_range range)
{
	void *bytes = range.size <= TABLE_SIZE_MAX ? jvm__allocate(jvm, range.size + 1) : NULL;

	if (bytes && jvm_memory__read(&jvm->memory, range.start, bytes, range.size))
		return bytes;
	jvm__free(jvm, bytes);
	return NULL;
}

/* Returns the index of the scope at @offset in the stream, or 0 if that is malformed. */
static uint32_t decode_scope(struct scope_builder *builder, uint32_t offset, unsigned int depth)
{
	struct byte_reader in = byte_reader__at(builder->stream, builder->stream_size, offset);
	uint32_t index = (uint32_t)(uintptr_t)table__get(&builder->decoded, offset);
	uint32_t caller, method, bytecode, outer = 0;
	struct inline_scope scope;

	if (index)
		return index;
	caller = vm_number__unsigned(&in, builder->jvm->version);
	method = vm_number__unsigned(&in, builder->jvm->version) - 1;
	/* This counts from -1, which stands for the method's entry. */
	bytecode = vm_number__unsigned(&in, builder->jvm->version);
	if (in.failed || method >= builder->metadata_count || bytecode > UINT16_MAX ||
	    depth == INLINE_DEPTH_MAX || builder->scopes.count >= SCOPES_MAX ||
	    (caller && !(outer = decode_scope(builder, caller, depth + 1))))
		return 0;
	index = (uint32_t)builder->scopes.count;
	scope = (struct inline_scope){.method = builder->metadata[method],
				      .outer = outer ? index - outer : 0,
				      .index_or_line = (uint16_t)(bytecode ? bytecode - 1 : 0)};
	return succeeds(builder,
			array__push(&builder->scopes, scope)
				?: table__put(&builder->decoded, offset, (void *)(uintptr_t)index))
		       ? index
		       : 0;
}

static uint32_t int_field(const uint8_t *record, uint64_t size, uint64_t offset)
{
	struct byte_reader in = byte_reader__at(record, size, offset);

	return (uint32_t)byte_reader__unsigned(&in, 4);
}

static bool decode_points(struct scope_builder *builder, const uint8_t *table, uint64_t size)
{
	const struct vm_structs *s = &builder->jvm->structs;
	uint64_t step = MAX(s->pc_desc.size, 8);

	for (uint64_t at = 0; step <= size - at; at += step) {
		uint32_t scope = int_field(table + at, step, s->pc_desc.scope);
		struct code_point point = {
			.offset = int_field(table + at, step, s->pc_desc.pc),
			.is_call = !(int_field(table + at, step, s->pc_desc.flags) & RUNS_AGAIN)};

		/* The first and the last only mark the ends. */
		if (!scope)
			continue;
		point.scope = decode_scope(builder, scope, 0);
		if (!point.scope || !succeeds(builder, array__push(&builder->points, point)))
			return false;
	}
	return true;
}

static bool read_nmethod(struct scope_builder *builder, const struct blob_header *header)
{
	struct jvm *jvm = builder->jvm;
	struct inline_scope whole = {
		.method = jvm_memory__pointer(&jvm->memory,
					      header->start + jvm->structs.nmethod.method),
		.index_or_line = NO_BYTECODE};
	uint8_t *points;
	bool done;

	if (!succeeds(builder, array__push(&builder->scopes, whole)))
		return false;
	if (!header->points.size)
		return true;
	points = copy_table(jvm, header->points);
	builder->stream = copy_table(jvm, header->scopes);
	builder->stream_size = header->scopes.size;
	builder->metadata = copy_table(jvm, header->metadata);
	builder->metadata_count = header->metadata.size / sizeof(uint64_t);
	done = points && builder->stream && builder->metadata &&
	       decode_points(builder, points, header->points.size);
	jvm__free(jvm, points);
	jvm__free(jvm, builder->stream);
	jvm__free(jvm, builder->metadata);
	return done;
}

static bool add_stub(struct scope_builder *builder, uint64_t name_address)
{
	struct jvm *jvm = builder->jvm;
	struct inline_scope scope = {.named = true};
	char name[128];

	if (!*jvm_memory__string(&jvm->memory, name_address, name, sizeof(name)))
		return false;
	scope.function = jvm__function(jvm, (struct script_function_info){.name = name});
	return scope.function && succeeds(builder, array__push(&builder->scopes, scope));
}

static int compare_points(const void *left, const void *right)
{
	const struct code_point *a = left, *b = right;

	return COMPARE(a->offset, b->offset) ?: COMPARE(b->scope, a->scope);
}

/*
 * A few blobs hold many stubs, such as those that copy arrays or compute a digest. A list, which
 * the tables do not describe, has each one's name and range. A point marks each end of the range.
 */
static bool read_stubs(struct scope_builder *builder, const struct blob_header *header)
{
	struct jvm *jvm = builder->jvm;
	uint64_t next = header->frame_size ? 0 : jvm_memory__pointer(&jvm->memory, jvm->stub_list);
	unsigned int range_at = jvm->version == JVM_OLDEST ? 32 : 24;
	struct jvm_struct entry;

	if (!add_stub(builder, header->name))
		return false;
	for (int i = 0;
	     i < STUBS_MAX && jvm_struct__read(&entry, &jvm->memory, next, range_at + 16); i++) {
		uint64_t start = jvm_struct__field(&entry, range_at, 8);
		uint64_t end = jvm_struct__field(&entry, range_at + 8, 8);
		struct code_point before = {.offset = (uint32_t)(start - header->code)};
		struct code_point after = {.offset = (uint32_t)(end - header->code),
					   .scope = (uint32_t)builder->scopes.count};

		next = jvm_struct__field(&entry, 0, 8);
		if (start >= header->code && start < end && end <= header->end &&
		    !(add_stub(builder, jvm_struct__field(&entry, 16, 8)) &&
		      succeeds(builder, array__push(&builder->points, before)
						?: array__push(&builder->points, after))))
			return false;
	}
	if (builder->points.count)
		qsort(builder->points.items, builder->points.count, sizeof(struct code_point),
		      compare_points);
	return true;
}

static struct blob_scopes *read_scopes(struct jvm *jvm, const struct code_blob *blob)
{
	struct scope_builder builder = {.jvm = jvm};
	struct blob_scopes *all = NULL;

	if ((blob->header.compile_id ? read_nmethod : read_stubs)(&builder, &blob->header) &&
	    code_cache__still_holds(jvm, blob)) {
		size_t scopes = builder.scopes.count * sizeof(struct inline_scope);
		size_t points = builder.points.count * sizeof(struct code_point);

		all = jvm__allocate(jvm, sizeof(*all) + scopes + points);
		if (all) {
			all->point_count = (uint32_t)builder.points.count;
			all->points = mempcpy(all->scopes, builder.scopes.items, scopes);
		}
		if (all && points)
			memcpy(all->points, builder.points.items, points);
	}
	free(builder.scopes.items);
	free(builder.points.items);
	table__release(&builder.decoded);
	return all;
}

/* The first point at or after @offset, or NULL. */
static const struct code_point *point_from(const struct blob_scopes *all, uint64_t offset)
{
	uint32_t low = 0, high = all->point_count;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (all->points[middle].offset < offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low < all->point_count ? &all->points[low] : NULL;
}

static struct inline_scope *outermost(struct blob_scopes *all, const struct code_point *point)
{
	struct inline_scope *scope = &all->scopes[point->scope];

	while (scope->outer)
		scope = inline_scope__outer(scope);
	return scope;
}

/*
 * Code before a loop's safepoint counts for the loop's line. Code before a call may be a whole loop
 * that has none, so it gets the call's line only if the point before is on that line too.
 */
static struct inline_scope *between_points(struct jvm *jvm, struct blob_scopes *all,
					   const struct code_point *next, uint64_t time)
{
	struct inline_scope *after = outermost(all, next), *before;

	if (!next->is_call)
		return after;
	if (next == all->points)
		return all->scopes;
	before = outermost(all, next - 1);
	return inline_scope__name(before, jvm, time) && inline_scope__name(after, jvm, time) &&
			       before->index_or_line == after->index_or_line
		       ? after
		       : all->scopes;
}

struct inline_scope *blob_scopes__find(struct jvm *jvm, struct code_blob *blob, uint64_t address,
				       uint64_t time, bool interrupted, bool *described)
{
	uint64_t offset = address - blob->header.code;
	const struct code_point *point;

	blob->scopes = blob->scopes ?: read_scopes(jvm, blob);
	if (!blob->scopes)
		return NULL;
	/* Where every instruction is described, that is by the next point after it. */
	point = point_from(blob->scopes, offset + interrupted);
	*described = point && !interrupted && point->offset == offset;
	if (!point)
		return blob->scopes->scopes;
	if (*described || jvm->scopes_everywhere || !blob->header.compile_id)
		return &blob->scopes->scopes[point->scope];
	return between_points(jvm, blob->scopes, point, time);
}

bool inline_scope__name(struct inline_scope *scope, struct jvm *jvm, uint64_t time)
{
	const struct java_method *method;

	if (scope->named)
		return true;
	method = java_method__find(jvm, scope->method, time);
	if (method) {
		scope->function = method->function;
		scope->index_or_line = (uint16_t)java_method__line(method, scope->index_or_line);
		scope->named = true;
	}
	return method;
}
