/* Reads a recording and a workload's notes into one list of steps. */
#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "oracle/replay.h"

#define PIPE_HEADER_SIZE 16
#define RECORD_HEADER_ATTR 64
#define MISC_MMAP_BUILD_ID (1 << 14)

void die(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	fputc('\n', stderr);
	exit(2);
}

void *checked(void *memory)
{
	if (!memory)
		die("out of memory");
	return memory;
}

/* Zeros follow the contents, so that a field of a record that was cut short can still be read. */
static char *slurp(const char *path, size_t *size)
{
	FILE *file = fopen(path, "rb");
	char *bytes;

	if (!file || fseek(file, 0, SEEK_END))
		die("%s: %m", path);
	*size = (size_t)ftell(file);
	bytes = checked(calloc(1, *size + 128));
	rewind(file);
	if (fread(bytes, 1, *size, file) != *size)
		die("%s: %m", path);
	fclose(file);
	return bytes;
}

static void add(struct steps *steps, struct step step)
{
	if (steps->count == steps->room) {
		steps->room = steps->room * 2 + 1024;
		steps->items = checked(realloc(steps->items, steps->room * sizeof(step)));
	}
	step.order = steps->count;
	steps->items[steps->count++] = step;
}

static uint64_t field(const char *bytes, size_t at, size_t size)
{
	uint64_t value = 0;

	memcpy(&value, bytes + at, size);
	return value;
}

/* How far from a record's end its time is. */
static size_t time_from_end(const char *attr)
{
	uint64_t type = field(attr, offsetof(struct perf_event_attr, sample_type), 8);
	uint64_t later =
		PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;

	if (!(type & PERF_SAMPLE_TIME))
		die("the recording has no times");
	return 8 * (1 + (size_t)__builtin_popcountll(type & later));
}

static struct area read_mmap2(const char *record, uint64_t time)
{
	struct area area = {
		.start = field(record, 16, 8),
		.end = field(record, 16, 8) + field(record, 24, 8),
		.offset = field(record, 32, 8),
		.time = time,
		.prot = (uint32_t)field(record, 64, 4),
		.shared = field(record, 68, 4) & MAP_SHARED,
		.name = record + 72,
	};

	if (!(field(record, 4, 2) & MISC_MMAP_BUILD_ID)) {
		area.device = field(record, 40, 4) << 32 | field(record, 44, 4);
		area.inode = field(record, 48, 8);
	}
	return area;
}

static void read_record(struct steps *steps, char *record, uint64_t time)
{
	uint64_t type = field(record, 0, 4), misc = field(record, 4, 2);
	struct step step = {.time = time, .pid = field(record, 8, 4), .tid = field(record, 12, 4)};

	switch (type) {
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		step.kind = type == PERF_RECORD_FORK ? STEP_FORK : STEP_EXIT;
		step.ppid = field(record, 12, 4);
		step.tid = field(record, 16, 4);
		step.ptid = field(record, 20, 4);
		step.fresh = misc & PERF_RECORD_MISC_FORK_EXEC;
		break;
	case PERF_RECORD_COMM:
		step.kind = STEP_COMM;
		step.text = record + 16;
		step.fresh = misc & PERF_RECORD_MISC_COMM_EXEC;
		break;
	case PERF_RECORD_MMAP2:
		step.kind = STEP_MAP;
		step.area = read_mmap2(record, time);
		break;
	case PERF_RECORD_LOST:
		step = (struct step){.kind = STEP_LOST, .time = time};
		break;
	default:
		return;
	}
	add(steps, step);
}

void steps__read_recording(struct steps *steps, const char *path)
{
	size_t end, at = PIPE_HEADER_SIZE, time_at = 0;
	char *bytes = slurp(path, &end);

	if (memcmp(bytes, "PERFILE2", 8) != 0)
		die("%s is no perf.data", path);
	if (field(bytes, 8, 8) != PIPE_HEADER_SIZE) {
		at = field(bytes, 40, 8);
		if (field(bytes, 24, 8) > end || at + field(bytes, 48, 8) > end)
			die("%s is shorter than its header says", path);
		time_at = time_from_end(bytes + field(bytes, 24, 8));
		end = at + field(bytes, 48, 8);
	}
	while (at < end) {
		size_t size = field(bytes, at + 6, 2);

		if (size < 8 || size > end - at)
			die("%s: a broken record at byte %zu", path, at);
		if (field(bytes, at, 4) == RECORD_HEADER_ATTR)
			time_at = time_from_end(bytes + at + 8);
		else if (size > time_at)
			read_record(steps, bytes + at, field(bytes, at + size - time_at, 8));
		at += size;
	}
}

static char *from_hex(char *text)
{
	char *to = text;

	for (const char *from = text; from[0] && from[1]; from += 2)
		*to++ = (char)strtoul((char[]){from[0], from[1], '\0'}, NULL, 16);
	*to = '\0';
	return text;
}

void steps__read_truth(struct steps *steps, const char *path)
{
	size_t size;
	char *rest = slurp(path, &size), *end = rest + size;

	while (rest && rest < end) {
		char *line = strsep(&rest, "\n"), *kind = strsep(&line, " ");
		struct step step = {0};

		if (!line || !rest)
			die("%s: a broken note", path);
		step.pid = (uint32_t)strtoul(line, &line, 10);
		step.time = strtoull(line, &line, 10);
		if (!strcmp(kind, "maps")) {
			size = strtoull(line, NULL, 10);
			if (!size || size > (size_t)(end - rest))
				die("%s: the maps of %u are cut short", path, step.pid);
			step.kind = STEP_MAPS;
			step.text = rest;
			rest += size;
			rest[-1] = '\0';
		} else if (!strcmp(kind, "thread")) {
			step.kind = STEP_THREAD;
			step.tid = (uint32_t)strtoul(line, &line, 10);
			step.text = from_hex(line + 1);
		} else {
			step.kind = STEP_CALL;
			step.area.start = strtoull(line, &line, 16);
			step.area.end = strtoull(line, &step.text, 16);
		}
		add(steps, step);
	}
}

bool area__parse(struct area *area, char **text)
{
	char *at = strsep(text, "\n");

	if (!at)
		return false;
	*area = (struct area){.start = strtoull(at, &at, 16)};
	area->end = strtoull(at + 1, &at, 16);
	area->prot = (at[1] == 'r' ? PROT_READ : 0) | (at[2] == 'w' ? PROT_WRITE : 0) |
		     (at[3] == 'x' ? PROT_EXEC : 0);
	area->shared = at[4] == 's';
	area->offset = strtoull(at + 5, &at, 16);
	area->device = strtoull(at, &at, 16) << 32;
	area->device |= strtoull(at + 1, &at, 16);
	area->inode = strtoull(at, &at, 10);
	area->name = at + strspn(at, " ");
	return true;
}
