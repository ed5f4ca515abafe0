/*
 * Loads the sampling programs again, with the hooks of the runtimes that a run has met, so that no
 * run pays for the others.
 */
#pragma once

#include <pthread.h>

#include "capture/drain.h"
#include "capture/sampler.h"

/* Set the first four, and zero the rest. */
struct runtime_programs {
	struct programs *programs;
	struct drain *drain; /* is woken when a load has ended */
	struct sampler *sampler;
	const struct notifier *notifier;

	uint32_t wanted, loading, loaded; /* a bit for each enum language */
	pthread_t thread;
	bool running, done;
	int status;
};

/* Adds these languages, or warns that it cannot. If it may not @wait, another thread loads them. */
void runtime_programs__want(struct runtime_programs *hooks, uint32_t added, bool wait);
/* Puts a load that has ended to use. */
void runtime_programs__poll(struct runtime_programs *hooks);
/* Waits for a load, and starts no other. */
void runtime_programs__stop(struct runtime_programs *hooks);
