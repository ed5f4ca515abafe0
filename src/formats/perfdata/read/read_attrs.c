#include "formats/perfdata/read/read_attrs.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "formats/perfdata/format.h"

#define WORD sizeof(uint64_t)

/* Newer than some of the kernel headers that this builds with. */
#define FORMAT_LOST (1U << 4)
#define BRANCH_COUNTERS (1U << 19)
#define SAMPLE_WEIGHT_STRUCT (1U << 24)

#define BRANCH_ENTRY_WORDS 3
#define BEFORE_ID (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)
#define AFTER_ID (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)
#define TRAILER_FIELDS \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | AFTER_ID | PERF_SAMPLE_IDENTIFIER)

/* Reading past the end gives zeros and is remembered, so that a decoder checks only once. */
struct cursor {
	const uint64_t *at, *end;
	bool overrun;
};

static size_t count_bits(uint64_t bits)
{
	return (size_t)__builtin_popcountll(bits);
}

int attr_set__add(struct attr_set *set, const void *attr, size_t size, const void *ids,
		  size_t id_count)
{
	struct reader_attr *added = calloc(1, sizeof(*added) + size + id_count * WORD);

	if (!added || array__push(&set->list, added)) {
		free(added);
		return -ENOMEM;
	}
	added->index = (uint32_t)set->list.count - 1;
	added->size = size;
	added->id_count = id_count;
	memcpy(&added->attr, attr, MIN(size, sizeof(added->attr)));
	memcpy(added->words, attr, size);
	added->kind = sample_kind__of("", added->attr.type, added->attr.config);
	added->fixed_words =
		count_bits(added->attr.sample_type & (PERF_SAMPLE_IP | PERF_SAMPLE_ADDR |
						      TRAILER_FIELDS | PERF_SAMPLE_PERIOD));
	if (id_count)
		memcpy(added->words + size / WORD, ids, id_count * WORD);
	if (!(added->attr.sample_type & PERF_SAMPLE_TIME) || !added->attr.sample_id_all)
		set->untimed = true;
	if (added->attr.sample_type & PERF_SAMPLE_READ)
		set->has_totals = true;
	for (size_t i = 0; i < id_count; i++)
		if (table__put(&set->by_id, reader_attr__ids(added)[i], added))
			return -ENOMEM;
	return 0;
}

void attr_set__release(struct attr_set *set)
{
	for (size_t i = 0; i < set->list.count; i++) {
		free(set->list.items[i]->name);
		free(set->list.items[i]);
	}
	free(set->list.items);
	table__release(&set->by_id);
}

static struct cursor open_record(const struct perf_event_header *record)
{
	const uint64_t *words = (const uint64_t *)record;

	return (struct cursor){words + 1, words + record->size / WORD, false};
}

/* @count items of @width words each. NULL if they are not there. */
static inline const uint64_t *take_array(struct cursor *cursor, uint64_t count, size_t width)
{
	const uint64_t *start = cursor->at;

	if (count > UINT16_MAX || count * width > (size_t)(cursor->end - start)) {
		cursor->overrun = true;
		return NULL;
	}
	cursor->at += count * width;
	return start;
}

static inline uint64_t take_if(struct cursor *cursor, uint64_t present, uint64_t otherwise)
{
	const uint64_t *word = present ? take_array(cursor, 1, 1) : NULL;

	return word ? *word : otherwise;
}

static inline uint64_t take(struct cursor *cursor)
{
	return take_if(cursor, true, 0);
}

/* One of the two 32-bit numbers in a word, by their order in memory. */
static uint32_t half(uint64_t word, size_t which)
{
	uint32_t halves[2];

	memcpy(halves, &word, sizeof(halves));
	return halves[which];
}

