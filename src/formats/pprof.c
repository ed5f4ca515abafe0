/* The profile as pprof reads it: a Profile message of profile.proto, compressed with gzip. */
#include <stdlib.h>

#include "base/escape.h"
#include "base/gzip.h"
#include "base/hash.h"
#include "base/macros.h"
#include "formats/report.h"

#define PIECE_SIZE (64U << 10)
#define PAGE 4096ULL

enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_TIME = 9,
	PROFILE_DURATION = 10,
	PROFILE_PERIOD_TYPE = 11,
	PROFILE_PERIOD = 12,
	PROFILE_DEFAULT_SAMPLE_TYPE = 14,
	VALUE_TYPE_NAME = 1,
	VALUE_TYPE_UNIT = 2,
	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES = 2,
	SAMPLE_LABEL = 3,
	LABEL_KEY = 1,
	LABEL_STRING = 2,
	ANY_ID = 1,
	MAPPING_START = 2,
	MAPPING_LIMIT = 3,
	MAPPING_OFFSET = 4,
	MAPPING_FILE = 5,
	MAPPING_BUILD_ID = 6,
	MAPPING_HAS_FUNCTIONS = 7,
	MAPPING_HAS_FILES = 8,
	MAPPING_HAS_LINES = 9,
	MAPPING_HAS_INLINED = 10,
	LOCATION_MAPPING = 2,
	LOCATION_ADDRESS = 3,
	LOCATION_LINE = 4,
	LINE_FUNCTION = 1,
	LINE_NUMBER = 2,
	FUNCTION_NAME = 2,
	FUNCTION_FILE = 4,
	FUNCTION_FIRST_LINE = 5,
};

/* What the frames of one binary have in common. */
struct pprof_mapping {
	uint64_t samples;
	struct bounds addresses;
	uint64_t offset; /* of the least address */
	bool has_lines;
};

/* A frame of a symbol, and those inlined into it. */
struct pprof_location {
	const uint32_t *frames;
	size_t count;
	uint64_t id;
};

struct encoder {
	const struct profile *profile;
	const struct report_style *style;
	struct printer *printer;
	struct gzip *gzip;
	struct buffer plain; /* fields of the Profile that are not yet compressed */
	struct buffer message, inner, text;
	uint64_t strings; /* how many the table has */
	uint64_t first_name; /* the functions' names follow one another in it */
	uint64_t keys[PROFILE_KEYS]; /* their names in it */
	size_t events; /* those that have values */
	struct ranking binaries, functions;
	size_t lead; /* the rank of the binary whose mapping comes first */
	struct table locations;
	ARRAY(uint64_t) path; /* the locations of one sample */
};

static void put_varint(struct buffer *out, uint64_t value)
{
	uint8_t bytes[10];
	size_t size = 0;

	for (; value >= 0x80; value >>= 7)
		bytes[size++] = (uint8_t)(value | 0x80);
	bytes[size++] = (uint8_t)value;
	buffer__append(out, bytes, size);
}

static void put_number(struct buffer *out, unsigned int field, uint64_t value)
{
	put_varint(out, field << 3);
	put_varint(out, value);
}

/* Empties @bytes, and passes a failed allocation on. */
static void put_bytes(struct buffer *out, unsigned int field, struct buffer *bytes)
{
	put_varint(out, field << 3 | 2);
	put_varint(out, bytes->size);
	buffer__append(out, bytes->data, bytes->size);
	out->failed |= bytes->failed;
	bytes->size = 0;
}

/* Adds ->text to the table of strings, which may be spread among the other fields. */
static uint64_t put_text(struct encoder *encoder)
{
	put_bytes(&encoder->plain, PROFILE_STRING, &encoder->text);
	return encoder->strings++;
}

static uint64_t put_string(struct encoder *encoder, const char *bytes)
{
	escape__text(&encoder->text, bytes);
	return put_text(encoder);
}

static int compress_plain(struct encoder *encoder, bool last)
{
	if (last || encoder->plain.size >= PIECE_SIZE || encoder->plain.failed)
		gzip__compress(encoder->gzip, &encoder->plain, &encoder->printer->text, last);
	return buffer__status(&encoder->printer->text) ?: printer__drain(encoder->printer);
}

static int end_message(struct encoder *encoder, unsigned int field)
{
	put_bytes(&encoder->plain, field, &encoder->message);
	return compress_plain(encoder, false);
}

