/* The job that reads the digest of one sampled binary, and keeps a copy of it in the cache. */
#pragma once

#include "binary/binary.h"
#include "binary/file_job.h"

enum copy_outcome {
	COPY_GONE, /* no file of that build could be reached */
	COPY_PRIVATE, /* the owner may not read it */
	COPY_TOO_BIG,
	COPY_FAILED, /* the cache cannot be written: see ->error */
	COPY_NEEDLESS, /* the cache has it, or it is not for us to keep */
	COPY_MADE,
};

struct copy {
	struct file_job file; /* with the recorded image */
	/* These two are not for the job's thread. */
	struct binary *binary;
	struct mapping_ref later; /* the last other process that hit it; holds its image */

	struct buffer memory; /* the contents, for a vDSO */
	bool keep; /* else only the digest is wanted */

	/* The binary's. The job adds the digest, and then sets ->examined, before it copies. */
	struct image_code code;
	atomic_bool examined;

	enum copy_outcome outcome;
	int error;
	uint64_t bytes;
	struct buffer cache_dir;
};

/* Ready to be started. NULL without memory. */
struct copy *copy__new(struct binary *binary, struct mapping_ref ref, bool keep);
