/*
 * Lives that break tracers: lives LIFE [ARGUMENT...]. Each prints "ready" and waits for a line
 * before its decisive step, prints what only it can know, and notes its maps (truth.h).
 */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <linux/sched.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "workloads/busy.h"
#include "workloads/truth.h"

#define MAX_LEGS 200000
#define SMALL_STACK (128 << 10)

typedef void (*enter_fn)(long milliseconds);

static char **args;
static long burn_ms = 120;

static void await(const char *word)
{
	char byte;

	if (word)
		puts(word);
	do {
		if (read(STDIN_FILENO, &byte, 1) != 1)
			_exit(0);
	} while (byte != '\n');
}

static long number(int index)
{
	return strtol(args[index], NULL, 10);
}

static pthread_t start(void *(*run)(void *), void *argument, int state)
{
	pthread_attr_t attr;
	pthread_t thread;

	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, SMALL_STACK);
	pthread_attr_setdetachstate(&attr, state);
	errno = pthread_create(&thread, &attr, run, argument);
	need(!errno, "pthread_create");
	return thread;
}

static void reap(pid_t child)
{
	int status = 0;

	need(child > 0 && waitpid(child, &status, 0) == child && !status, "a child");
}

static void *rest(void *unused)
{
	for (;;)
		pause();
	return NULL;
}

static enter_fn load(const char *path, void **library)
{
	enter_fn enter;

	*library = dlopen(path, RTLD_NOW);
	enter = *library ? dlsym(*library, "enter") : NULL;
	need(enter, path);
	return enter;
}

/* Prints "ran TID ADDRESS FROM TO". */
static void run(enter_fn enter)
{
	uint64_t from = now();

	enter(burn_ms);
	printf("ran %d %p %" PRIu64 " %" PRIu64 "\n", gettid(), enter, from, now());
	note_maps();
}

static void run_library(const char *path)
{
	void *library;

	run(load(path, &library));
	dlclose(library);
	note_maps();
}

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

