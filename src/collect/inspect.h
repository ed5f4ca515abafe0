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
	bool asks_cache;

	atomic_bool examined; /* all but the last two are set */
	enum finding finding;
	struct build_id build_id;
	uint32_t layout;
	struct stat status; /* of the file that was read */
	uint64_t code_start; /* see code_digest__of_start() */
	bool here; /* it has no id, and its name leads to it in our own root */
	uint64_t view; /* if not 0, a scan's numbers stand for this file in that view alone */
	bool on_overlay; /* and a scan gave no times, so an older process may hold other contents */
	bool unreadable; /* a candidate could be found, but not opened */
	unsigned int denied; /* of enum denied_access, with FOUND_NOTHING */

	bool has_cache; /* perf will be able to find a copy */
	uint64_t cached_start; /* the ->code_start of the cache's file with that build ID, or 0 */
};

/* Ready to be started. NULL without memory. */
struct inspection *inspection__new(struct mapping_ref ref, bool asks_cache);
