/*
 * The oracle's checker. It shares no code with the tracer, and keeps an address space in the
 * plainest way there is: for each page, the record that last covered it.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CHUNK_PAGES 512

/* An MMAP2 record, or a line of /proc/PID/maps. */
struct area {
	uint64_t start, end, offset;
	uint64_t time;
	uint64_t device, inode; /* both 0 if there are none, or a build-id stands in their place */
	uint32_t prot;
	bool shared;
	const char *name;
};

struct chunk {
	uint64_t first; /* page number */
	const struct area *pages[CHUNK_PAGES];
};

struct space {
	struct chunk *chunks;
	size_t count;
};

enum step_kind {
	STEP_FORK,
	STEP_COMM,
	STEP_EXIT,
	STEP_MAP,
	STEP_LOST,
	/* The workload's notes. */
	STEP_MAPS,
	STEP_THREAD,
	STEP_CALL,
};

struct step {
	enum step_kind kind;
	uint64_t time;
	size_t order; /* among steps of the same time */
	uint32_t pid, tid, ppid, ptid;
	bool fresh; /* a FORK that inherits no maps, or the COMM of an exec */
	char *text; /* a name, the maps, or a call */
	struct area area;
};

struct steps {
	struct step *items;
	size_t count, room;
};

_Noreturn void die(const char *format, ...) __attribute__((format(printf, 1, 2)));
void *checked(void *memory);

/* Each appends to @steps, whose texts point into memory that is never freed. */
void steps__read_recording(struct steps *steps, const char *path);
void steps__read_truth(struct steps *steps, const char *path);

/* Takes the first line from the text of a STEP_MAPS. False at its end. */
bool area__parse(struct area *area, char **text);
