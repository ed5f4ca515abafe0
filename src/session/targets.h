/* What a recording is of: -a, -p, -t, -G, -u or a command. Finds and scans them, sees them end. */
#pragma once

#include <sys/types.h>

#include "capture/capture.h"
#include "track/tracker.h"

struct targets_config {
	bool all;
	id_list pids, tids;
	bool descendants; /* of ->pids, that already run */
	const char *cgroup;
	bool by_user;
	uid_t uid;
};

struct target_thread {
	uint32_t pid, tid;
	bool ended;
};

struct targets {
	const struct targets_config *config;
	bool all;
	struct buffer cgroup_path;
	uint64_t cgroup_id; /* at the start */
	uint32_t command; /* its pid, if the command is the target */
	id_list processes; /* traced whole */
	ARRAY(struct target_thread) threads;
	uint64_t start_ticks;

	struct capture *capture;
	struct scan_request request;
};

/* Checks that the targets exist. Without any, the command with pid @command is the target. */
int targets__find(struct targets *targets, const struct targets_config *config, uint32_t command,
		  struct error *err);

/* Starts tracing them, and then reads them. Later scans are like @request, but deliver nothing. */
int targets__seed(struct targets *targets, struct capture *capture,
		  const struct scan_request *request, struct scan *scan, struct error *err);

/* Reads @pids again; with @full_rescan, also every traced process that may have gone unheard. */
int targets__rescan(struct targets *targets, id_list *pids, bool full_rescan, struct scan *scan,
		    struct error *err);

/* Sees each change before the tracker does. */
int targets__follow(struct targets *targets, const struct change *change);

/* Whether all that -p and -t named has ended. */
bool targets__are_gone(const struct targets *targets, const struct tracker *tracker);

void targets__release(struct targets *targets);
