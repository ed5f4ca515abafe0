/* What the hooks tell, decoded and in order of time. Pointers last as long as the call. */
#pragma once

#include "event/event.h"

enum change_type {
	CHANGE_FORK,
	CHANGE_EXEC,
	CHANGE_RENAME,
	CHANGE_EXIT,
	CHANGE_RANGE,
	CHANGE_SAMPLE,
	CHANGE_CGROUP,
	CHANGE_JOIN, /* a thread of a process that is traced from now on; the leader is first */
	CHANGE_LOST,
	CHANGE_RESCAN, /* changes to this process, or with ->rescan.all to any, were lost */
	CHANGE_BATCH_END, /* all up to ->time is delivered; samples' frames and stacks now go */
};

struct task_change {
	uint32_t ppid, ptid;
	uint64_t start_ticks, start_code, start_stack; /* as in struct scanned_process */
	char comm[COMM_SIZE];
	const char *arguments; /* EXEC, with --args: the start of the argument area */
	size_t arguments_size;
	bool shares_space; /* FORK: a thread, or a process made by vfork or CLONE_VM */
	bool inherits_maps; /* FORK: no snapshot follows, since the copy equals the parent */
	bool last; /* EXIT: no thread is left */
};

/*
 * From ->start to ->end the space now holds exactly ->maps. In a recording of code alone, other
 * mappings may be left out.
 */
struct range_change {
	uint64_t start, end;
	const struct mapping *maps;
	size_t count;
	uint32_t owner; /* another process that shares the space, or 0 */
	uint64_t unlocked_at; /* when it was read, if without the lock; else 0 */
	bool maybe_shared;
	bool unread; /* the range changed, and what it holds is not known */
};

struct change {
	enum change_type type;
	uint32_t cpu;
	uint32_t pid, tid;
	uint64_t time;
	union {
		struct task_change task;
		struct range_change range;
		struct {
			struct sample_event event;
			bool untracked; /* its task is exiting, or is none of the targets */
		} sample;
		struct cgroup_event cgroup;
		struct lost_event lost;
		struct {
			uint64_t until;
			bool all;
		} rescan;
		bool is_cut; /* BATCH_END: see capture__plan_cut() */
	};
};

/* Returns 0 or a negative errno, which stops the delivery. */
typedef int (*change_fn)(void *context, const struct change *change);
