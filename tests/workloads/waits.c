/*
 * Waits in known places. Where it says so, a mode prints "FUNCTION NANOSECONDS" for the time that
 * it spent in each, by its own clock.
 *
 *   mixed SECS       many waits of 50 us, fewer of 3 ms, one of 300 ms, and work; prints
 *   deadlock         two threads that each want the other's lock; prints "ready"
 *   brief COUNT      threads that start, wait 400 us and exit; prints
 *   starved SECS     two threads that compete for one CPU; prints the time not on it
 *   sleepers COUNT   threads that never wake; prints "ready"
 *   ping-pong COUNT  two threads on one CPU, through pipes; prints the time for a round
 *   pool COUNT       for a second, threads with large stacks in waits of 10 ms, half as many in
 *                    one long wait, and one in a few of 100 ms; prints, also each of those as it
 * ends exit             a child whose exit waits for the kernel; prints the time that it lived
 */
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NAMED __attribute__((noinline, used))
/* Keeps the call before it from becoming a jump. */
#define STAY() __asm__ volatile("")

static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_barrier_t barrier;
static int pipes[2][2];
static int64_t amount, total, long_total, pool_end;

static int64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static int64_t time_off_cpu(void)
{
	return read_clock(CLOCK_MONOTONIC) - read_clock(CLOCK_THREAD_CPUTIME_ID);
}

/* They have frames of one size, so that only their stacks tell them apart. */
#define WAIT(name, nanoseconds)                                      \
	NAMED static int64_t name(void)                              \
	{                                                            \
		int64_t began = read_clock(CLOCK_MONOTONIC);         \
                                                                     \
		nanosleep(&(struct timespec){0, nanoseconds}, NULL); \
		return read_clock(CLOCK_MONOTONIC) - began;          \
	}

WAIT(short_wait, 50000)
WAIT(brief_wait, 400000)
WAIT(medium_wait, 3000000)
WAIT(pool_wait, 10000000)
WAIT(rare_wait, 100000000)
WAIT(long_wait, 300000000)

NAMED static void work(int64_t nanoseconds)
{
	for (int64_t end = read_clock(CLOCK_MONOTONIC) + nanoseconds;
	     read_clock(CLOCK_MONOTONIC) < end;)
		for (int i = 0; i < 1000; i++)
			STAY();
}

static void mixed(void)
{
	int64_t end = read_clock(CLOCK_MONOTONIC) + amount * 1000000000, times[3] = {0};

	prctl(PR_SET_TIMERSLACK, 1);
	while (read_clock(CLOCK_MONOTONIC) < end) {
		for (int i = 0; i < 100; i++)
			times[0] += short_wait();
		times[1] += medium_wait();
		work(1000000);
		times[2] = times[2] ?: long_wait();
	}
	printf("short_wait %ld\nmedium_wait %ld\nlong_wait %ld\n", times[0], times[1], times[2]);
}

NAMED static void *wants_second_lock(void *unused)
{
	pthread_mutex_lock(&locks[0]);
	pthread_barrier_wait(&barrier);
	pthread_mutex_lock(&locks[1]);
	return unused;
}

NAMED static void wants_first_lock(void)
{
	pthread_mutex_lock(&locks[1]);
	pthread_barrier_wait(&barrier);
	puts("ready");
	fflush(stdout);
	pthread_mutex_lock(&locks[0]);
	STAY();
}

static pthread_t start(void *(*run)(void *))
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 128 << 10);
	if (pthread_create(&thread, &attributes, run, NULL))
		exit(1);
	return thread;
}

static void *live_briefly(void *unused)
{
	total += brief_wait();
	return unused;
}

NAMED static void *compete(void *unused)
{
	int64_t began = time_off_cpu();

	work(amount * 1000000000);
	__atomic_add_fetch(&total, time_off_cpu() - began, __ATOMIC_RELAXED);
	return unused;
}

NAMED static void *sleep_for_ever(void *unused)
{
	pause();
	return unused;
}

NAMED static void pass_byte(int from, int to)
{
	char byte;

	for (int64_t i = 0; i < amount; i++)
		if (read(from, &byte, 1) != 1 || write(to, &byte, 1) != 1)
			exit(1);
}

