/*
 * The event that every source makes and every sink takes. Its pointers are borrowed for the length
 * of the call that passes it. Ids are those of the tracer's PID namespace.
 */
#pragma once

#include "event/heap/heap_facts.h"
#include "event/mapping.h"
#include "event/raw_sample.h"
#include "event/sample_kind.h"
#include "event/stack_frame.h"

#define COMM_SIZE 16
#define KERNEL_PID UINT32_MAX
#define SEED_TIME 0
/* perf gives samples that it has added up made-up times from this on. */
#define MADE_UP_TIME (UINT64_MAX << 32)

struct generation;
struct maps;

enum event_type {
	EVENT_FORK, /* a process if pid == tid, else a thread; it takes its parent's name */
	EVENT_COMM, /* a thread's name; with ->exec, a new generation of maps, empty at first */
	EVENT_EXIT, /* the recorder holds back a leader's until its process has gone */
	EVENT_MAP, /* replaces whatever the range held; KERNEL_PID for the kernel and modules */
	EVENT_UNMAP,
	EVENT_SAMPLE,
	EVENT_LOST,
	EVENT_KSYMBOL, /* kernel code outside any map, such as a BPF program */
	EVENT_CGROUP, /* names a cgroup id, before any sample that has it */
	EVENT_ARGS, /* the command line of a process's current program; its children inherit it */
	/* A sample hit this image: for the build-id table, and later with its digest. */
	EVENT_BINARY,
	EVENT_ORIGIN, /* of a process, before its first sample with a script's frame in a file */
	EVENT_SPAN, /* last in a file: the time that it covers; ->tid has the number of its run */
};

struct task_event {
	uint32_t ppid, ptid; /* for a new thread, ppid == pid */
	bool no_maps; /* a new process starts empty, not with its parent's maps (FORK_EXEC) */
	struct generation *parent; /* of a new process, if that is known */
};

struct comm_event {
	const char *name;
	bool exec;
};

/*
 * Unless ->by_exec, the range lay within one old mapping. If ->now.image is set, the memory is
 * still there as ->now describes it, but is no longer executable, and so has left a recording of
 * code alone.
 */
struct unmap_event {
	struct mapping now;
	bool by_exec; /* the exec that follows implies it; only perf needs to be told */
};

struct sample_event {
	uint64_t ip;
	uint64_t period; /* how much it stands for, in the unit of its kind */
	uint64_t cgroup; /* 0 unless recorded */
	uint32_t attr; /* which of the recording's events took it */
	enum sample_kind_id kind;
	bool in_kernel;
	bool kernel_thread; /* known only in a live run, and for perf's events */
	bool throttled; /* after it, the kernel stopped the event until the next tick */
	enum chain_end chain_end;

	/* Its kind says which of these it has, and what they are. The rest are zero. */
	uint16_t flags, detail_size;
	uint64_t peer; /* what joins it with other samples, such as a block's address */
	uint64_t size; /* of the one thing that was sampled, which may stand for more */
	const void *detail; /* bytes for the kind's own code, not aligned */

	/*
	 * Innermost first, so the kernel's come first. ->ip is the first address, if there is any.
	 * The functions last as the event does.
	 */
	uint32_t depth, kernel_depth;
	const struct stack_frame *frames;
	const struct raw_sample *raw; /* NULL unless the user's frames are still to be unwound */

	/* What held at the sample's time, so that no consumer needs a model. */
	const struct maps *maps; /* the process's */
	const struct maps *kernel_maps; /* may be left out if no frame is the kernel's */
	const char *comm, *process_comm; /* NULL or "" if it is not known */
	const char *process_args; /* NULL unless recorded */
	const char *cgroup_path; /* NULL if it is not known */
};

struct lost_event {
	uint64_t count;
	bool samples; /* samples were lost, rather than changes to tasks and maps */
	bool skipped; /* the kernel never took those samples, so more room would not help */
};

struct ksymbol_event {
	uint64_t address;
	uint32_t size;
	uint16_t type; /* PERF_RECORD_KSYMBOL_TYPE_* */
	bool removed;
	const char *name;
};

struct cgroup_event {
	uint64_t id;
	const char *path;
};

#define UNKNOWN_USER UINT32_MAX

struct program_origin {
	int64_t started; /* it loaded nothing before this, in nanoseconds since 1970; or 0 */
	uint32_t user; /* or UNKNOWN_USER */
};

/* From ->from up to ->to. */
struct stretch {
	uint64_t from, to;
};

struct event {
	enum event_type type;
	uint32_t cpu;
	uint32_t pid, tid;
	uint64_t time; /* CLOCK_MONOTONIC, or SEED_TIME for what was there at the start */
	union {
		struct task_event task; /* FORK, EXIT */
		struct comm_event comm;
		struct mapping map;
		struct unmap_event unmap;
		struct sample_event sample;
		struct lost_event lost;
		struct ksymbol_event ksymbol;
		struct cgroup_event cgroup;
		const char *args; /* see event/command_line.h */
		struct image *binary; /* pid is KERNEL_PID for the kernel's and modules' */
		struct program_origin origin;
		struct stretch span;
	};
	struct generation *generation; /* of the process, for a SAMPLE, FORK or MAP; may be NULL */
};

/*
 * The time that a sample covers, which is empty unless its kind lasts. Then its peer is when the
 * thing began and its size how long that had lasted, of which the period is the latest part.
 * Without a size, it is the period before the sample.
 */
static inline struct stretch sample__stretch(const struct event *event)
{
	const struct sample_event *sample = &event->sample;
	uint64_t to = sample->size ? sample->peer + sample->size : event->time;
	uint64_t most = sample->size && sample->size < to ? sample->size : to;

	if (!sample_kinds[sample->kind].lasts || to >= MADE_UP_TIME)
		return (struct stretch){event->time, event->time};
	return (struct stretch){to - (sample->period < most ? sample->period : most), to};
}

/* From when a recording that has this sample tells of time. */
static inline uint64_t sample__first_time(const struct event *event)
{
	return event->sample.size ? sample__stretch(event).from : event->time;
}

/* Whether it is a block's last sample, which only repeats the stack that allocated it. */
static inline bool sample__repeats(const struct sample_event *sample)
{
	return sample_kinds[sample->kind].is_level || sample->kind == KIND_HEAP_FREED;
}

/* Whether the next file or interval has a sample of the same thing, which replaces this one. */
static inline bool sample__is_continued(const struct sample_event *sample)
{
	return sample_kinds[sample->kind].is_level && (sample->flags & HEAP_CONTINUED);
}

/* The frame in which a sample's stack ends to show its state, or NULL. */
static inline const char *sample__state(const struct sample_event *sample)
{
	return sample->flags & sample_kinds[sample->kind].state_flag
		       ? sample_kinds[sample->kind].state_frame
		       : NULL;
}

/* Takes one event. Returns 0 or a negative errno, which stops the source. */
typedef int (*event_fn)(void *context, const struct event *event);
