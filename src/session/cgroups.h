/* The unified cgroup hierarchy: finding the cgroup to trace, its processes, and cgroups' names. */
#pragma once

#include "base/ids.h"
#include "track/tracker.h"

/* @name is a directory of the hierarchy, or a path within it. Returns its descriptor. */
int cgroups__open(const char *name, uint64_t *id, struct error *err);

/* @name may also be a systemd unit's. Fills the empty @path with what cgroups__open() takes. */
int cgroups__find(const char *name, struct buffer *path, uint64_t *id, struct error *err);

/* Appends the processes in the cgroup and below it; one may appear more than once. */
int cgroups__list_processes(int fd, id_list *pids);

/* Names by id. Zero is empty. */
struct cgroup_names {
	struct table names;
	size_t listed; /* how many there were after the last look at the hierarchy */
};

/* Reads the whole hierarchy, and forgets the cgroups that have gone. */
int cgroup_names__refresh(struct cgroup_names *names);
int cgroup_names__add(struct cgroup_names *names, const struct cgroup_event *cgroup);

/* Sets the sample's path, and emits it unless that was done since ..._forget_announced(). */
int cgroup_names__announce(struct cgroup_names *names, struct sample_event *sample,
			   struct tracker *tracker);
void cgroup_names__forget_announced(struct cgroup_names *names);

void cgroup_names__release(struct cgroup_names *names);