/* The times come before a group's values, but between a single value and its id. */
static void take_totals(struct cursor *cursor, uint64_t format, struct sample_totals *totals)
{
	size_t times = count_bits(
		format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
	size_t stride = 1 + count_bits(format & (PERF_FORMAT_ID | FORMAT_LOST));
	bool group = format & PERF_FORMAT_GROUP;
	uint64_t count = take_if(cursor, group, 1);
	const uint64_t *start = cursor->at;

	take_array(cursor, times, 1);
	take_array(cursor, count, stride);
	if (count && !cursor->overrun && (format & PERF_FORMAT_ID))
		*totals = (struct sample_totals){group ? start + times : start, start + times + 1,
						 count, stride};
}

/* A 32-bit size and that many bytes, which together fill whole words. */
static void take_raw(struct cursor *cursor, bool is_detail, struct sample_event *sample)
{
	uint64_t size = half(take(cursor), 0);
	const char *bytes = (const char *)cursor->at - sizeof(uint32_t);

	take_array(cursor, (size + sizeof(uint32_t) - 1) / WORD, 1);
	if (!is_detail || cursor->overrun)
		return;
	sample->detail = bytes;
	sample->detail_size = (uint16_t)size;
}

/*
 * Since 6.16, perf puts a wait's thread, length and chain in the raw data of a sample that another
 * thread took. They lie 4 bytes off the alignment, so frames are read only by memcpy().
 */
static void take_raw_wait(struct cursor raw, struct event *event, struct stored_chain *chain)
{
	struct sample_event *sample = &event->sample;
	uint64_t size = half(take(&raw), 0), fields[4];
	const char *at = (const char *)raw.at - sizeof(uint32_t);

	if (size < sizeof(fields))
		return;
	memcpy(fields, at, sizeof(fields));
	if (!fields[2] || fields[2] > size / WORD - 3 || fields[3] != (uint64_t)PERF_CONTEXT_USER)
		return;
	event->pid = half(fields[0], 0);
	event->tid = half(fields[0], 1);
	*sample = (struct sample_event){
		.attr = sample->attr, .kind = sample->kind, .period = fields[1]};
	*chain = (struct stored_chain){at + sizeof(fields), .count = (uint32_t)fields[2] - 1};
	if (chain->count)
		memcpy(&sample->ip, at + sizeof(fields), WORD);
	if (size / WORD > fields[2] + 3)
		memcpy(&sample->cgroup, at + (fields[2] + 3) * WORD, WORD);
}

static void skip_branches(struct cursor *cursor, uint64_t type)
{
	uint64_t count = take(cursor);

	take_if(cursor, type & PERF_SAMPLE_BRANCH_HW_INDEX, 0);
	take_array(cursor, count, BRANCH_ENTRY_WORDS + !!(type & BRANCH_COUNTERS));
}

static void take_chain(struct cursor *cursor, struct stored_chain *chain)
{
	uint64_t count = take(cursor);

	chain->words = (const char *)take_array(cursor, count, 1);
	chain->count = chain->words ? (uint32_t)count : 0;
}

static void take_registers(struct cursor *cursor, uint64_t mask, struct raw_sample *sample)
{
	sample->regs_abi = (uint32_t)take(cursor);
	if (!sample->regs_abi)
		return;
	sample->regs_mask = mask;
	sample->regs = take_array(cursor, count_bits(mask), 1);
}

static void take_stack(struct cursor *cursor, struct raw_sample *sample)
{
	uint64_t room = take(cursor), used;

	if (!room)
		return;
	sample->stack = take_array(cursor, room / WORD, 1);
	used = take(cursor);
	if (room % WORD || used > room)
		cursor->overrun = true;
	sample->stack_size = (uint32_t)used;
}

static uint64_t take_cgroup(struct cursor *cursor, const struct perf_event_attr *attr)
{
	uint64_t type = attr->sample_type;

	take_if(cursor, type & (PERF_SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT), 0);
	take_if(cursor, type & PERF_SAMPLE_DATA_SRC, 0);
	take_if(cursor, type & PERF_SAMPLE_TRANSACTION, 0);
	if (take_if(cursor, type & PERF_SAMPLE_REGS_INTR, 0))
		take_array(cursor, count_bits(attr->sample_regs_intr), 1);
	take_if(cursor, type & PERF_SAMPLE_PHYS_ADDR, 0);
	return take(cursor);
}

/* The attr of the id in word @index. What perf makes up itself has an id of 0. */
static const struct reader_attr *attr_by_word(const struct attr_set *set, struct cursor cursor,
					      size_t index)
{
	if (index >= (size_t)(cursor.end - cursor.at))
		return NULL;
	return cursor.at[index] ? table__get(&set->by_id, cursor.at[index]) : set->list.items[0];
}

/* Layouts may differ, but all have the id in the same place. */
static bool needs_id(const struct attr_set *set)
{
	return set->list.count > 1 && set->by_id.count &&
	       (set->list.items[0]->attr.sample_type & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER));
}

static const struct reader_attr *attr_of_sample(const struct attr_set *set, struct cursor cursor)
{
	uint64_t type = set->list.items[0]->attr.sample_type;

	if (!needs_id(set))
		return set->list.items[0];
	return attr_by_word(set, cursor,
			    type & PERF_SAMPLE_IDENTIFIER ? 0 : count_bits(type & BEFORE_ID));
}

/* Every sample starts with these, so their size is checked once for all of them. */
static bool take_fixed_fields(struct cursor *cursor, const struct reader_attr *recorded,
			      struct event *event, struct stored_chain *chain)
{
	const struct perf_event_attr *attr = &recorded->attr;
	const uint64_t *at = take_array(cursor, recorded->fixed_words, 1);
	uint64_t type = attr->sample_type, ids, cpu;
	uint32_t end;

	if (!at)
		return false;
	at += !!(type & PERF_SAMPLE_IDENTIFIER);
	event->sample.ip = type & PERF_SAMPLE_IP ? *at++ : 0;
	ids = type & PERF_SAMPLE_TID ? *at++ : 0;
	event->pid = half(ids, 0);
	event->tid = half(ids, 1);
	event->time = type & PERF_SAMPLE_TIME ? *at++ : 0;
	event->sample.peer =
		type & sample_kinds[recorded->kind].fields & PERF_SAMPLE_ADDR ? *at : 0;
	at = cursor->at;
	event->sample.period =
		type & PERF_SAMPLE_PERIOD ? *--at : (attr->freq ? 1 : attr->sample_period);
	cpu = type & PERF_SAMPLE_CPU ? *--at : 0;
	event->cpu = half(cpu, 0);
	/* The kernel leaves the other half 0. */
	event->sample.flags = (uint16_t)(half(cpu, 1) >> PERFDATA_SAMPLE_FLAGS_SHIFT);
	*chain = (struct stored_chain){.ip_in_runtime = half(cpu, 1) & PERFDATA_SAMPLE_IN_RUNTIME};
	end = half(cpu, 1) & PERFDATA_SAMPLE_CHAIN_END;
	event->sample.chain_end = end < CHAIN_ENDS ? end : CHAIN_UNSTATED;
	return true;
}

