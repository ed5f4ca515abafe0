/* What one request carries: a service's stacks of one event in one interval, or a part of them, as
 * pprof. */
#pragma once

#include "profile/profile.h"

/* Pyroscope's defaults. It never takes more bytes at once than its burst of 2 MiB. */
#define UPLOAD_STACKS_MAX 16000
#define UPLOAD_DEPTH_MAX 1000
#define UPLOAD_PLAIN_SIZE_MAX (1U << 20)

struct upload {
	char *service;
	int64_t date; /* in ns since 1970 */
	uint64_t duration, samples;
	bool is_memory;
	void *pprof; /* compressed */
	size_t size;
	struct profile stacks; /* for upload__halve() */
	size_t stacks_size; /* roughly the memory that they take; 0 once they are released */
	unsigned int halvings, refusals; /* for the sender to count */
};

/* Owns @upload from then on. */
typedef void upload_take_fn(void *context, struct upload *upload);

/*
 * Both give uploads within the limits above to @take, and return 0 or -ENOMEM. The outermost root
 * of each stack in @interval is its service. The interval can only be released afterwards.
 */
int uploads__of_interval(struct profile *interval, upload_take_fn *take, void *context);
int upload__halve(const struct upload *upload, upload_take_fn *take, void *context);

void upload__release_stacks(struct upload *upload);
void upload__free(struct upload *upload);