static bool has_values(const struct profile_event *event)
{
	return event->shown && event->counts.samples;
}

static void put_value_type(struct encoder *encoder, unsigned int field, uint64_t name,
			   const char *unit)
{
	put_number(&encoder->message, VALUE_TYPE_NAME, name);
	put_number(&encoder->message, VALUE_TYPE_UNIT, put_string(encoder, unit));
	put_bytes(&encoder->plain, field, &encoder->message);
}

/* An event has two values, its samples and the sum of their periods, unless that has a usual name.
 */
static void put_sample_types(struct encoder *encoder)
{
	static const char *const units[] = {
		[UNIT_COUNT] = "count", [UNIT_NANOSECONDS] = "nanoseconds", [UNIT_BYTES] = "bytes"};
	const struct profile *profile = encoder->profile;
	bool first = true;

	for (size_t i = 0; i < profile->events.count; i++)
		encoder->events += has_values(&profile->events.items[i]);
	if (!encoder->events)
		put_value_type(encoder, PROFILE_SAMPLE_TYPE, put_string(encoder, "samples"),
			       "count");
	for (size_t i = 0; i < profile->events.count; i++) {
		const struct profile_event *event = &profile->events.items[i];
		const char *unit = units[profile_event__kind(event)->unit];
		const char *usual = profile_event__kind(event)->pprof_name;
		uint64_t samples, period;

		if (!has_values(event))
			continue;
		if (!usual && encoder->events > 1) {
			escape__text(&encoder->text, event->name);
			buffer__puts(&encoder->text, "_");
		}
		samples = usual ? 0 : put_string(encoder, "samples");
		period = put_string(encoder, usual ?: event->name);
		if (!usual)
			put_value_type(encoder, PROFILE_SAMPLE_TYPE, samples, "count");
		put_value_type(encoder, PROFILE_SAMPLE_TYPE, period, unit);
		if (!first)
			continue;
		put_number(&encoder->plain, PROFILE_DEFAULT_SAMPLE_TYPE,
			   event->by_period || usual ? period : samples);
		put_value_type(encoder, PROFILE_PERIOD_TYPE,
			       usual ? put_string(encoder, "space") : period, unit);
		put_number(&encoder->plain, PROFILE_PERIOD,
			   MIN(event->counts.period / event->counts.samples, INT64_MAX));
		first = false;
	}
}

/* Addresses are the binary's own, as if it were mapped where it was linked. */
static int put_mapping(struct encoder *encoder, const struct frame *frame,
		       const struct pprof_mapping *mapping, uint64_t id)
{
	char build_id[2 * BUILD_ID_MAX + 1];

	put_number(&encoder->message, ANY_ID, id);
	if (mapping->addresses.any) {
		uint64_t slack = mapping->offset % PAGE;

		put_number(&encoder->message, MAPPING_START, mapping->addresses.least - slack);
		put_number(&encoder->message, MAPPING_LIMIT,
			   (mapping->addresses.most | (PAGE - 1)) + 1);
		put_number(&encoder->message, MAPPING_OFFSET, mapping->offset - slack);
	}
	for (int field = MAPPING_HAS_FILES; mapping->has_lines && field <= MAPPING_HAS_INLINED;
	     field++)
		put_number(&encoder->message, field, 1);
	put_number(&encoder->message, MAPPING_FILE, put_string(encoder, frame->file));
	put_number(&encoder->message, MAPPING_BUILD_ID,
		   put_string(encoder, build_id__format(&frame->build_id, build_id)));
	/* Or pprof would look for names itself, in whatever the path holds now. */
	put_number(&encoder->message, MAPPING_HAS_FUNCTIONS, 1);
	return end_message(encoder, PROFILE_MAPPING);
}

/* Parca wants the mappings numbered in the order in which they are written. */
static uint64_t mapping_id(const struct encoder *encoder, size_t rank)
{
	return (rank + encoder->binaries.count - encoder->lead) % encoder->binaries.count + 1;
}

