#include "runtime/jit/jit_filter.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/table.h"
#include "runtime/jit/jit_log.h"

#define RANGE_TEXT_MAX 64

struct jit_filter {
	const address_list *addresses;
	struct table hit_code; /* by its index, wherever it was moved */
	struct buffer lines;
	struct buffer *kept;
};

static int by_value(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static int against_range(const void *range, const void *address)
{
	const struct jit_code *code = range;
	uint64_t at = *(const uint64_t *)address;

	return at - code->start < code->size ? 0 : COMPARE(code->start, at);
}

static bool was_hit(const struct jit_filter *filter, const struct jit_code *code)
{
	return filter->addresses->count &&
	       bsearch(code, filter->addresses->items, filter->addresses->count, sizeof(uint64_t),
		       against_range);
}

static bool read_code(const struct jit_record *record, const char *bytes, struct jit_code *code)
{
	bool has_code = (record->type == JIT_LOADED || record->type == JIT_MOVED) &&
			record->size >= sizeof(*code);

	if (has_code)
		memcpy(code, bytes, sizeof(*code));
	return has_code;
}

static void note_hit_code(struct jit_filter *filter, struct jit_record record, const char *bytes)
{
	struct jit_code code;

	if (read_code(&record, bytes, &code) && was_hit(filter, &code))
		filter->kept->failed |= table__put(&filter->hit_code, code.index, filter) != 0;
}

static void keep_lines(struct jit_filter *filter, const char *text, const char *end)
{
	filter->lines.size = 0;
	for (const char *next; (next = memchr(text, '\n', (size_t)(end - text))); text = next + 1) {
		char range[RANGE_TEXT_MAX] = "", *at = range;
		struct jit_code code;

		memcpy(range, text, MIN((size_t)(next - text), sizeof(range) - 1));
		code.start = strtoull(at, &at, 16);
		code.size = strtoull(at, NULL, 16);
		if (was_hit(filter, &code))
			buffer__append(&filter->lines, text, (size_t)(next + 1 - text));
	}
	filter->kept->failed |= filter->lines.failed;
}

static void keep_record(struct jit_filter *filter, struct jit_record record, const char *bytes)
{
	struct jit_code code;

	if (record.type == JIT_LINES) {
		keep_lines(filter, bytes, bytes + record.size);
		record.size = (uint32_t)filter->lines.size;
		bytes = filter->lines.data;
	}
	if (!read_code(&record, bytes, &code) || table__get(&filter->hit_code, code.index))
		jit_log__append(filter->kept, record, bytes);
}

static void visit(struct jit_filter *filter, const struct buffer *log,
		  void (*take)(struct jit_filter *filter, struct jit_record record,
			       const char *bytes))
{
	struct jit_record record;

	for (size_t at = 0; at < log->size; at += sizeof(record) + record.size) {
		memcpy(&record, log->data + at, sizeof(record));
		take(filter, record, log->data + at + sizeof(record));
	}
}

void jit_filter__apply(const struct buffer *log, address_list *addresses, struct buffer *kept)
{
	struct jit_filter filter = {addresses, .kept = kept};

	if (addresses->count)
		qsort(addresses->items, addresses->count, sizeof(uint64_t), by_value);
	visit(&filter, log, note_hit_code);
	visit(&filter, log, keep_record);
	table__release(&filter.hit_code);
	buffer__release(&filter.lines);
}
