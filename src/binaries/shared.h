/* What the jobs of one recording share. It outlives a job that hangs past the recording's end. */
#pragma once

#include "binaries/owner.h"
#include "binaries/reach.h"

struct shared {
	struct reach reach;
	struct owner owner;
	char *cache_dir; /* NULL: in the owner's home */
	uint64_t cache_limit;
	atomic_uint_fast64_t progress; /* rises while copies move */
};