/* pprof names a profile after its first mapping: the user binary that was sampled most. */
static int put_mappings(struct encoder *encoder)
{
	const struct ranking *binaries = &encoder->binaries;
	const struct profile *profile = encoder->profile;
	struct pprof_mapping *mappings = calloc(binaries->count + 1, sizeof(*mappings));
	size_t lead = 0;
	int ret = mappings ? 0 : -ENOMEM;

	for (size_t i = 0; !ret && i < profile->frames.count; i++) {
		const struct frame *frame = profile->frames.items[i];
		struct pprof_mapping *mapping = &mappings[binaries->ranks[i]];

		mapping->has_lines |= frame->line != 0;
		if (frame->address)
			bounds__add(&mapping->addresses, frame->address);
		if (frame->address == mapping->addresses.least)
			mapping->offset = frame->offset;
	}
	for (size_t i = 0; !ret && i < profile->stacks.count; i++) {
		const struct stack *stack = profile->stacks.items[i];
		size_t level = stack->depth - 1;

		while (level && profile__frame_at(profile, stack, level)->kind != FRAME_USER)
			level--;
		if (*profile__frame_at(profile, stack, level)->file)
			mappings[binaries->ranks[stack->frames[level]]].samples +=
				stack->counts.samples;
	}
	for (size_t i = 0; !ret && i < binaries->count; i++)
		lead = mappings[i].samples > mappings[lead].samples ? i : lead;
	encoder->lead = lead;
	for (size_t i = 0; !ret && i < binaries->count; i++) {
		size_t rank = (lead + i) % binaries->count;

		ret = put_mapping(encoder, binaries->firsts[rank], &mappings[rank], i + 1);
	}
	free(mappings);
	return ret;
}

/* pprof has the file with the function, and only the number with the line. */
static int order_by_function_and_file(const struct frame *a, const struct frame *b,
				      const void *unused)
{
	return frame__compare_functions(a, b) ?: strcmp(a->line_file ?: "", b->line_file ?: "");
}

/* pprof leaves a name as it is if there is no mangled one beside it. */
static int put_functions(struct encoder *encoder)
{
	const struct ranking *functions = &encoder->functions;
	const char *file = "";
	uint64_t file_string = 0;
	int ret = 0;

	encoder->first_name = encoder->strings;
	for (size_t i = 0; !ret && i < functions->count; i++) {
		frame__label(functions->firsts[i], &encoder->text);
		put_text(encoder);
		ret = compress_plain(encoder, false);
	}
	for (size_t i = 0; !ret && i < functions->count; i++) {
		const struct frame *frame = functions->firsts[i];

		put_number(&encoder->message, ANY_ID, i + 1);
		put_number(&encoder->message, FUNCTION_NAME, encoder->first_name + i);
		if (frame->line) {
			if (strcmp(file, frame->line_file) != 0)
				file_string = put_string(encoder, file = frame->line_file);
			put_number(&encoder->message, FUNCTION_FILE, file_string);
			put_number(&encoder->message, FUNCTION_FIRST_LINE, frame->first_line);
		}
		ret = end_message(encoder, PROFILE_FUNCTION);
	}
	return ret;
}

static int put_location(struct encoder *encoder, const struct pprof_location *location)
{
	struct frame *const *frames = encoder->profile->frames.items;
	uint32_t outer = location->frames[0];

	put_number(&encoder->message, ANY_ID, location->id);
	put_number(&encoder->message, LOCATION_MAPPING,
		   mapping_id(encoder, encoder->binaries.ranks[outer]));
	if (frames[outer]->address)
		put_number(&encoder->message, LOCATION_ADDRESS, frames[outer]->address);
	for (size_t i = location->count; i--;) {
		uint32_t frame = location->frames[i];

		put_number(&encoder->inner, LINE_FUNCTION, encoder->functions.ranks[frame] + 1ULL);
		if (frames[frame]->line)
			put_number(&encoder->inner, LINE_NUMBER, frames[frame]->line);
		put_bytes(&encoder->message, LOCATION_LINE, &encoder->inner);
	}
	return end_message(encoder, PROFILE_LOCATION);
}

static bool is_location(const void *value, const void *wanted)
{
	const struct pprof_location *a = value, *b = wanted;

	return a->count == b->count && !memcmp(a->frames, b->frames, a->count * sizeof(*a->frames));
}

/* Adds the location to ->path, and writes it if it is new. */
static int add_location(struct encoder *encoder, const uint32_t *frames, size_t count)
{
	struct pprof_location wanted = {frames, count, encoder->locations.count + 1}, *location;
	uint64_t hash = hash__bytes(0, frames, count * sizeof(*frames));

	location = table__match(&encoder->locations, hash, is_location, &wanted);
	if (location)
		return array__push(&encoder->path, location->id);
	location = malloc(sizeof(*location));
	if (!location || table__add(&encoder->locations, hash, location)) {
		free(location);
		return -ENOMEM;
	}
	*location = wanted;
	return array__push(&encoder->path, wanted.id) ?: put_location(encoder, location);
}