__attribute__((noinline)) void between_execs(long milliseconds)
{
	burn(milliseconds);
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

/* FIRST SECOND: a child runs the first library after its parent has put the second in its place. */
static void inherit(void)
{
	void *library;
	enter_fn enter = load(args[0], &library);
	int turn[2];
	pid_t child;
	char byte;

	await("ready");
	need(!pipe(turn), "pipe");
	child = fork();
	if (!child) {
		need(read(turn[0], &byte, 1) == 1, "read");
		run(enter);
		_exit(0);
	}
	dlclose(library);
	run(load(args[1], &library));
	need(write(turn[1], "", 1) == 1, "write");
	reap(child);
}

static void *map_code(void *unused)
{
	size_t page = (size_t)getpagesize();
	int fd = open("/proc/self/exe", O_RDONLY);
	void *pages[16] = {NULL};

	for (unsigned int i = 0;; i++) {
		void **slot = &pages[i * 7 % 16];

		if (*slot)
			munmap(*slot, page);
		*slot = mmap(NULL, page, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd,
			     (off_t)(i % 3 * page));
		need(*slot != MAP_FAILED, "mmap");
		/* Busy, but not so busy that the recording's size depends on the machine's load. */
		if (i % 32 == 31)
			usleep(200);
	}
	return NULL;
}

/* COUNT: forks that many children while a thread maps and unmaps code. */
static void fork_race(void)
{
	await("ready");
	note_maps();
	start(map_code, NULL, PTHREAD_CREATE_DETACHED);
	for (long i = 0; i < number(0); i++) {
		pid_t child = fork();

		if (!child) {
			note_maps();
			_exit(0);
		}
		reap(child);
	}
}

/* LIBRARY...: loads, runs and closes each in turn. */
static void reload(void)
{
	await("ready");
	for (char **path = args; *path; path++)
		run_library(*path);
}

/* LIBRARY...: the same, a millisecond at a time. */
static void flicker(void)
{
	burn_ms = 1;
	reload();
}

/* LIBRARY: runs it, moves all of it, and runs it again. */
static void move(void)
{
	static char maps[TRUTH_MAPS_MAX];
	char *place = mmap(NULL, 16 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *rest_of_maps = maps, *line;
	void *library;
	enter_fn enter;
	ptrdiff_t shift = 0;

	load(args[0], &library);
	/* This one calls nothing in the library through a table, which would hold the old address.
	 */
	enter = dlsym(library, "library_alpha");
	await("ready");
	run(enter);
	read_own_maps(maps);
	while ((line = strsep(&rest_of_maps, "\n"))) {
		char *from, *to;

		if (!strstr(line, args[0]) || sscanf(line, "%p-%p", &from, &to) != 2)
			continue;
		shift = shift ?: place - from;
		need(mremap(from, (size_t)(to - from), (size_t)(to - from),
			    MREMAP_MAYMOVE | MREMAP_FIXED, from + shift) != MAP_FAILED,
		     "mremap");
	}
	run((enter_fn)((char *)enter + shift));
}

static void *map_own_code(void)
{
	return mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, open("/proc/self/exe", O_RDONLY),
		    0);
}

static int replace_code(void *code)
{
	return mmap(code, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS, -1,
		    0) != code;
}

/* A child of vfork puts other code in the place of its parent's, and the parent does nothing. */
static void borrow_space(void)
{
	static _Alignas(16) char stack[SMALL_STACK];
	void *code = map_own_code();

	await("ready");
	reap(clone(replace_code, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | SIGCHLD, code));
	await("done");
}

static int note_when_told(void *turn)
{
	char byte;

	need(read(*(int *)turn, &byte, 1) == 1, "read");
	note_maps();
	return 0;
}

/* A process replaces code that another, which shares its space, has too. Both then exit. */
static void share_space(void)
{
	static _Alignas(16) char stack[SMALL_STACK];
	void *code = map_own_code();
	pid_t sibling;
	int turn[2];

	need(!pipe(turn), "pipe");
	sibling = clone(note_when_told, stack + sizeof(stack), CLONE_VM | SIGCHLD, turn);
	await("ready");
	need(!replace_code(code) && write(turn[1], "", 1) == 1, "mmap");
	reap(sibling);
}

/* COUNT FILE OTHER_FILE: maps each in turn as code, COUNT in all. Forks, and prints the child. */
static void vast_fork(void)
{
	const int files[] = {open(args[1], O_RDONLY), open(args[2], O_RDONLY)};
	pid_t child;

	for (long i = 0; i < number(0); i++)
		need(mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, files[i % 2], 0) !=
			     MAP_FAILED,
		     "mmap");
	await("ready");
	child = fork();
	if (!child) {
		printf("%d\n", getpid());
		await(NULL);
		_exit(0);
	}
	reap(child);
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

static pid_t launch(pid_t child, char **argv)
{
	if (!child) {
		execv(argv[0], argv);
		_exit(1);
	}
	return child;
}

/* COUNT PROGRAM ARGUMENT...: at each line, runs it COUNT times and prints the pids. */
static void mayflies(void)
{
	for (;;) {
		await("ready");
		for (long i = 0; i < number(0); i++) {
			pid_t child = launch(fork(), args + 1);

			printf("%d ", child);
			reap(child);
		}
		putchar('\n');
	}
}

/* Forks a child with pid 5000, which the caller's PID namespace has free. */
static pid_t fork_same_pid(void)
{
	pid_t pid = 5000;
	struct clone_args request = {
		.exit_signal = SIGCHLD, .set_tid = (uintptr_t)&pid, .set_tid_size = 1};

	return (pid_t)syscall(SYS_clone3, &request, sizeof(request));
}

/* FIRST SECOND: two children with one pid, of which each runs one of the libraries. */
static void reuse_pid(void)
{
	for (int i = 0; i < 2; i++) {
		pid_t child = fork_same_pid();
		void *library;

		if (!child) {
			enter_fn enter = load(args[i], &library);

			await("ready");
			run(enter);
			_exit(0);
		}
		reap(child);
		await("gone");
	}
}

/* STOP_FILE THIS OTHER: two programs exec each other until the file exists. */
static void exec_loop(void)
{
	if (!access(args[0], F_OK)) {
		note_maps();
		return;
	}
	execl(args[2], args[2], "exec-loop", args[0], args[2], args[1], NULL);
	_exit(1);
}

/* Prints the pids of a zombie and of a stopped child, which goes on at the line. */
static void undead(void)
{
	pid_t zombie = fork(), stopped;
	siginfo_t info;

	if (!zombie)
		_exit(0);
	stopped = fork();
	if (!stopped) {
		raise(SIGSTOP);
		run(between_execs);
		_exit(0);
	}
	need(!waitid(P_PID, (id_t)zombie, &info, WEXITED | WNOWAIT) &&
		     !waitid(P_PID, (id_t)stopped, &info, WSTOPPED),
	     "waitid");
	printf("%d %d\n", zombie, stopped);
	await("ready");
	kill(stopped, SIGCONT);
	reap(stopped);
	reap(zombie);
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

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		int arguments;
		void (*live)(void);
	} lives[] = {
		{"dead-leader", 1, dead_leader},
		{"thread-exec", 2, thread_exec},
		{"inherit", 2, inherit},
		{"fork-race", 1, fork_race},
		{"reload", 1, reload},
		{"flicker", 1, flicker},
		{"move", 1, move},
		{"borrow-space", 0, borrow_space},
		{"share-space", 0, share_space},
		{"vast-fork", 3, vast_fork},
		{"relay", 2, relay},
		{"headless-relay", 0, headless_relay},
		{"mayflies", 2, mayflies},
		{"reuse-pid", 2, reuse_pid},
		{"exec-loop", 3, exec_loop},
		{"undead", 0, undead},
		{"names", 1, names},
		{"note", 0, note_maps},
	};

	setlinebuf(stdout);
	args = argv + 2;
	for (size_t i = 0; i < sizeof(lives) / sizeof(lives[0]); i++) {
		if (argc >= 2 + lives[i].arguments && !strcmp(argv[1], lives[i].name)) {
			lives[i].live();
			fflush(stdout);
			/* A library that was moved must not be finalised. */
			_exit(0);
		}
	}
	fputs("usage: lives LIFE [ARGUMENT...]\n", stderr);
	return 2;
}
