#include "formats/firefox/track.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"

#define RESOURCE_LIBRARY 1

enum row_kind {
	ROW_FRAME,
	ROW_FUNC,
	ROW_RESOURCE,
	ROW_KINDS
};

static uint64_t key_of(enum row_kind kind, size_t id, bool waiting)
{
	return ((uint64_t)id * 2 + waiting) * ROW_KINDS + kind;
}

/* The index holds one more than each row's number, so that NULL stands for NO_ROW. */
static size_t find_row(const struct track *track, uint64_t key)
{
	return (uintptr_t)table__get(&track->rows, key) - 1;
}

static size_t end_row(struct track *track, struct track_table *table, uint64_t key)
{
	track->failed |= table__put(&track->rows, key, (void *)(uintptr_t)++table->rows) != 0;
	return table->rows - 1;
}

static struct json *cell(struct track_table *table, size_t column)
{
	table->columns[column].out = &table->texts[column];
	return &table->columns[column];
}

static void put_row(struct json *column, size_t row)
{
	if (row == NO_ROW)
		json__null(column, NULL);
	else
		json__uint(column, NULL, row);
}

static size_t add_string(struct track *track, const char *bytes)
{
	json__string(cell(&track->strings, 0), NULL, bytes);
	return track->strings.rows++;
}

static size_t add_resource(struct track *track, const struct frame *frame)
{
	uint32_t rank = track->binaries->ranks[frame->index];
	uint64_t key = key_of(ROW_RESOURCE, rank, false);
	size_t row = find_row(track, key);

	if (row != NO_ROW)
		return row;
	put_row(cell(&track->resources, 0), rank);
	put_row(cell(&track->resources, 1), add_string(track, basename(frame->file)));
	put_row(cell(&track->resources, 2), RESOURCE_LIBRARY);
	return end_row(track, &track->resources, key);
}

static size_t add_func(struct track *track, const struct frame *frame)
{
	uint64_t key = key_of(ROW_FUNC, track->functions->ranks[frame->index], false);
	const char *source = frame->line_file ?: frame->source;
	size_t row = find_row(track, key);

	if (row != NO_ROW)
		return row;
	track->text.size = 0;
	frame__label(frame, &track->text);
	put_row(cell(&track->funcs, 0), add_string(track, buffer__string(&track->text)));
	if (*frame->file)
		put_row(cell(&track->funcs, 1), add_resource(track, frame));
	else
		json__int(cell(&track->funcs, 1), NULL, -1);
	put_row(cell(&track->funcs, 2), source && *source ? add_string(track, source) : NO_ROW);
	return end_row(track, &track->funcs, key);
}

static enum track_category category_of(const struct frame *frame)
{
	if (frame->kind == FRAME_KERNEL)
		return CATEGORY_KERNEL;
	if (frame->kind == FRAME_JIT)
		return CATEGORY_JIT;
	return frame->kind == FRAME_TRUNCATED ? CATEGORY_OTHER : CATEGORY_USER;
}

static size_t add_frame(void *context, uint32_t index, bool waiting)
{
	struct track *track = context;
	uint64_t key = key_of(ROW_FRAME, index, waiting);
	size_t row = find_row(track, key);
	const struct frame *frame;

	if (row != NO_ROW)
		return row;
	frame = track->profile->frames.items[index];
	put_row(cell(&track->frames, 0), add_func(track, frame));
	put_row(cell(&track->frames, 1), waiting ? CATEGORY_WAITING : category_of(frame));
	put_row(cell(&track->frames, 2), frame->line ?: NO_ROW);
	return end_row(track, &track->frames, key);
}

/* Not printf: each sample has one. */
void track__put_time(const struct track *track, struct json *json, const char *key, uint64_t time)
{
	char fraction[] = ".000000";

	time -= MIN(time, track->start);
	json__uint(json, key, time / NS_PER_MS);
	for (size_t at = strlen(fraction); --at; time /= 10)
		fraction[at] = (char)('0' + time % 10);
	buffer__puts(json->out, fraction);
}

void track__add_sample(struct track *track, const struct track_sample *sample)
{
	const struct sample_row held = {
		stack_table__add(&track->stacks, track->profile, sample->stack, sample->waiting),
		sample->time, sample->weight, sample->cpu_ns};

	track->failed |= !held.stack || array__push(&track->samples, held);
}

void track__add_marker(struct track *track, const char *name, enum track_category category,
		       uint64_t from, uint64_t to, const char *detail)
{
	struct track_table *table = &track->markers;
	struct json *data = cell(table, 5);

	put_row(cell(table, 0), add_string(track, name));
	put_row(cell(table, 1), category);
	put_row(cell(table, 2), to != TRACK_INSTANT);
	track__put_time(track, cell(table, 3), NULL, from);
	if (to == TRACK_INSTANT)
		put_row(cell(table, 4), NO_ROW);
	else
		track__put_time(track, cell(table, 4), NULL, to);
	json__begin_object(data, NULL);
	json__string(data, "type", to == TRACK_INSTANT ? "Event" : "Run");
	json__string(data, "detail", detail);
	json__end_object(data);
	table->rows++;
}

