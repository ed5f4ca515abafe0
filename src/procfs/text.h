/* Parsers for the text of /proc. They do no I/O, and take any bytes. */
#pragma once

#include "event/event.h"

/* What the seed needs of /proc/PID/stat. */
struct task_stat {
	char comm[COMM_SIZE]; /* as the kernel holds it, without what /proc adds for a kworker */
	uint32_t ppid;
	uint32_t threads;
	bool kernel_thread;
	bool exiting; /* or a zombie: the exit hook may have run already */
	bool never_execed;
	bool leader;
	uint64_t start_ticks;
	uint64_t start_code, start_stack; /* 0 in mid-exec; 1 and 0 without privilege */
};

/* A mapping as the kernel words it, in a line of /proc/PID/maps or in answer to a query. */
struct raw_mapping {
	struct mapping map; /* without an image */
	uint32_t major, minor;
	uint64_t inode;
	const char *name; /* not terminated */
	size_t name_size;
	bool escaped; /* a newline reads \012, and so do those four characters */
};

struct raw_mount {
	uint32_t major, minor;
	bool hugetlbfs;
};

bool procfs__parse_stat(const char *text, size_t size, struct task_stat *stat);

/* Each takes one line without its newline. */
bool procfs__parse_mapping(const char *line, size_t size, struct raw_mapping *raw);
bool procfs__parse_mount(const char *line, size_t size, struct raw_mount *mount);

/* The first number after @key, such as "\nTgid:", in /proc/PID/status. Returns how many follow. */
size_t procfs__parse_status(const char *text, size_t size, const char *key, uint32_t *first);
