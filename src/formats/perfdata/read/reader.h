/*
 * Reads perf.data, ours or perf's, in two steps. Opening a recording builds its whole history and
 * only counts the samples. After that nothing changes, and any number of threads may read chunks of
 * samples, in any order. Memory follows the history, not the samples.
 *
 * The pipe form can be a stream instead. Opening it reads only its header. It is one chunk, which
 * can be read once, and which emits the other events too, in order of time. Its memory is flat.
 */
#pragma once

#include <linux/perf_event.h>

#include "base/buffer.h"
#include "base/error.h"
#include "model/model.h"

struct reader;

/* Zero will do. Every callback is made by the thread that opens the recording. */
struct reader_options {
	unsigned int threads; /* that may share the first pass */
	/* Sees every event but the samples, by time. Its images last as the reader does. */
	event_fn observe;
	/* Of the present stage. While a pipe is read, @total is 0 and @done counts bytes. */
	void (*progress)(void *context, uint64_t done, uint64_t total);
	/*
	 * Reads an archive, of which @start has been read. Returns the descriptor of the recording
	 * in it, which stays the callback's, or a negative errno. May be NULL.
	 */
	int (*unpack)(void *context, int fd, const struct buffer *start, const char *name,
		      struct error *err);
	void *context;
	const struct notifier *notifier; /* is told if the recording is cut short */
	bool streams; /* the pipe form becomes a stream, in a pipe or on standard input */
};

/* One of the events that were recorded. A sample's ->attr is an index of these. */
struct reader_attr {
	struct perf_event_attr attr; /* fields that the file lacks are 0 */
	char *name; /* any bytes; never NULL once the reader is open */
	uint32_t index;
	enum sample_kind_id kind; /* as final as the name is */
	size_t fixed_words; /* at the start of each sample, up to its period */
	size_t size, id_count;
	uint64_t words[]; /* the attr as the file has it, ->size bytes, and then the ids */
};

struct reader_summary {
	const char *name; /* what messages call the recording */
	const char *arch; /* as uname -m; this and the next two are "" if the file does not say */
	const char *os_release;
	const char *hostname;
	struct reader_attr *const *attrs;
	size_t attr_count; /* at least 1 */
	uint64_t samples; /* as many as reader__samples() emits, if none is malformed */
	uint64_t lost_records, lost_samples; /* the sums of LOST and of LOST_SAMPLES */
	int64_t recorded_at; /* by when all was mapped, in nanoseconds since 1970 */
	int64_t wall_offset; /* turns a time into nanoseconds since 1970; 0 if that is not known */
	struct stretch span; /* from its start to its end, if it says so; or zero */
	uint32_t run; /* files that share it have the same samples where they overlap; or 0 */
	bool timed; /* if not, every time is a position in the file, which only gives an order */
	bool data_maps; /* every mapping was recorded, not only code */
	uint64_t sample_type; /* the PERF_SAMPLE_* that some event has */
	bool is_ours; /* synthtrace wrote it, so after a loss, the maps that are uncertain say so */
	bool cut;
	bool streamed; /* then ->samples stays 0, and the rest is final once the chunk is read */
};

/*
 * @path is a file, a directory from `perf record --threads`, or "-" for standard input. NULL if
 * nothing can be read. A recording that is cut or corrupt part way opens with what comes before.
 */
struct reader *reader__open(const char *path, const struct reader_options *options,
			    struct error *err);
/* The same, from where @fd stands. The descriptor stays the caller's. */
struct reader *reader__open_fd(int fd, const char *name, const struct reader_options *options,
			       struct error *err);
void reader__free(struct reader *reader);

const struct reader_summary *reader__summary(const struct reader *reader);
/* A MODEL_HISTORY. Its images have the build-ids of the file's table where they had none. */
const struct model *reader__model(const struct reader *reader);

/* Where a recording's bytes are, as they came. It is neither a stream nor a directory. */
struct reader_file {
	int fd;
	uint64_t offset, size;
	int64_t mtime; /* nanoseconds since 1970 */
};

struct reader_file reader__file(const struct reader *reader);

/* Passes the progress of a pass over the recording to the options' callback. */
void reader__progress(const struct reader *reader, uint64_t done, uint64_t total);

/* Chunks are of about equal size and depend on the file alone. Each has at least one sample. */
size_t reader__chunk_count(const struct reader *reader);

/*
 * Emits the samples of one chunk in the file's order, which is not quite that of time. A sample
 * with no call chain has no frames, and one taken in a guest machine has an ->ip of 0 too.
 * @scratch is the calling thread's, to keep between calls. Returns 0, what @emit returned, or a
 * negative errno described in @err.
 */
int reader__samples(struct reader *reader, size_t chunk, struct buffer *scratch, event_fn emit,
		    void *context, struct error *err);

/*
 * Call it last, once the results are out: -EBADMSG, described in @err, if something corrupt was
 * left out of them. A recording that is only cut short gives 0.
 */
int reader__check(const struct reader *reader, struct error *err);
