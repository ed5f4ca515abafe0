/* The sender and a loopback server: beside the thread that cuts intervals, and without memory. */
#include <arpa/inet.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "event/generic.h"
#include "push/sender.h"
#include "push/services.h"
#include "support/failing.h"
#include "support/unit.h"
#include "symbols/symbolizer.h"

WRAP(void *, reallocarray, NULL, ENOMEM, (void *old, size_t count, size_t size), (old, count, size))

#define TIMEOUT_NS (120 * NS_PER_SEC)

struct fixture {
	int listener;
	pthread_t server;
	atomic_int next_status; /* for one request */
	atomic_uint stored; /* requests */
	char url[32];
	struct http *http;
	struct intervals *intervals;
	struct sender_stats stats;
};

static void answer(struct fixture *fixture, FILE *client)
{
	int status = atomic_exchange(&fixture->next_status, 200);
	char line[1024];
	long size = 0;

	while (fgets(line, sizeof(line), client) && *line != '\r')
		if (!strncmp(line, "Content-Length:", 15))
			size = strtol(line + 15, NULL, 10);
	while (size-- > 0 && getc(client) != EOF)
		;
	fixture->stored += status == 200;
	dprintf(fileno(client), "HTTP/1.1 %d X\r\nConnection: close\r\n\r\n", status);
	fclose(client);
}

static void *serve(void *argument)
{
	struct fixture *fixture = argument;

	for (int fd; (fd = accept(fixture->listener, NULL, NULL)) >= 0;)
		answer(fixture, fdopen(fd, "r"));
	return NULL;
}

static int set_up(void **state)
{
	static struct fixture fixture;
	struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
	socklen_t size = sizeof(address);

	setenv("no_proxy", "*", 1);
	fixture.listener = socket(AF_INET, SOCK_STREAM, 0);
	if (bind(fixture.listener, (void *)&address, size) || listen(fixture.listener, 64) ||
	    getsockname(fixture.listener, (void *)&address, &size))
		return -1;
	snprintf(fixture.url, sizeof(fixture.url), "http://127.0.0.1:%d", ntohs(address.sin_port));
	fixture.http =
		http__new(&(struct http_config){fixture.url, .timeout_ns = TIMEOUT_NS}, NULL);
	*state = &fixture;
	return !fixture.http || pthread_create(&fixture.server, NULL, serve, &fixture);
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;

	http__free(fixture->http);
	shutdown(fixture->listener, SHUT_RDWR);
	return pthread_join(fixture->server, NULL);
}

static void *send_all(void *argument)
{
	struct fixture *fixture = argument;
	struct sender_config config = {
		.api.url = fixture->url, .queue_limit = 1 << 20, .last_wait_ns = TIMEOUT_NS};

	fixture->stats = sender__run(&config, fixture->http, fixture->intervals);
	return NULL;
}

/* A sample each millisecond, of two programs in each of two services. @sender may be NULL. */
static void record(struct fixture *fixture, uint64_t samples, pthread_t *sender)
{
	const struct recording_info info = {.events = {GENERIC_EVENT_DEFAULT}, .event_count = 1};
	struct symbolizer *names = symbolizer__new(&(struct lookup_config){0});
	struct services services = {.limit = 10};
	struct intervals_config config = {100 * NS_PER_MS,
					  100 * NS_PER_MS,
					  UINT64_MAX,
					  1U << KEY_CGROUP,
					  .info = &info,
					  .rename = services__rename,
					  .rename_context = &services};
	struct sink *sink;
	uint64_t began;

	fixture->intervals = intervals__new(&config, NULL);
	sink = intervals__connect(fixture->intervals, symbolizer__store(names), NULL, false, NULL,
				  NULL);
	if (sender)
		assert_int_equal(pthread_create(sender, NULL, send_all, fixture), 0);
	assert_int_equal(sink__end_batch(sink, NULL), 0);
	began = clock__now();
	for (uint64_t i = 0; i < samples; i++) {
		struct event event = {EVENT_SAMPLE, .time = began + i * NS_PER_MS,
				      .sample = {.period = NS_PER_MS,
						 .cgroup = 2 + i % 2,
						 .cgroup_path = i % 2 ? "/a.service" : "/b.service",
						 .process_comm = i & 2 ? "one" : "two"}};

		assert_int_equal(sink__write(sink, &event, NULL), 0);
	}
	assert_int_equal(sink__finish(sink, NULL), 0);
	sink__free(sink);
	intervals__close(fixture->intervals);
	services__release(&services);
	symbolizer__free(names);
}

static void every_sample_is_delivered_while_the_recorder_goes_on(void **state)
{
	struct fixture *fixture = *state;
	pthread_t sender;

	fixture->next_status = 503;
	record(fixture, 5000, &sender);
	assert_int_equal(pthread_join(sender, NULL), 0);
	intervals__free(fixture->intervals);
	assert_int_equal(fixture->stats.delivered, 5000);
	assert_int_equal(fixture->stats.retries, 1);
	assert_int_equal(fixture->stats.requests, fixture->stored + 1);
}

static void what_a_failed_allocation_loses_is_counted(void **state)
{
	struct fixture *fixture = *state;
	uint64_t dropped = 0;
	bool failed = true;

	for (long nth = 0; failed; nth++) {
		fixture->next_status = 413;
		record(fixture, 8, NULL);
		calls_left = nth;
		send_all(fixture);
		failed = calls_left < 0;
		calls_left = -1;
		intervals__free(fixture->intervals);
		assert_int_equal(fixture->stats.delivered + fixture->stats.dropped, 8);
		dropped += fixture->stats.dropped;
	}
	assert_true(dropped && !fixture->stats.dropped);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_sample_is_delivered_while_the_recorder_goes_on),
		cmocka_unit_test(what_a_failed_allocation_loses_is_counted),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
