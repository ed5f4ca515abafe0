/* Threads that outlive, replace, follow and rename each other. */
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/param.h>

#include "workloads/lives/lives.h"

#define MAX_LEGS 200000

static void *survive(void *leader)
{
	void *library;

	pthread_join(*(pthread_t *)leader, NULL);
	await("gone");
	note_maps();
	run(load(args[0], &library));
	_exit(0);
}

/* LIBRARY: the leader exits at the first line, and at the second a survivor loads the library. */
static void dead_leader(void)
{
	static pthread_t leader;

	leader = pthread_self();
	start(rest, NULL, PTHREAD_CREATE_DETACHED);
	start(survive, &leader, PTHREAD_CREATE_DETACHED);
	await("ready");
	syscall(SYS_exit, 0);
}

static void *exec_twice(void *unused)
{
	await("ready");
	execv(args[0], args);
	run(between_execs);
	execv(args[1], args + 1);
	_exit(1);
}

/* NO_PROGRAM PROGRAM ARGUMENT...: a thread fails to exec the first and execs the second. */
static void thread_exec(void)
{
	start(rest, NULL, PTHREAD_CREATE_DETACHED);
	start(exec_twice, NULL, PTHREAD_CREATE_DETACHED);
	rest(NULL);
}

static struct {
	struct {
		pid_t tid;
		uint64_t at; /* a time at which it was alive */
		bool stays;
	} legs[MAX_LEGS];
	atomic_long count, last;
	long settlers;
	sem_t finished;
} relay_state = {.last = MAX_LEGS - 1};

static void *run_leg(void *unused)
{
	long leg = relay_state.count++;
	bool stays = leg % 16 == 0 && leg / 16 < relay_state.settlers;

	relay_state.legs[leg].tid = gettid();
	relay_state.legs[leg].at = now();
	relay_state.legs[leg].stays = stays;
	if (leg >= relay_state.last)
		sem_post(&relay_state.finished);
	else
		start(run_leg, NULL, PTHREAD_CREATE_DETACHED);
	return stays ? rest(NULL) : NULL;
}

/*
 * SETTLERS MORE: each thread starts the next and exits, but for SETTLERS of them, which stay. Goes
 * on for MORE threads after the line, then prints "TID TIME STAYED" for each.
 */
static void relay(void)
{
	relay_state.settlers = number(0);
	sem_init(&relay_state.finished, 0, 0);
	start(run_leg, NULL, PTHREAD_CREATE_DETACHED);
	await("ready");
	relay_state.last = MIN(relay_state.count + number(1), MAX_LEGS - 1);
	sem_wait(&relay_state.finished);
	setvbuf(stdout, NULL, _IOFBF, BUFSIZ);
	for (long i = 0; i < relay_state.count; i++)
		printf("%d %" PRIu64 " %d\n", relay_state.legs[i].tid, relay_state.legs[i].at,
		       relay_state.legs[i].stays);
}

static void *hand_over(void *unused)
{
	start(hand_over, NULL, PTHREAD_CREATE_DETACHED);
	return NULL;
}

/* The leader is dead, and each other thread starts the next and exits. Ends when it is killed. */
static void headless_relay(void)
{
	start(hand_over, NULL, PTHREAD_CREATE_DETACHED);
	puts("ready");
	syscall(SYS_exit, 0);
}

static pthread_barrier_t naming;

static void *bear_names(void *argument)
{
	char **name = argument;

	prctl(PR_SET_NAME, *name);
	printf("%d\n", gettid());
	pthread_barrier_wait(&naming);
	pthread_barrier_wait(&naming);
	note_thread();
	prctl(PR_SET_NAME, name[1] ?: args[0]);
	note_thread();
	return NULL;
}

/* NAME...: a thread for each, which prints its tid. At the line, each takes the next one's name. */
static void names(void)
{
	pthread_t threads[64];
	unsigned int count = 0;

	while (args[count] && count < 64)
		count++;
	pthread_barrier_init(&naming, NULL, count + 1);
	for (unsigned int i = 0; i < count; i++)
		threads[i] = start(bear_names, &args[i], PTHREAD_CREATE_JOINABLE);
	prctl(PR_SET_NAME, args[0]);
	pthread_barrier_wait(&naming);
	await("ready");
	pthread_barrier_wait(&naming);
	for (unsigned int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	note_maps();
}

const struct life thread_lives[] = {
	{"dead-leader", 1, dead_leader},
	{"thread-exec", 2, thread_exec},
	{"relay", 2, relay},
	{"headless-relay", 0, headless_relay},
	{"names", 1, names},
	{0},
};
