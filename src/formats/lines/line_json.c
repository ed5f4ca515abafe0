#include <inttypes.h>
#include <string.h>

#include "base/escape.h"
#include "formats/lines/line.h"

static void put_key(struct buffer *out, const char *key)
{
	buffer__puts(out, ",\"");
	buffer__puts(out, key);
	buffer__puts(out, "\":");
}

static void put_number(struct buffer *out, const char *key, uint64_t value)
{
	put_key(out, key);
	buffer__printf(out, "%" PRIu64, value);
}

static void put_bool(struct buffer *out, const char *key, bool value)
{
	put_key(out, key);
	buffer__puts(out, value ? "true" : "false");
}

/* A string, since many parsers keep only 53 bits of a number. Not printf: a stack has dozens. */
static void append_address(struct buffer *out, uint64_t value)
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
	buffer__append(out, at, (size_t)(end - at));
}

static void put_address(struct buffer *out, const char *key, uint64_t value)
{
	put_key(out, key);
	append_address(out, value);
}

/* Whether a string that escape__json() made may stand for bytes that are not UTF-8. */
static bool is_ambiguous(const char *json, size_t size)
{
	return memmem(json, size, "\\\\x", 3) != NULL;
}

/* A string that does not decode to its bytes for certain is followed by them, as KEY_hex. */
static void put_string(struct buffer *out, const char *key, const char *bytes)
{
	size_t start;

	put_key(out, key);
	if (!bytes) {
		buffer__puts(out, "null");
		return;
	}
	start = out->size;
	escape__json(out, bytes);
	if (out->failed || !is_ambiguous(out->data + start, out->size - start))
		return;
	buffer__printf(out, ",\"%s_hex\":\"", key);
	for (; *bytes; bytes++)
		buffer__printf(out, "%02x", (uint8_t)*bytes);
	buffer__puts(out, "\"");
}

static void put_image(struct buffer *out, const struct image *image)
{
	char id[2 * BUILD_ID_MAX + 1];

	put_string(out, "path", image ? image->info.name : NULL);
	if (image && image->info.build_id.size)
		put_string(out, "build_id", build_id__format(&image->info.build_id, id));
}

static void put_range(struct buffer *out, const struct mapping *mapping)
{
	char permissions[5];

	put_address(out, "start", mapping->start);
	put_address(out, "end", mapping->end);
	if (!mapping->image)
		return;
	put_string(out, "perms", line__permissions(mapping, permissions));
	put_address(out, "offset", mapping->offset);
	put_image(out, mapping->image);
	if (mapping->image->info.deleted)
		put_bool(out, "deleted", true);
	if (mapping->flags & MAP_HUGETLB)
		put_bool(out, "hugetlb", true);
}

/* The addresses among the frames from @first up to @end. */
static void put_frames(struct buffer *out, const char *key, const struct sample_event *sample,
		       uint32_t first, uint32_t end)
{
	const char *separator = "";

	put_key(out, key);
	buffer__puts(out, "[");
	for (uint32_t i = first; i < end; i++) {
		if (sample->frames[i].kind == STACK_SCRIPT)
			continue;
		buffer__puts(out, separator);
		append_address(out, sample->frames[i].address);
		separator = ",";
	}
	buffer__puts(out, "]");
}

static void put_script_frames(struct buffer *out, const struct sample_event *sample,
			      enum language language)
{
	uint32_t user_frame = 0, count = 0;

	for (uint32_t i = sample->kernel_depth; i < sample->depth; i++) {
		const struct stack_frame *frame = &sample->frames[i];

		user_frame += frame->kind != STACK_SCRIPT;
		if (frame->kind != STACK_SCRIPT || frame->function->info.language != language)
			continue;
		if (!count++)
			buffer__printf(out, ",\"%s_stack\":[", languages[language].key);
		buffer__printf(out, "%s{\"user_frame\":%u", count > 1 ? "," : "", user_frame);
		put_string(out, "name", frame->function->info.name);
		if (*frame->function->info.signature)
			put_string(out, "signature", frame->function->info.signature);
		put_string(out, "file", frame->function->info.file);
		put_number(out, "line", frame->line);
		buffer__puts(out, "}");
	}
	if (count)
		buffer__puts(out, "]");
}

static void put_sample(struct buffer *out, const struct event *event, const char *event_name)
{
	const struct sample_event *sample = &event->sample;
	const struct mapping *mapping = line__mapping(sample);

	if (event_name)
		put_string(out, "event", event_name);
	put_number(out, "cpu", event->cpu);
	put_string(out, "comm", sample->comm);
	put_address(out, "ip", sample->ip);
	put_bool(out, "kernel", sample->in_kernel);
	put_number(out, "period", sample->period);
	if (sample->throttled)
		put_bool(out, "throttled", true);
	put_image(out, mapping ? mapping->image : NULL);
	if (mapping && mapping->image->info.kind != IMAGE_UNCERTAIN)
		put_address(out, "offset", line__offset(mapping, sample->ip));
	if (sample->cgroup)
		put_address(out, "cgroup", sample->cgroup);
	put_frames(out, "kernel_stack", sample, 0, sample->kernel_depth);
	put_frames(out, "user_stack", sample, sample->kernel_depth, sample->depth);
	for (int language = 0; language < LANGUAGES; language++)
		put_script_frames(out, sample, language);
	if (sample__state(sample))
		put_bool(out, sample_kinds[sample->kind].state, true);
	if (chain_end__is_truncated(sample->chain_end))
		put_string(out, "truncated", chain_end__key(sample->chain_end));
}

static void put_ksymbol(struct buffer *out, const struct ksymbol_event *symbol)
{
	put_address(out, "start", symbol->address);
	put_address(out, "end", symbol->address + symbol->size);
	put_string(out, "name", symbol->name);
	put_bool(out, "removed", symbol->removed);
}

void line__json(struct buffer *out, const struct event *event, const char *event_name)
{
	buffer__printf(out,
		       "{\"type\":\"%s\",\"time\":%" PRIu64 ",\"pid\":%" PRId32 ",\"tid\":%" PRId32,
		       line__type(event), event->time, (int32_t)event->pid, (int32_t)event->tid);
	switch (event->type) {
	case EVENT_FORK:
		put_number(out, "ppid", event->task.ppid);
		put_number(out, "ptid", event->task.ptid);
		put_bool(out, "inherits_maps", event->pid != event->tid || !event->task.no_maps);
		break;
	case EVENT_COMM:
		put_string(out, "comm", event->comm.name);
		break;
	case EVENT_ARGS:
		put_string(out, "args", event->args);
		break;
	case EVENT_MAP:
		put_range(out, &event->map);
		break;
	case EVENT_UNMAP:
		put_range(out, &event->unmap.now);
		break;
	case EVENT_SAMPLE:
		put_sample(out, event, event_name);
		break;
	case EVENT_LOST:
		put_number(out, "count", event->lost.count);
		put_string(out, "what", event->lost.samples ? "samples" : "events");
		break;
	case EVENT_KSYMBOL:
		put_ksymbol(out, &event->ksymbol);
		break;
	case EVENT_CGROUP:
		put_address(out, "cgroup", event->cgroup.id);
		put_string(out, "path", event->cgroup.path);
		break;
	case EVENT_EXIT:
	case EVENT_BINARY:
		break;
	}
	buffer__puts(out, "}\n");
}
