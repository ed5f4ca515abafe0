/* The recordings that some files, globs and folders stand for. None of them is kept open. */
#pragma once

#include <sys/stat.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/table.h"
#include "formats/perfdata/read/peek.h"

struct listed_inode {
	dev_t device;
	ino_t number;
};

struct listed_recording {
	char *path;
	struct listed_inode inode;
	struct perfdata_outline outline;
	bool once; /* standard input or a pipe, which cannot be opened again */
	int copy; /* a descriptor for reading such a one again, or -1 */
	bool unreadable;
};

/* Zero is empty. */
struct input_set {
	ARRAY(struct listed_recording) recordings;
	struct table inodes;
	struct buffer name; /* what messages and titles call them all */
};

/*
 * Lists each recording once, and at least one. @notifier hears of the files that are left out.
 * Returns 0 or a negative errno. Release the set either way.
 */
int input_set__list(struct input_set *set, const char *const *arguments, size_t count,
		    const struct notifier *notifier, struct error *err);
bool input_set__has(const struct input_set *set, const char *path);
void input_set__release(struct input_set *set);

/* Whether its path names nothing or another file by now, as when a recorder has rotated it. */
bool listed_recording__is_gone(const struct listed_recording *recording);

/* Whether it names something that exists, or is a glob. */
bool input_set__may_name(const char *argument);
