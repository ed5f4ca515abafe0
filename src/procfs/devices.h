/* What kind of file system is behind a device number. Each device is looked up once. */
#pragma once

#include "base/table.h"
#include "procfs/text.h"

struct device {
	bool mounted; /* false for the kernel's own mounts, whose files have no path */
	bool hugetlbfs;
};

/* Zero is empty. For one thread at a time. */
struct devices {
	struct table known;
	bool probed; /* the kernel's own hugetlbfs mounts are in the table */
};

/* The device of a file that thread @tid maps. 0 or a negative errno, as in procfs/task.h. */
int devices__find(struct devices *devices, int proc_fd, uint32_t tid, const struct raw_mapping *raw,
		  struct device *device);
void devices__release(struct devices *devices);

#define MAP_FILES_PATH_SIZE 64

/* The link to the mapping's file, below /proc. Only following it takes privilege. */
void raw_mapping__link(const struct raw_mapping *raw, uint32_t tid,
		       char path[static MAP_FILES_PATH_SIZE]);
