/* The stages of a live run, from the capture's changes to the sinks. */
#pragma once

#include "capture/capture.h"
#include "runtime/runtime_set.h"
#include "session/identify.h"
#include "session/intervals.h"
#include "session/sampled_binaries.h"

struct pipeline_config {
	const struct recording_info *info;
	struct collector_config collector;
	struct capture *capture;
	char *const *command; /* that is about to run, or NULL */
	bool no_samples; /* the run ends with its seed */
	struct sink *file, *sink; /* each may be NULL */
	struct intervals *intervals; /* in place of ->sink, or NULL */
	const struct notifier *notifier;
	uint64_t *chain_ends; /* counts the chains by enum chain_end */
};

/* Zero is unconnected. The stages are in the order in which events pass them. */
struct pipeline {
	struct collector *collector;
	struct identify identify;
	struct tracker tracker;
	struct sink *unwind; /* may be NULL */
	struct runtime_set *runtimes; /* likewise */
	/* Here come those of the capture's sources of samples. */
	struct sampled_binaries sampled;
	struct tee tee;
	struct sink *interval_sink; /* may be NULL */
};

int pipeline__connect(struct pipeline *stages, const struct pipeline_config *config,
		      struct error *err);

/* Call it before the capture is freed: after a failure, threads may still be reading a batch. */
void pipeline__stop(struct pipeline *stages);
void pipeline__release(struct pipeline *stages);