/* Fills ->path, innermost first. */
static int put_locations(struct encoder *encoder, const struct stack *stack)
{
	int ret = 0;

	encoder->path.count = 0;
	for (size_t end = stack->depth, level = end; !ret && level--;) {
		if (profile__frame_at(encoder->profile, stack, level)->inlined)
			continue;
		ret = add_location(encoder, stack->frames + level, end - level);
		end = level;
	}
	return ret;
}

static int put_sample(struct encoder *encoder, const struct stack *stack)
{
	int ret = put_locations(encoder, stack);

	if (ret)
		return ret;
	for (size_t i = 0; i < encoder->path.count; i++)
		put_varint(&encoder->inner, encoder->path.items[i]);
	put_bytes(&encoder->message, SAMPLE_LOCATIONS, &encoder->inner);
	for (size_t i = 0; i < encoder->profile->events.count; i++) {
		const struct profile_event *event = &encoder->profile->events.items[i];
		const struct counts counts = i == stack->event ? stack->counts : (struct counts){0};

		if (!has_values(event))
			continue;
		if (!profile_event__kind(event)->pprof_name)
			put_varint(&encoder->inner, counts.samples);
		put_varint(&encoder->inner, MIN(counts.period, INT64_MAX));
	}
	put_bytes(&encoder->message, SAMPLE_VALUES, &encoder->inner);
	for (const uint32_t *root = stack->frames; !encoder->style->no_labels; root++) {
		const struct frame *frame = encoder->profile->frames.items[*root];

		if (frame->kind != FRAME_ROOT)
			break;
		put_number(&encoder->inner, LABEL_KEY, encoder->keys[frame->key]);
		put_number(&encoder->inner, LABEL_STRING,
			   encoder->first_name + encoder->functions.ranks[*root]);
		put_bytes(&encoder->message, SAMPLE_LABEL, &encoder->inner);
	}
	return end_message(encoder, PROFILE_SAMPLE);
}

static int put_samples(struct encoder *encoder)
{
	const struct profile *profile = encoder->profile;
	int ret = 0;

	for (enum profile_key key = KEY_THREAD; !encoder->style->no_labels && key < PROFILE_KEYS;
	     key++)
		encoder->keys[key] = put_string(encoder, profile_key__name(key));
	for (uint32_t event = 0; !ret && event < profile->events.count; event++) {
		struct ranked_stacks stacks;

		if (!has_values(&profile->events.items[event]))
			continue;
		ret = ranked_stacks__make(&stacks, profile, event, NULL);
		for (size_t i = 0; !ret && i < stacks.count; i++)
			ret = put_sample(encoder, stacks.items[i].stack);
		free(stacks.items);
	}
	return ret;
}

int report__pprof(const struct profile *profile, const struct report_style *style,
		  struct printer *printer)
{
	struct encoder encoder = {
		.profile = profile, .style = style, .printer = printer, .gzip = gzip__new()};
	struct pprof_location *location;
	int ret;

	if (!encoder.gzip)
		return -ENOMEM;
	put_string(&encoder, "");
	put_sample_types(&encoder);
	put_number(&encoder.plain, PROFILE_TIME, (uint64_t)profile->date);
	put_number(&encoder.plain, PROFILE_DURATION, MIN(profile->duration, INT64_MAX));
	ret = ranking__make(&encoder.binaries, profile, frame_order__by_binary, NULL);
	if (!ret)
		ret = ranking__make(&encoder.functions, profile, order_by_function_and_file, NULL);
	if (!ret)
		ret = put_mappings(&encoder);
	if (!ret)
		ret = put_functions(&encoder);
	if (!ret)
		ret = put_samples(&encoder);
	if (!ret)
		ret = compress_plain(&encoder, true);
	ranking__release(&encoder.binaries);
	ranking__release(&encoder.functions);
	table__for_each(&encoder.locations, location)
		free(location);
	table__release(&encoder.locations);
	free(encoder.path.items);
	gzip__free(encoder.gzip);
	buffer__release(&encoder.plain);
	buffer__release(&encoder.message);
	buffer__release(&encoder.inner);
	buffer__release(&encoder.text);
	return ret;
}
