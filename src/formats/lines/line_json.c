#include <stdio.h>
#include <string.h>

#include "base/json.h"
#include "formats/lines/line.h"

#define KEY_SIZE 32

/* A string, since many parsers keep only 53 bits of a number. Not printf: a stack has dozens. */
static void put_address(struct json *json, const char *key, uint64_t value)
{
	char text[sizeof("\"0x0123456789abcdef\"")];
	char *end = text + sizeof(text), *at = end;

	*--at = '"';
	do {
		*--at = "0123456789abcdef"[value & 15];
	} while (value >>= 4);
	*--at = 'x';
	*--at = '0';
	*--at = '"';
	buffer__append(json__raw(json, key), at, (size_t)(end - at));
}

/* Whether a string that escape__json() made may stand for bytes that are not UTF-8. */
static bool is_ambiguous(const char *json, size_t size)
{
	return memmem(json, size, "\\\\x", 3) != NULL;
}

/* A string that does not decode to its bytes for certain is followed by them, as KEY_hex. */
static void put_string(struct json *json, const char *key, const char *bytes)
{
	struct buffer *out = json->out;
	const size_t start = out->size;
	char hex_key[KEY_SIZE];

	json__string(json, key, bytes);
	if (!bytes || out->failed || !is_ambiguous(out->data + start, out->size - start))
		return;
	snprintf(hex_key, sizeof(hex_key), "%s_hex", key);
	buffer__puts(json__raw(json, hex_key), "\"");
	for (; *bytes; bytes++)
		buffer__printf(out, "%02x", (uint8_t)*bytes);
	buffer__puts(out, "\"");
}

static void put_image(struct json *json, const struct image *image)
{
	char id[2 * BUILD_ID_MAX + 1];

	put_string(json, "path", image ? image->info.name : NULL);
	if (image && image->info.build_id.size)
		put_string(json, "build_id", build_id__format(&image->info.build_id, id));
}

static void put_range(struct json *json, const struct mapping *mapping)
{
	char permissions[5];

	put_address(json, "start", mapping->start);
	put_address(json, "end", mapping->end);
	if (!mapping->image)
		return;
	put_string(json, "perms", line__permissions(mapping, permissions));
	put_address(json, "offset", mapping->offset);
	put_image(json, mapping->image);
	if (mapping->image->info.deleted)
		json__bool(json, "deleted", true);
	if (mapping->flags & MAP_HUGETLB)
		json__bool(json, "hugetlb", true);
}

/* The addresses among the frames from @first up to @end. */
static void put_frames(struct json *json, const char *key, const struct sample_event *sample,
		       uint32_t first, uint32_t end)
{
	json__begin_array(json, key);
	for (uint32_t i = first; i < end; i++)
		if (sample->frames[i].kind != STACK_SCRIPT)
			put_address(json, NULL, sample->frames[i].address);
	json__end_array(json);
}

static void put_script_frames(struct json *json, const struct sample_event *sample,
			      enum language language)
{
	uint32_t user_frame = 0, count = 0;
	char key[KEY_SIZE];

	for (uint32_t i = sample->kernel_depth; i < sample->depth; i++) {
		const struct stack_frame *frame = &sample->frames[i];

		user_frame += frame->kind != STACK_SCRIPT;
		if (frame->kind != STACK_SCRIPT || frame->function->info.language != language)
			continue;
		if (!count++) {
			snprintf(key, sizeof(key), "%s_stack", languages[language].key);
			json__begin_array(json, key);
		}
		json__begin_object(json, NULL);
		json__uint(json, "user_frame", user_frame);
		put_string(json, "name", frame->function->info.name);
		if (*frame->function->info.signature)
			put_string(json, "signature", frame->function->info.signature);
		put_string(json, "file", frame->function->info.file);
		json__uint(json, "line", frame->line);
		json__end_object(json);
	}
	if (count)
		json__end_array(json);
}

static void put_sample(struct json *json, const struct event *event, const char *event_name)
{
	const struct sample_event *sample = &event->sample;
	const struct mapping *mapping = line__mapping(sample);

	if (event_name)
		put_string(json, "event", event_name);
	json__uint(json, "cpu", event->cpu);
	put_string(json, "comm", sample->comm);
	put_address(json, "ip", sample->ip);
	json__bool(json, "kernel", sample->in_kernel);
	json__uint(json, "period", sample->period);
	if (sample_kinds[sample->kind].unit == UNIT_BYTES) {
		put_address(json, "block", sample->peer);
		json__uint(json, "size", sample->size);
	}
	if (sample->throttled)
		json__bool(json, "throttled", true);
	put_image(json, mapping ? mapping->image : NULL);
	if (mapping && mapping->image->info.kind != IMAGE_UNCERTAIN)
		put_address(json, "offset", line__offset(mapping, sample->ip));
	if (sample->cgroup)
		put_address(json, "cgroup", sample->cgroup);
	put_frames(json, "kernel_stack", sample, 0, sample->kernel_depth);
	put_frames(json, "user_stack", sample, sample->kernel_depth, sample->depth);
	for (int language = 0; language < LANGUAGES; language++)
		put_script_frames(json, sample, language);
	if (sample__state(sample))
		json__bool(json, sample_kinds[sample->kind].state, true);
	if (chain_end__is_truncated(sample->chain_end))
		put_string(json, "truncated", chain_end__key(sample->chain_end));
}

static void put_ksymbol(struct json *json, const struct ksymbol_event *symbol)
{
	put_address(json, "start", symbol->address);
	put_address(json, "end", symbol->address + symbol->size);
	put_string(json, "name", symbol->name);
	json__bool(json, "removed", symbol->removed);
}

void line__json(struct buffer *out, const struct event *event, const char *event_name)
{
	struct json *json = &(struct json){.out = out};

	json__begin_object(json, NULL);
	json__string(json, "type", line__type(event));
	json__uint(json, "time", event->time);
	json__int(json, "pid", (int32_t)event->pid);
	json__int(json, "tid", (int32_t)event->tid);
	switch (event->type) {
	case EVENT_FORK:
		json__uint(json, "ppid", event->task.ppid);
		json__uint(json, "ptid", event->task.ptid);
		json__bool(json, "inherits_maps", event->pid != event->tid || !event->task.no_maps);
		break;
	case EVENT_COMM:
		put_string(json, "comm", event->comm.name);
		break;
	case EVENT_ARGS:
		put_string(json, "args", event->args);
		break;
	case EVENT_MAP:
		put_range(json, &event->map);
		break;
	case EVENT_UNMAP:
		put_range(json, &event->unmap.now);
		break;
	case EVENT_SAMPLE:
		put_sample(json, event, event_name);
		break;
	case EVENT_LOST:
		json__uint(json, "count", event->lost.count);
		put_string(json, "what", event->lost.samples ? "samples" : "events");
		break;
	case EVENT_KSYMBOL:
		put_ksymbol(json, &event->ksymbol);
		break;
	case EVENT_CGROUP:
		put_address(json, "cgroup", event->cgroup.id);
		put_string(json, "path", event->cgroup.path);
		break;
	case EVENT_EXIT:
	case EVENT_BINARY:
	case EVENT_ORIGIN:
	case EVENT_SPAN:
		break;
	}
	json__end_object(json);
	buffer__puts(out, "\n");
}
