/* Turns the kernel's words for a mapping into an image, settling what they leave ambiguous. */
#pragma once

#include "base/buffer.h"
#include "procfs/devices.h"

struct known_name;

/* Remembers each answer, so a file costs system calls once. Zero is empty. For one thread. */
struct names {
	struct table known;
	const struct known_name *last;
	struct devices devices;
	struct buffer path;
	struct buffer root; /* of the process at hand, as we see it; empty outside a chroot */
};

/* Comes before each process's mappings: a file is named as the process sees it, from its root. */
int names__enter(struct names *names, int proc_fd, uint32_t tid);

/*
 * Completes @raw->map, a mapping of thread @tid: its image, which @names holds, its offset and
 * MAP_HUGETLB. 0 or a negative errno, as in procfs/task.h.
 */
int names__resolve(struct names *names, int proc_fd, uint32_t tid, struct raw_mapping *raw);
void names__release(struct names *names);
