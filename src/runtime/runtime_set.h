/* The runtimes of a live run: which process holds which, and the functions that they have named. */
#pragma once

#include "event/scan.h"
#include "model/model.h"
#include "runtime/runtime.h"

/* The way to the hooks. */
struct runtime_hooks {
	/* Makes samples carry the blobs of these languages, too. */
	void (*load)(void *context, uint32_t languages);
	/* NULL removes the entry. */
	void (*set_entry)(void *context, struct runtime_key key, const struct runtime_entry *entry);
	void *context;
};

struct runtime_set_config {
	uint32_t languages; /* a bit for each that is wanted */
	struct binary_store *store;
	const struct model
		*model; /* it has taken an event before the set does, and is freed first */
	const struct notifier *notifier;
	char *const *command; /* that is about to run, or NULL */
	struct runtime_hooks hooks;
};

/* NULL without memory. */
struct runtime_set *runtime_set__new(const struct runtime_set_config *config);
/* After this, the hooks are not called again. */
void runtime_set__stop(struct runtime_set *set);
void runtime_set__free(struct runtime_set *set);

/*
 * Whether the seed must be written before sampling starts, because it has a runtime that can give
 * frames only from the time of its attach. @set may be NULL.
 */
bool runtime_set__must_attach_first(const struct runtime_set *set, const struct scan *scan);

/* The runtimes of one generation of a process. The model holds one reference. */
struct process_runtimes {
	struct generation_state state;
	unsigned int refs;
	uint64_t examine_from; /* the time of the next sample that is to look at its mappings */
	uint32_t attached; /* a bit for each of the next that is not NULL */
	struct runtime_process *by_language[LANGUAGES];
};

/*
 * Takes every event. For a sample whose process has runtimes, sets *@found to those, which last
 * until the next event unless you add a reference. 0 or -ENOMEM.
 */
int runtime_set__observe(struct runtime_set *set, const struct event *event,
			 struct process_runtimes **found);
void runtime_set__end_batch(struct runtime_set *set);

/* @all may be NULL. */
void process_runtimes__put(struct process_runtimes *all);

/* The one that is to serve @event, a sample; or NULL, and then the user is told if it refuses. */
struct runtime_process *process_runtimes__find(const struct process_runtimes *all,
					       enum language language, const struct event *event);