NAMED static void *pong(void *unused)
{
	pass_byte(pipes[0][0], pipes[1][1]);
	return unused;
}

static void stay_on_this_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
}

/* By CPU time, which on one CPU is the time that passes unless other programs run. */
static void ping_pong(void)
{
	int64_t began = read_clock(CLOCK_PROCESS_CPUTIME_ID);
	pthread_t other;

	stay_on_this_cpu();
	if (pipe(pipes[0]) || pipe(pipes[1]) || write(pipes[1][1], "", 1) != 1)
		exit(1);
	other = start(pong);
	pass_byte(pipes[1][0], pipes[0][1]);
	pthread_join(other, NULL);
	printf("round %ld\n", (read_clock(CLOCK_PROCESS_CPUTIME_ID) - began) / amount);
}

NAMED static int64_t wait_for_end(void)
{
	int64_t began = read_clock(CLOCK_MONOTONIC);

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
			&(struct timespec){pool_end / 1000000000, pool_end % 1000000000}, NULL);
	return read_clock(CLOCK_MONOTONIC) - began;
}

static void *join_pool(void *idle)
{
	char ballast[20000] = "";

	__asm__ volatile("" ::"r"(ballast) : "memory");
	if (idle)
		__atomic_add_fetch(&long_total, wait_for_end(), __ATOMIC_RELAXED);
	while (read_clock(CLOCK_MONOTONIC) < pool_end)
		__atomic_add_fetch(&total, pool_wait(), __ATOMIC_RELAXED);
	return NULL;
}

static void *idle_in_pool(void *unused)
{
	return join_pool(&total);
}

static void pool(void)
{
	int64_t count = amount + amount / 2;
	pthread_t *threads = calloc(count, sizeof(*threads));

	pool_end = read_clock(CLOCK_MONOTONIC) + 1000000000;
	for (int64_t i = 0; i < count; i++)
		threads[i] = start(i < amount ? join_pool : idle_in_pool);
	for (int i = 0; i < 5; i++) {
		int64_t began = read_clock(CLOCK_MONOTONIC);

		printf("rare_wait@%ld %ld\n", began, rare_wait());
	}
	for (int64_t i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	printf("pool_wait %ld\nwait_for_end %ld\n", total, long_total);
	free(threads);
}

/* The kernel frees the memory and closes the files of a process after its exit event. */
static void exit_slowly(void)
{
	int64_t began = read_clock(CLOCK_MONOTONIC);

	if (!fork()) {
		prctl(PR_SET_NAME, "child");
		/* They receive nothing. Closing each waits for an RCU grace period. */
		for (int i = 0; i < 20; i++)
			if (socket(AF_PACKET, SOCK_RAW, 0) < 0)
				_exit(1);
		_exit(0);
	}
	wait(NULL);
	printf("child %ld\n", read_clock(CLOCK_MONOTONIC) - began);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";

	setlinebuf(stdout);
	amount = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
	if (!strcmp(mode, "mixed")) {
		mixed();
	} else if (!strcmp(mode, "deadlock")) {
		pthread_barrier_init(&barrier, NULL, 2);
		start(wants_second_lock);
		wants_first_lock();
	} else if (!strcmp(mode, "brief")) {
		for (int64_t i = 0; i < amount; i++)
			pthread_join(start(live_briefly), NULL);
		printf("brief_wait %ld\n", total);
	} else if (!strcmp(mode, "starved")) {
		pthread_t other;

		stay_on_this_cpu();
		other = start(compete);
		compete(NULL);
		pthread_join(other, NULL);
		printf("compete %ld\n", total);
	} else if (!strcmp(mode, "sleepers")) {
		for (int64_t i = 0; i < amount; i++)
			start(sleep_for_ever);
		puts("ready");
		fflush(stdout);
		pause();
	} else if (!strcmp(mode, "ping-pong")) {
		ping_pong();
	} else if (!strcmp(mode, "pool")) {
		pool();
	} else if (!strcmp(mode, "exit")) {
		exit_slowly();
	} else {
		return 2;
	}
	return 0;
}
