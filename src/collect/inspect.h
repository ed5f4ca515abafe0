/* The job that finds out what a mapped file is. */
#pragma once

#include "binary/file_job.h"

enum finding {
	FOUND_NOTHING, /* it is out of reach; another process may yet lead to it */
	FOUND_REWRITTEN, /* what was mapped is no longer anywhere */
	FOUND_ELF,
	FOUND_OTHER,
};

struct inspection {
	struct file_job file;

	enum finding finding;
	struct build_id build_id;
	struct image_code code;
	bool here; /* it has no id, and its name leads to it in our own root */
	struct stat status; /* of the file that was read */
	uint64_t view; /* if not 0, a scan's numbers stand for this file in that view alone */
	bool unreadable; /* a candidate could be found, but not opened */
	unsigned int denied; /* of enum denied_access, with FOUND_NOTHING */
};

/* The ->work() of such a job. */
void inspection__run(void *context);
