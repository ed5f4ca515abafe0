#include "session/intervals.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/macros.h"
#include "profile/profile_sink.h"

#define WAITING_MAX 8
/* An interval that nobody takes stops growing here, and its further samples count as lost. */
#define OVERDUE_STACKS_MAX 200000

struct intervals {
	struct sink sink;
	struct intervals_config config;
	struct utsname host;
	struct symbolizer *symbolizer;
	struct sink *feeder; /* adds events to ->profile */
	struct sink last_samples; /* takes those of ->end */
	intervals_end_fn *end;
	void *end_context;

	struct profile profile;
	uint64_t run_began, began, ends; /* 0 until the seed is over */
	uint64_t reached;
	bool overdue;
	bool ends_at_cuts;
	uint64_t discarded;

	int queue[2]; /* a pipe of pointers to profiles, which is never full */
	atomic_uint waiting;
};

static int start_profile(const struct intervals *intervals, struct profile *profile)
{
	*profile = (struct profile){.numbering = profile->numbering + 1};
	if (profile_sink__add_events(profile, intervals->config.info))
		return -ENOMEM;
	buffer__puts(&profile->hosts, intervals->host.nodename);
	buffer__string(&profile->hosts);
	return buffer__status(&profile->hosts);
}

static int hand_over(struct intervals *intervals, uint64_t end)
{
	struct profile *done = malloc(sizeof(*done));
	void *message = done;

	if (!done)
		return -ENOMEM;
	*done = intervals->profile;
	done->date = (int64_t)(clock__read(CLOCK_REALTIME) - clock__now() + intervals->began);
	done->duration = end - intervals->began;
	intervals->began = end;
	intervals->waiting++;
	if (io__write_all(intervals->queue[1], &message, sizeof(message), NULL))
		intervals__free_profile(done);
	return start_profile(intervals, &intervals->profile);
}

uint64_t intervals__next_end(const struct intervals *intervals)
{
	return intervals->ends && intervals->ends - intervals->run_began <
					  intervals->config.duration_ns
		       ? intervals->ends
		       : UINT64_MAX;
}

static int add_last_samples(struct intervals *intervals)
{
	return intervals->end ? intervals->end(intervals->end_context, &intervals->last_samples,
					       &(struct error){0})
			      : 0;
}

int intervals__reach(struct intervals *intervals, uint64_t time, bool is_cut)
{
	int ret = 0;

	intervals->reached = MAX(intervals->reached, time);
	while (!ret && is_cut && time >= intervals__next_end(intervals)) {
		uint64_t end = intervals->ends_at_cuts ? time : intervals->ends;

		intervals->overdue = intervals->waiting >= WAITING_MAX;
		if (!intervals->overdue && end != intervals->began)
			ret = add_last_samples(intervals) ?: hand_over(intervals, end);
		intervals->ends += intervals->config.length_ns;
	}
	return ret;
}

static int add_sample(struct intervals *intervals, struct event sample, struct error *err)
{
	const struct intervals_config *config = &intervals->config;

	if (config->rename && config->rename(config->rename_context, &sample))
		return error__system(err, -ENOMEM, "cannot add up the samples");
	return sink__write(intervals->feeder, &sample, err);
}

static int write_last(struct sink *sink, const struct event *event, struct error *err)
{
	return add_sample(CONTAINER_OF(sink, struct intervals, last_samples), *event, err);
}

static int write_event(struct sink *sink, const struct event *event, struct error *err)
{
	struct intervals *intervals = CONTAINER_OF(sink, struct intervals, sink);

	if (event->type != EVENT_SAMPLE)
		return sink__write(intervals->feeder, event, err);
	/* Only a report of an earlier moment has a use for it. */
	if (event->sample.kind == KIND_HEAP_FREED)
		return 0;
	/* Sampling starts a little before the seed is over. */
	if (intervals->began <= intervals->run_began)
		intervals->began = MIN(intervals->began, sample__stretch(event).from);
	if (intervals__reach(intervals, event->time, !intervals->ends_at_cuts))
		return error__system(err, -ENOMEM, "cannot add up the samples");
	if (!intervals->overdue || intervals->profile.stacks.count < OVERDUE_STACKS_MAX)
		return add_sample(intervals, *event, err);
	intervals->discarded++;
	intervals->profile.lost_samples++;
	return 0;
}