bool attr_set__decode_sample(const struct attr_set *set, const struct perf_event_header *record,
			     uint64_t position, struct event *event, struct sample_parts *parts)
{
	unsigned int mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct cursor cursor = open_record(record), raw;
	const struct reader_attr *recorded = attr_of_sample(set, cursor);
	struct sample_event *sample = &event->sample;
	const struct perf_event_attr *attr;
	uint64_t own;

	if (!recorded)
		return false;
	attr = &recorded->attr;
	own = attr->sample_type & sample_kinds[recorded->kind].fields;
	event->type = EVENT_SAMPLE;
	event->generation = NULL;
	*sample = (struct sample_event){.attr = recorded->index,
					.kind = recorded->kind,
					.in_kernel = mode == PERF_RECORD_MISC_KERNEL};
	if (!take_fixed_fields(&cursor, recorded, event, &parts->chain))
		return false;
	if (set->untimed)
		event->time = position;
	parts->totals.count = 0;
	if (attr->sample_type & PERF_SAMPLE_READ)
		take_totals(&cursor, attr->read_format, &parts->totals);
	if (attr->sample_type & PERF_SAMPLE_CALLCHAIN)
		take_chain(&cursor, &parts->chain);
	raw = cursor;
	if (attr->sample_type & PERF_SAMPLE_RAW)
		take_raw(&cursor, own & PERF_SAMPLE_RAW, sample);
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		skip_branches(&cursor, attr->branch_sample_type);
	if (attr->sample_type & (PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)) {
		parts->raw = (struct raw_sample){0};
		if (attr->sample_type & PERF_SAMPLE_REGS_USER)
			take_registers(&cursor, attr->sample_regs_user, &parts->raw);
		if (attr->sample_type & PERF_SAMPLE_STACK_USER)
			take_stack(&cursor, &parts->raw);
		sample->raw = parts->raw.regs_abi ? &parts->raw : NULL;
	}
	if (own & PERF_SAMPLE_WEIGHT)
		sample->size = take(&(struct cursor){cursor.at, cursor.end, false});
	if (attr->sample_type & PERF_SAMPLE_CGROUP)
		sample->cgroup = take_cgroup(&cursor, attr);

	if (reader_attr__has_raw_waits(recorded) && !cursor.overrun) {
		take_raw_wait(raw, event, &parts->chain);
		return true;
	}
	/* Another machine's addresses mean nothing in this one's maps. */
	if (mode > PERF_RECORD_MISC_USER) {
		parts->chain.count = 0;
		*sample = (struct sample_event){.attr = sample->attr,
						.kind = sample->kind,
						.period = sample->period,
						.cgroup = sample->cgroup};
	}
	return !cursor.overrun;
}

static const struct perf_event_attr *attr_of_trailer(const struct attr_set *set,
						     struct cursor cursor)
{
	const struct reader_attr *first = set->list.items[0], *found = NULL;
	uint64_t type = first->attr.sample_type;
	size_t from_end = type & PERF_SAMPLE_IDENTIFIER ? 1 : 1 + count_bits(type & AFTER_ID);

	if (first->attr.sample_id_all && needs_id(set))
		found = attr_by_word(set, cursor, (size_t)(cursor.end - cursor.at) - from_end);
	return found ? &found->attr : &first->attr;
}

bool attr_set__decode_trailer(const struct attr_set *set, const struct perf_event_header *record,
			      uint64_t position, struct event *event, size_t *size)
{
	struct cursor cursor = open_record(record);
	const struct perf_event_attr *attr = attr_of_trailer(set, cursor);
	uint64_t type = attr->sample_id_all ? attr->sample_type & TRAILER_FIELDS : 0;

	if (count_bits(type) > (size_t)(cursor.end - cursor.at))
		return false;
	cursor.at = cursor.end - count_bits(type);
	*size = record->size - count_bits(type) * WORD;
	take_if(&cursor, type & PERF_SAMPLE_TID, 0);
	event->time = take_if(&cursor, type & PERF_SAMPLE_TIME, 0);
	take_if(&cursor, type & PERF_SAMPLE_ID, 0);
	take_if(&cursor, type & PERF_SAMPLE_STREAM_ID, 0);
	event->cpu = half(take_if(&cursor, type & PERF_SAMPLE_CPU, 0), 0);
	if (set->untimed)
		event->time = position;
	else if (event->time == UINT64_MAX) /* perf's other way to say "no time" */
		event->time = SEED_TIME;
	return true;
}
