#include "runtime/jit/jit_names.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "runtime/jit/jit_log.h"
#include "symbols/text_symbols.h"

#define BLOCK_SHIFT_MIN 8
#define BLOCK_SHIFT_MAX 62
#define BLOCK_SHIFT_STEP 3

/* It was written after ->from and by ->to. An empty name marks a place that code has left. */
struct jit_entry {
	struct symbol symbol;
	uint64_t from, to;
	size_t number;
	char name[];
};

struct jit_bucket {
	ARRAY(struct jit_entry *) entries;
};

static uint64_t bucket_key(unsigned int shift, uint64_t address)
{
	return (address >> shift) << 6 | shift;
}

static bool covers(const struct jit_entry *entry, uint64_t address)
{
	return address >= entry->symbol.start && address < entry->symbol.end;
}

/* How many of the bucket's entries were certainly written by @time. */
static size_t count_written(const struct jit_bucket *bucket, uint64_t time)
{
	size_t low = 0, high = bucket->entries.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (bucket->entries.items[middle]->to <= time)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void jit_answer__consider(struct jit_answer *answer, struct symbol *symbol)
{
	if (answer->symbol && strcmp(answer->symbol->raw_name, symbol->raw_name) != 0)
		answer->conflict = true;
	answer->symbol = answer->conflict ? NULL : answer->symbol ?: symbol;
}

bool jit_answer__is_hindsight(const struct jit_answer *answer)
{
	return answer->symbol && !answer->listed_by_then &&
	       !CONTAINER_OF(answer->symbol, struct jit_entry, symbol)->from;
}

/*
 * Code is listed before it runs, so the last entry that was written by @time is the right one.
 * Any entry that may or may not have been written by then must agree with it.
 */
static struct jit_answer search(const struct jit_table *table, uint64_t address, uint64_t time)
{
	struct jit_answer answer = {0}, later = {0};
	struct jit_entry *last = NULL, *entry;

	for (uint64_t shifts = table->block_shifts; shifts; shifts &= shifts - 1) {
		const struct jit_bucket *bucket =
			table__get(&table->buckets, bucket_key(__builtin_ctzll(shifts), address));
		size_t written = bucket ? count_written(bucket, time) : 0, i = written;

		while (i && !covers(bucket->entries.items[i - 1], address))
			i--;
		if (i && (!last || bucket->entries.items[i - 1]->number > last->number))
			last = bucket->entries.items[i - 1];
		for (i = written; bucket && i < bucket->entries.count && !answer.conflict; i++) {
			entry = bucket->entries.items[i];
			if (entry->from >= time && entry->number > table->last_undated &&
			    (last || answer.symbol || later.conflict))
				break;
			if (covers(entry, address) && *entry->name)
				jit_answer__consider(!entry->from || entry->from < time ? &answer
											: &later,
						     &entry->symbol);
		}
	}
	if (last && *last->name)
		jit_answer__consider(&answer, &last->symbol);
	answer.listed_by_then = last;
	answer.later = later.symbol;
	/* This compiler reuses addresses, and may have reused this one in an entry that we lack. */
	if (answer.symbol && table->reused && table->read_until && time > table->read_until)
		return (struct jit_answer){.conflict = true};
	return answer;
}

struct jit_answer jit_names__find(const struct jit_names *names, uint64_t address, uint64_t time)
{
	struct jit_answer dumped = search(&names->dump, address, time), mapped;

	if (dumped.symbol)
		return dumped;
	mapped = search(&names->map, address, time);
	mapped.conflict |= dumped.conflict && !mapped.symbol;
	mapped.listed_by_then |= dumped.listed_by_then;
	return mapped;
}

static int add_to_bucket(struct jit_table *table, uint64_t key, struct jit_entry *entry)
{
	struct jit_bucket *bucket = table__get(&table->buckets, key);

	if (!bucket) {
		bucket = calloc(1, sizeof(*bucket));
		if (!bucket || table__add(&table->buckets, key, bucket)) {
			free(bucket);
			return -ENOMEM;
		}
	}
	return array__push(&bucket->entries, entry);
}

/* An entry is filed under blocks at least as large as itself, so it touches few of them. */
static int index_entry(struct jit_table *table, struct jit_entry *entry)
{
	uint64_t first = entry->symbol.start, last = entry->symbol.end - 1;
	unsigned int shift = BLOCK_SHIFT_MIN;
	int ret = 0;

	while (shift < BLOCK_SHIFT_MAX && (last - first) >> shift)
		shift += BLOCK_SHIFT_STEP;
	table->block_shifts |= 1ULL << shift;
	for (uint64_t block = first >> shift; !ret && block <= last >> shift; block++)
		ret = add_to_bucket(table, bucket_key(shift, block << shift), entry);
	return ret;
}

static int add_entry(struct jit_table *table, const struct jit_record *when, struct jit_code code,
		     const char *name, size_t length)
{
	size_t count = table->entries.count;
	const struct symbol *before;
	struct jit_entry *entry;

	if (code.start + code.size <= code.start)
		return 0;
	entry = calloc(1, sizeof(*entry) + length + 1);
	if (!entry || array__push(&table->entries, entry)) {
		free(entry);
		return -ENOMEM;
	}
	memcpy(entry->name, name, length);
	entry->symbol.start = code.start;
	entry->symbol.end = code.start + code.size;
	entry->symbol.raw_name = entry->name;
	entry->number = count;
	entry->from = when->from;
	entry->to = MAX(when->to, count ? table->entries.items[count - 1]->to : 0);
	if (!entry->from || (count && entry->from < table->entries.items[count - 1]->from))
		table->last_undated = count;
	before = table->reused ? NULL : search(table, code.start, UINT64_MAX).symbol;
	table->reused |= before && strcmp(before->raw_name, entry->name) != 0;
	return index_entry(table, entry);
}

/* A last line without a newline may have been cut anywhere, so it counts as bad. */
static int add_lines(struct jit_names *names, const struct jit_record *record, const char *text)
{
	const char *end = text + record->size;
	int ret = 0;

	names->has_map = true;
	for (const char *next; !ret && text < end; text = next + 1) {
		struct jit_code code;
		const char *name;
		size_t length;

		next = memchr(text, '\n', (size_t)(end - text));
		if (!next) {
			names->bad_lines++;
			break;
		}
		name = text_symbols__parse_range(text, &code.start, &code.size);
		length = name ? (size_t)(next - name) - (next > name && next[-1] == '\r') : 0;
		if (length && !memchr(name, '\0', length))
			ret = add_entry(&names->map, record, code, name, length);
		else if (text + strspn(text, " \t\r") != next)
			names->bad_lines++;
	}
	return ret;
}

static int add_code(struct jit_names *names, const struct jit_record *record, const char *bytes)
{
	struct jit_table *dump = &names->dump;
	const char *name = bytes + sizeof(struct jit_code);
	size_t length = record->size - sizeof(struct jit_code), count;
	struct jit_code code;
	int ret;

	memcpy(&code, bytes, sizeof(code));
	if (record->type == JIT_MOVED) {
		const struct jit_entry *old = table__get(&names->by_index, code.index);

		name = old ? old->name : "";
		length = strlen(name);
		if (old && add_entry(dump, record,
				     (struct jit_code){old->symbol.start,
						       old->symbol.end - old->symbol.start, 0},
				     "", 0))
			return -ENOMEM;
	}
	count = dump->entries.count;
	ret = add_entry(dump, record, code, name, length);
	if (ret || dump->entries.count == count)
		return ret;
	return table__put(&names->by_index, code.index, dump->entries.items[count]);
}

static int add_record(struct jit_names *names, const struct jit_record *record, const char *bytes)
{
	switch (record->type) {
	case JIT_LINES:
		return add_lines(names, record, bytes);
	case JIT_LOADED:
	case JIT_MOVED:
		return record->size < sizeof(struct jit_code) ? 0 : add_code(names, record, bytes);
	case JIT_STARTED:
		names->started = record->from;
		break;
	case JIT_FORKED:
		names->forked = record->from;
		names->parent_pid = (uint32_t)record->to;
		break;
	case JIT_DUMP_READ:
		names->dump.read_until = record->to;
		break;
	case JIT_MAP_READ:
		names->map.read_until = record->to ?: 1;
		names->complete = record->to == UINT64_MAX;
		break;
	case JIT_STALE:
		names->stale = true;
		break;
	default:
		break;
	}
	return 0;
}

int jit_names__add(struct jit_names *names, const char *log, size_t size)
{
	struct jit_record record;
	int ret = 0;

	for (size_t at = 0; !ret && size - at >= sizeof(record); at += record.size) {
		memcpy(&record, log + at, sizeof(record));
		at += sizeof(record);
		if (record.size > size - at)
			break;
		ret = add_record(names, &record, log + at);
	}
	return ret;
}

static void release_table(struct jit_table *table)
{
	struct jit_bucket *bucket;

	for (size_t i = 0; i < table->entries.count; i++) {
		free(table->entries.items[i]->symbol.demangled);
		free(table->entries.items[i]);
	}
	free(table->entries.items);
	table__for_each(&table->buckets, bucket) {
		free(bucket->entries.items);
		free(bucket);
	}
	table__release(&table->buckets);
}

void jit_names__release(struct jit_names *names)
{
	release_table(&names->map);
	release_table(&names->dump);
	table__release(&names->by_index);
}
