/*
 * Where the samples of a kind come from, if no perf event takes them: its BPF programs, whatever
 * runs beside those, and the stage that joins its messages. A source embeds a struct sample_source.
 */
#pragma once

#include "capture/batch.h"
#include "capture/programs.h"

struct sample_source;
struct synthtrace_bpf;

/* All but ->attach and ->free may be NULL. Times are on the programs' clock. */
struct sample_source_ops {
	enum sample_kind_id kind; /* the source runs if the recording has this kind */
	const char *prefix; /* of the names of its programs and maps, which are loaded only then */
	const char *needs_btf; /* its option, if the kernel must have BTF of its own for it */

	/* Before loading: sets the sizes of its maps, and the globals of its programs. */
	void (*configure)(struct synthtrace_bpf *skel, const struct recording_info *info);
	/* Makes the source and attaches its hooks. It is freed also if this fails, unless NULL. */
	int (*attach)(struct programs *programs, const struct capture_config *config,
		      struct sample_source **made);
	/* Returns a sink that follows the unwinder and writes to @next. It lasts as the source
	 * does. */
	struct sink *(*stage)(struct sample_source *source, struct sink *next);
	/* The seed has been read, and sampling begins. */
	int (*start)(struct sample_source *source);
	/* In the drain thread: adds messages that passed no ring, and may lower the horizon. */
	void (*take)(struct sample_source *source, struct batch *batch);
	/* All messages up to @time have passed the stages. */
	void (*delivered)(struct sample_source *source, uint64_t time);
	/*
	 * For a kind that lasts: soon after @time, it reports all that goes on, and ->take ends a
	 * batch there and marks it as a cut. This replaces any earlier plan.
	 */
	void (*plan_cut)(struct sample_source *source, uint64_t time);
	/*
	 * For a kind that is a level: a file or an interval ends, so its stage writes a sample of
	 * all that lasts. They go to an interval's @sink, or for NULL to the stage's next.
	 */
	int (*write_lasting)(struct sample_source *source, struct sink *sink, struct error *err);
	/* Sends its last messages. It may be called again. */
	void (*stop)(struct sample_source *source);
	void (*free)(struct sample_source *source);
};

struct sample_source {
	const struct sample_source_ops *ops;
	struct sample_source *next;
};

/* Ends with NULL. */
extern const struct sample_source_ops *const sample_sources[];

#define DECLARE_SOURCE(name) extern const struct sample_source_ops name##_source_ops;
FOR_EACH_SOURCE(DECLARE_SOURCE)

/* Calls an operation of each source in @list that has it. */
#define sample_sources__call(list, operation, ...)                             \
	for (struct sample_source *each_ = (list); each_; each_ = each_->next) \
		if (each_->ops->operation)                                     \
	each_->ops->operation(each_, ##__VA_ARGS__)
