/* Processes that are short, share a pid, exec without end, or lie still. */
#include <linux/sched.h>
#include <signal.h>

#include "workloads/lives/lives.h"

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

const struct life process_lives[] = {
	{"mayflies", 2, mayflies}, {"reuse-pid", 2, reuse_pid}, {"exec-loop", 3, exec_loop},
	{"undead", 0, undead},	   {"note", 0, note_maps},	{0},
};
