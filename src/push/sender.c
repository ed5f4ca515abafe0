#include "push/sender.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/macros.h"

#define BACKOFF_FIRST_NS (250 * NS_PER_MS)
#define BACKOFF_MAX_NS (30 * NS_PER_SEC)
/* A further request starts beside the others only if none of them is answered in this time. */
#define STAGGER_NS (50 * NS_PER_MS)
#define REFUSALS_MAX 10
#define HALVINGS_MAX 8
/* Past this, queued uploads keep only their compressed form, and cannot be halved. */
#define KEPT_STACKS_SIZE_MAX (8U << 20)
#define WARNING_PAUSE_NS (60 * NS_PER_SEC)

enum trouble {
	TROUBLE_DELAYED,
	TROUBLE_REFUSED,
	TROUBLE_UNANSWERED,
	TROUBLE_NO_ROOM,
	TROUBLES,
};

struct sender {
	const struct sender_config *config;
	struct http *http;
	struct sender_stats stats;

	ARRAY(struct upload *) queue; /* oldest first */
	size_t queued_size, kept_stacks_size;
	uint64_t unqueued; /* samples that are being made into uploads */
	unsigned int in_flight;

	uint64_t backoff_ns; /* 0 while the server answers */
	uint64_t paused_until, next_start, asked_until;
	uint64_t deadline; /* UINT64_MAX until the last interval has come */
	uint64_t next_warning[TROUBLES];
	bool warned_of_delay;
};

static bool may_warn(struct sender *sender, enum trouble trouble)
{
	uint64_t now = clock__now();

	if (now < sender->next_warning[trouble])
		return false;
	sender->next_warning[trouble] = now + WARNING_PAUSE_NS;
	return true;
}

static void warn(struct sender *sender, enum trouble trouble, const struct http_reply *reply)
{
	static const char *const outcomes[] = {
		[TROUBLE_DELAYED] = "could not be delivered yet",
		[TROUBLE_REFUSED] = "was refused, and is dropped",
		[TROUBLE_UNANSWERED] =
			"got no answer; it may have been stored, so it is not sent again",
	};
	const struct upload *upload = reply->tag;
	const char *words = reply->text;
	char status[32] = "";

	if (!may_warn(sender, trouble))
		return;
	if (store_api__verdict(reply) == VERDICT_WEB_PAGE)
		words = sender->config->api.kind == STORE_PARCA
				? "a web page, not a store's answer; check the URL"
				: "a web page, not a store's answer; check the URL, and for Parca add --store parca";
	if (reply->status)
		snprintf(status, sizeof(status), "HTTP %ld%s", reply->status,
			 *reply->text ? ": " : "");
	notifier__warn(sender->config->notifier, "the profile of '%s' %s: %s%s", upload->service,
		       outcomes[trouble], status, words);
	sender->warned_of_delay |= trouble == TROUBLE_DELAYED;
}

static void count_and_free(struct upload *upload, uint64_t *count)
{
	*count += upload->samples;
	upload__free(upload);
}

static size_t queued_size(const struct upload *upload)
{
	return sizeof(*upload) + upload->size;
}

static struct upload *dequeue(struct sender *sender, size_t index)
{
	struct upload **slot = &sender->queue.items[index], *upload = *slot;

	memmove(slot, slot + 1, (--sender->queue.count - index) * sizeof(struct upload *));
	sender->queued_size -= queued_size(upload);
	sender->kept_stacks_size -= upload->stacks_size;
	return upload;
}

static void enqueue(struct sender *sender, struct upload *upload)
{
	size_t index = sender->queue.count;

	if (array__push(&sender->queue, upload)) {
		count_and_free(upload, &sender->stats.dropped);
		return;
	}
	for (; index && sender->queue.items[index - 1]->date > upload->date; index--)
		sender->queue.items[index] = sender->queue.items[index - 1];
	sender->queue.items[index] = upload;
	if (sender->kept_stacks_size > KEPT_STACKS_SIZE_MAX && !upload->halvings)
		upload__release_stacks(upload);
	sender->queued_size += queued_size(upload);
	sender->kept_stacks_size += upload->stacks_size;
	while (sender->queued_size > sender->config->queue_limit && sender->queue.count > 1) {
		count_and_free(dequeue(sender, 0), &sender->stats.dropped);
		if (may_warn(sender, TROUBLE_NO_ROOM))
			notifier__warn(
				sender->config->notifier,
				"the queue is full, so the oldest profiles are dropped; --queue-size keeps more");
	}
}

static void take_upload(void *context, struct upload *upload)
{
	struct sender *sender = context;

	sender->unqueued -= upload->samples;
	enqueue(sender, upload);
}

static void drop_unqueued(struct sender *sender)
{
	sender->stats.dropped += sender->unqueued;
	if (may_warn(sender, TROUBLE_NO_ROOM))
		notifier__warn(sender->config->notifier, "out of memory, so profiles are dropped");
}

static void take_interval(struct sender *sender, struct intervals *intervals)
{
	struct profile *interval = intervals__take(intervals);

	if (!interval) {
		sender->deadline = clock__now() + sender->config->last_wait_ns;
		sender->backoff_ns = MIN(sender->backoff_ns, 1);
		sender->paused_until = 0;
		return;
	}
	sender->unqueued = interval->samples;
	if (uploads__of_interval(interval, take_upload, sender))
		drop_unqueued(sender);
	intervals__free_profile(interval);
}