/* The first batch is the seed. */
static int end_batch(struct sink *sink, struct error *err)
{
	struct intervals *intervals = CONTAINER_OF(sink, struct intervals, sink);

	if (!intervals->ends) {
		intervals->run_began = intervals->began = clock__now();
		intervals->ends = intervals->began + intervals->config.first_ns;
	}
	return 0;
}

static int finish(struct sink *sink, struct error *err)
{
	struct intervals *intervals = CONTAINER_OF(sink, struct intervals, sink);
	int ret = hand_over(intervals, MAX(intervals->reached, intervals->began));

	return ret ? error__system(err, ret, "cannot add up the samples") : 0;
}

static void disconnect(struct sink *sink)
{
	struct intervals *intervals = CONTAINER_OF(sink, struct intervals, sink);

	sink__free(intervals->feeder);
	symbolizer__free(intervals->symbolizer);
}

struct sink *intervals__connect(struct intervals *intervals, struct binary_store *store,
				struct jit_symbols *jits, bool ends_at_cuts, intervals_end_fn *end,
				void *context)
{
	static const struct sink_ops ops = {
		.write = write_event, .finish = finish, .free = disconnect, .end_batch = end_batch};
	static const struct sink_ops last_ops = {.write = write_last};
	struct profile_feed feed = {.profile = &intervals->profile,
				    .symbolizer = symbolizer__new_on(store),
				    .jits = jits,
				    .roots = intervals->config.roots,
				    .detail = intervals->config.detail};

	intervals->sink.ops = &ops;
	intervals->ends_at_cuts = ends_at_cuts;
	intervals->last_samples.ops = &last_ops;
	intervals->end = end;
	intervals->end_context = context;
	intervals->symbolizer = feed.symbolizer;
	intervals->feeder = feed.symbolizer ? profile_sink__new(&feed) : NULL;
	if (intervals->feeder)
		return &intervals->sink;
	symbolizer__free(feed.symbolizer);
	return NULL;
}

struct intervals *intervals__new(const struct intervals_config *config, struct error *err)
{
	struct intervals *intervals = malloc(sizeof(*intervals));
	int ret = -ENOMEM;

	if (intervals) {
		*intervals = (struct intervals){.config = *config, .queue = {-1, -1}};
		uname(&intervals->host);
		ret = pipe2(intervals->queue, O_CLOEXEC)
			      ? -errno
			      : start_profile(intervals, &intervals->profile);
	}
	if (!ret)
		return intervals;
	intervals__free(intervals);
	error__system(err, ret, "cannot start a profile");
	return NULL;
}

void intervals__close(struct intervals *intervals)
{
	io__close(&intervals->queue[1]);
}

uint64_t intervals__discarded(const struct intervals *intervals)
{
	return intervals->discarded;
}

int intervals__fd(const struct intervals *intervals)
{
	return intervals->queue[0];
}

struct profile *intervals__take(struct intervals *intervals)
{
	void *message;

	if (TEMP_FAILURE_RETRY(read(intervals->queue[0], &message, sizeof(message))) <= 0)
		return NULL;
	intervals->waiting--;
	return message;
}

void intervals__free_profile(struct profile *profile)
{
	if (profile)
		profile__release(profile);
	free(profile);
}

void intervals__free(struct intervals *intervals)
{
	if (!intervals)
		return;
	intervals__close(intervals);
	for (struct profile *left; (left = intervals__take(intervals));)
		intervals__free_profile(left);
	io__close(&intervals->queue[0]);
	profile__release(&intervals->profile);
	free(intervals);
}
