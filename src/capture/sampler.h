/* The perf events that drive the sampling program: one for each CPU that is online. */
#pragma once

#include "base/error.h"
#include "event/sink.h"

struct sampler;

/* The kernel's limit, which it lowers by itself when samples take long. */
uint32_t sampler__max_frequency(void);

/* Opens the events, disabled. NULL on failure. */
struct sampler *sampler__new(const struct recording_info *info, int program_fd, struct error *err);
void sampler__start(struct sampler *sampler);

/* Call it often. Twice a second, it takes in CPUs that have come online, or have come back. */
void sampler__follow_cpus(struct sampler *sampler);

void sampler__free(struct sampler *sampler);