/* The pauses vary, so that a fleet does not return all at once. */
static void back_off(struct sender *sender, const struct http_reply *reply)
{
	uint64_t now = clock__now(), half;

	sender->asked_until = MAX(sender->asked_until, now + reply->retry_after_ns);
	/* Requests that fail together count once. */
	if (now < sender->paused_until)
		return;
	sender->backoff_ns = MIN(MAX(2 * sender->backoff_ns, BACKOFF_FIRST_NS), BACKOFF_MAX_NS);
	half = sender->backoff_ns / 2;
	sender->paused_until = now + half + hash__mix(0, now) % half;
}

static void halve(struct sender *sender, struct upload *upload)
{
	sender->unqueued = upload->samples;
	if (upload__halve(upload, take_upload, sender))
		drop_unqueued(sender);
	upload__free(upload);
}

static void on_failure(struct sender *sender, const struct http_reply *reply)
{
	struct upload *upload = reply->tag;

	back_off(sender, reply);
	if (!reply->status && reply->sent) {
		warn(sender, TROUBLE_UNANSWERED, reply);
		count_and_free(upload, &sender->stats.doubtful);
	} else if (reply->status && ++upload->refusals == REFUSALS_MAX) {
		warn(sender, TROUBLE_REFUSED, reply);
		count_and_free(upload, &sender->stats.dropped);
	} else {
		warn(sender, TROUBLE_DELAYED, reply);
		sender->stats.retries++;
		enqueue(sender, upload);
	}
}

static void on_reply(struct sender *sender, const struct http_reply *reply)
{
	enum store_verdict verdict = store_api__verdict(reply);
	struct upload *upload = reply->tag;

	sender->in_flight--;
	sender->next_start = 0;
	sender->stats.body_bytes += reply->body_bytes;
	if (verdict == VERDICT_TRY_AGAIN) {
		on_failure(sender, reply);
		return;
	}
	sender->backoff_ns = 0;
	if (verdict == VERDICT_STORED) {
		count_and_free(upload, &sender->stats.delivered);
		if (sender->warned_of_delay)
			notifier__warn(sender->config->notifier, "the server takes profiles again");
		sender->warned_of_delay = false;
	} else if (verdict == VERDICT_TOO_LARGE && upload->stacks.stacks.count > 1 &&
		   upload->halvings < HALVINGS_MAX) {
		halve(sender, upload);
	} else {
		warn(sender, TROUBLE_REFUSED, reply);
		count_and_free(upload, &sender->stats.dropped);
	}
}

/* UINT64_MAX if a reply or an interval must come first. A failing server gets one at a time. */
static uint64_t next_request_time(const struct sender *sender)
{
	if (!sender->queue.count ||
	    sender->in_flight >= (sender->backoff_ns ? 1 : HTTP_REQUESTS_MAX))
		return UINT64_MAX;
	return MAX(MAX(sender->paused_until, sender->asked_until), sender->next_start);
}

/* The least refused goes first, so one series that the server keeps refusing blocks no other. */
static void start_request(struct sender *sender)
{
	struct upload **queue = sender->queue.items, *upload;
	struct http_request request;
	size_t best = 0;

	for (size_t i = 1; i < sender->queue.count && queue[best]->refusals; i++)
		best = queue[i]->refusals < queue[best]->refusals ? i : best;
	upload = dequeue(sender, best);
	request = store_api__request(&sender->config->api, upload);
	if (http__post(sender->http, &request, upload)) {
		sender->unqueued = upload->samples;
		drop_unqueued(sender);
		upload__free(upload);
		return;
	}
	sender->stats.requests++;
	sender->in_flight++;
	sender->next_start = clock__now() + STAGGER_NS;
}

static bool is_over(const struct sender *sender)
{
	return sender->deadline != UINT64_MAX &&
	       (clock__now() >= sender->deadline ||
		(!sender->in_flight && next_request_time(sender) >= sender->deadline));
}

struct sender_stats sender__run(const struct sender_config *config, struct http *http,
				struct intervals *intervals)
{
	struct sender sender = {config, http, .deadline = UINT64_MAX};
	struct http_reply reply;

	while (!is_over(&sender)) {
		struct pollfd next = {sender.deadline == UINT64_MAX ? intervals__fd(intervals) : -1,
				      .events = POLLIN};
		uint64_t now = clock__now(), due = next_request_time(&sender);

		if (sender.queue.count && due <= now)
			start_request(&sender);
		else
			http__wait(http, next.fd,
				   MIN(due, sender.deadline) - MIN(now, sender.deadline));
		while (http__take_reply(http, &reply))
			on_reply(&sender, &reply);
		if (poll(&next, 1, 0) > 0)
			take_interval(&sender, intervals);
	}
	while (http__cancel(http, &reply))
		on_reply(&sender, &reply);
	for (size_t i = 0; i < sender.queue.count; i++)
		count_and_free(sender.queue.items[i], &sender.stats.dropped);
	free(sender.queue.items);
	return sender.stats;
}