enum sample_column {
	SAMPLE_STACK,
	SAMPLE_TIME,
	SAMPLE_WEIGHT,
	SAMPLE_CPU_TIME,
};

static void put_sample_cell(const struct track *track, const struct sample_row *sample,
			    enum sample_column column, struct json *json)
{
	if (column == SAMPLE_STACK)
		put_row(json, sample->stack->row);
	else if (column == SAMPLE_TIME)
		track__put_time(track, json, NULL, sample->time);
	else if (column == SAMPLE_CPU_TIME)
		json__uint(json, NULL, sample->cpu_ns / NS_PER_US);
	else if (sample->weight == 1)
		json__uint(json, NULL, 1);
	else
		json__double(json, NULL, sample->weight, DBL_DIG);
}

static void write_samples(const struct track *track, const char *weight_type, struct json *json,
			  struct printer *printer)
{
	static const char *const names[] = {"stack", "time", "weight", "threadCPUDelta"};
	const enum sample_column last = track->has_cpu_time ? SAMPLE_CPU_TIME : SAMPLE_WEIGHT;

	json__begin_object(json, "samples");
	json__uint(json, "length", track->samples.count);
	for (enum sample_column column = SAMPLE_STACK; column <= last; column++) {
		json__begin_array(json, names[column]);
		for (size_t i = 0; i < track->samples.count && !printer__drain(printer); i++)
			put_sample_cell(track, &track->samples.items[i], column, json);
		json__end_array(json);
	}
	json__string(json, "weightType", weight_type);
	json__end_object(json);
}

static void move_column(struct buffer *column, const char *name, struct json *json,
			struct printer *printer)
{
	json__begin_array(json, name);
	buffer__append(json->out, buffer__string(column), column->failed ? 0 : column->size);
	json__end_array(json);
	printer->text.failed |= column->failed;
	buffer__release(column);
	printer__drain(printer);
}

/* A column with a ->value has that in every row. The others are the table's, in their order. */
struct track_column {
	const char *name, *value;
};

#define COLUMNS(...) ((const struct track_column[]){__VA_ARGS__, {NULL, NULL}})

static void write_table(struct track_table *table, const char *name,
			const struct track_column *column, struct json *json,
			struct printer *printer)
{
	struct buffer *next = table->texts, same = {0};

	json__begin_object(json, name);
	json__uint(json, "length", table->rows);
	for (; column->name; column++) {
		struct json values = {.out = &same};

		for (size_t i = 0; column->value && i < table->rows; i++)
			buffer__puts(json__raw(&values, NULL), column->value);
		move_column(column->value ? &same : next++, column->name, json, printer);
	}
	json__end_object(json);
}

int track__write(struct track *track, const char *weight_type, struct json *json,
		 struct printer *printer)
{
	bool failed = stack_table__number(&track->stacks);

	write_samples(track, weight_type, json, printer);
	write_table(&track->markers, "markers",
		    COLUMNS({"name", NULL}, {"category", NULL}, {"phase", NULL},
			    {"startTime", NULL}, {"endTime", NULL}, {"data", NULL}),
		    json, printer);
	json__begin_object(json, "stackTable");
	if (!failed)
		stack_table__write(&track->stacks, add_frame, track, json, printer);
	json__end_object(json);
	write_table(&track->frames, "frameTable",
		    COLUMNS({"func", NULL}, {"category", NULL}, {"line", NULL},
			    {"subcategory", "0"}, {"address", "-1"}, {"inlineDepth", "0"},
			    {"nativeSymbol", "null"}, {"innerWindowID", "0"}, {"column", "null"}),
		    json, printer);
	write_table(&track->funcs, "funcTable",
		    COLUMNS({"name", NULL}, {"resource", NULL}, {"fileName", NULL},
			    {"isJS", "false"}, {"relevantForJS", "false"}, {"lineNumber", "null"},
			    {"columnNumber", "null"}),
		    json, printer);
	write_table(&track->resources, "resourceTable",
		    COLUMNS({"lib", NULL}, {"name", NULL}, {"type", NULL}, {"host", "null"}), json,
		    printer);
	write_table(&(struct track_table){0}, "nativeSymbols",
		    COLUMNS({"libIndex", NULL}, {"address", NULL}, {"name", NULL},
			    {"functionSize", NULL}),
		    json, printer);
	move_column(track->strings.texts, "stringArray", json, printer);
	failed |= track->failed || track->text.failed;
	table__release(&track->rows);
	stack_table__release(&track->stacks);
	free(track->samples.items);
	buffer__release(&track->text);
	*track = (struct track){track->profile, track->functions, track->binaries, track->start,
				.has_cpu_time = track->has_cpu_time};
	return failed ? -ENOMEM : printer->error;
}
