/*
 * Where a recording's events go. Each format embeds a struct sink and fills in its operations. A
 * stage is a sink that writes events on to its ->next.
 */
#pragma once

#include "base/error.h"
#include "event/event.h"

enum call_graph {
	CALL_GRAPH_NONE,
	CALL_GRAPH_FP,
	CALL_GRAPH_DWARF,
	CALL_GRAPH_AUTO, /* the recorder unwinds */
};

#define STACK_COPY_DEFAULT (256 << 10) /* with CALL_GRAPH_AUTO */
#define SAMPLED_EVENTS_MAX 16

struct sampled_event {
	char name[32]; /* "cpu-clock", "cycles:u" */
	enum sample_kind_id kind;
	uint32_t type; /* PERF_TYPE_* */
	uint64_t config;
	bool exclude_user, exclude_kernel;
};

/* What a recording samples and holds: all that a sink must know before the first event. */
struct recording_info {
	struct sampled_event
		events[SAMPLED_EVENTS_MAX]; /* a sample's ->attr is an index of these */
	uint32_t event_count; /* at least 1 */
	uint32_t frequency; /* 0: no samples. With ->period, only an estimate to size buffers by */
	uint64_t period; /* -c: the events from one sample to the next; or 0 */
	uint16_t max_stack; /* the most frames in a chain, in the kernel and again in user space */
	enum call_graph call_graph;
	uint32_t stack_size; /* the most bytes of stack that are copied for a sample */
	uint32_t unwind_depth; /* CALL_GRAPH_AUTO: the most user frames */
	uint64_t regs_mask; /* CALL_GRAPH_DWARF */
	bool no_language[LANGUAGES]; /* --no-python and the like */
	bool no_ksymbols; /* --no-bpf-event */
	bool data_maps; /* -d */
	bool cgroups; /* --all-cgroups */
};

/* Adds the event of a kind that has its own, after all of perf's. False if there is no room. */
bool recording_info__add(struct recording_info *info, enum sample_kind_id kind);
/* The index of the first event of @kind, or -1. */
int recording_info__find(const struct recording_info *info, enum sample_kind_id kind);
/* How many of the events are perf's, which take their samples by themselves. They come first. */
uint32_t recording_info__perf_events(const struct recording_info *info);

/* A bit for each enum language whose frames its samples may have. */
static inline uint32_t recording_info__languages(const struct recording_info *info)
{
	uint32_t wanted = 0;

	for (int language = LANGUAGE_OTHER + 1; language < LANGUAGES; language++)
		wanted |= (uint32_t)!info->no_language[language] << language;
	return info->call_graph == CALL_GRAPH_AUTO && info->frequency ? wanted : 0;
}

struct sink;

/*
 * Each returns 0 or a negative errno, described in @err. After an error, only free is called. All
 * but write may be NULL.
 */
struct sink_ops {
	/*
	 * The seed comes first, then the rest in order of time. A sample may be older than events
	 * before it, but never older than those before the last flush but one.
	 */
	int (*write)(struct sink *sink, const struct event *event, struct error *err);
	/* Makes all that was written readable by others. Called several times a second, idle or
	 * not. */
	int (*flush)(struct sink *sink, struct error *err);
	int (*finish)(struct sink *sink, struct error *err);
	/* Does not close the descriptor. */
	void (*free)(struct sink *sink);
	/*
	 * In a live run, a stage that holds events must now write them on. A sample's frames and
	 * stack bytes stay valid until this returns. It comes before every flush and the finish.
	 */
	int (*end_batch)(struct sink *sink, struct error *err);
};

struct sink {
	const struct sink_ops *ops;
	uint64_t bytes; /* written or buffered so far */
	struct sink *next; /* not owned; NULL at the end of the line */
};

static inline int sink__write(struct sink *sink, const struct event *event, struct error *err)
{
	return sink->ops->write(sink, event, err);
}

/* These go to @sink and then to each sink after it, so a stage need not pass them on. */
int sink__end_batch(struct sink *sink, struct error *err);
int sink__flush(struct sink *sink, struct error *err);
int sink__finish(struct sink *sink, struct error *err);

static inline void sink__free(struct sink *sink)
{
	if (sink && sink->ops->free)
		sink->ops->free(sink);
}

struct tee {
	struct sink sink;
	struct sink *branch;
};

/* Returns a sink that feeds both, and owns neither. If one is NULL, that is just the other. */
struct sink *tee__init(struct tee *tee, struct sink *first, struct sink *second);
