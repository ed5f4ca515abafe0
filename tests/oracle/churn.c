/*
 * A seeded random workload that notes its own maps at checkpoints (workloads/truth.h).
 *
 *	churn FOLDER SEED ROUNDS [PROGRAM...]
 *
 * In each round, threads race through random calls, fork, vfork and exec; then all stand still for
 * a checkpoint. An exec runs one of the PROGRAMs, which are builds of this one. Checkpoints and
 * rounds count once the file FOLDER/ready holds a byte, which is the tracer's --ready-fd.
 *
 *	CHURN_IDLE	if set, does nothing until then; otherwise works from the start
 *	CHURN_ALL	if set, processes that were forked before then are traced too
 *	CHURN_WITHOUT	calls and tricks to leave out, with commas between them
 *	CHURN_LINGER	if set, prints "still" after the last round, and at a line of input makes a
 *			last checkpoint and exits
 */
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "oracle/churn.h"
#include "workloads/truth.h"

#define RACERS 8
#define MAX_DEPTH 2
#define MAX_PROGRAMS 8
#define STACK_SIZE (256 << 10)

struct racer {
	struct actor actor;
	pthread_t thread;
	_Alignas(16) char stack[STACK_SIZE]; /* for the sibling, or for a child of vfork */
};

static struct {
	char **argv; /* from main */
	int programs;
	char ready_path[PATH_MAX];
	unsigned int depth, rounds; /* of forks from the first process; how many are left */
	bool traced; /* once the tracer is ready */
	bool on_main_stack;
	pthread_barrier_t start;
	atomic_uint racing, turn;
	atomic_bool still; /* nothing else changes the space */
	struct actor actor;
	struct racer racers[MAX_DEPTH + 1][RACERS];
} self;

/* What a child is told; it cannot ask for itself, since it may be the last to hear. */
struct birth {
	struct actor *actor;
	bool traced;
};

static void live(void);

static bool ready(void)
{
	struct stat file;

	return !stat(self.ready_path, &file) && file.st_size;
}

static bool child_is_traced(void)
{
	return getenv("CHURN_ALL") || (self.traced && ready());
}

static void checkpoint(bool traced)
{
	if (traced && ready())
		note_maps();
}

static void reap(pid_t child)
{
	int status = 0;

	need(child > 0 && waitpid(child, &status, __WALL) == child, "a child");
	if (status) {
		dprintf(STDERR_FILENO, "churn: %d ended with status %#x\n", child, status);
		_exit(1);
	}
}

static _Noreturn void leave(struct actor *actor)
{
	actor__flush_log(actor);
	_exit(0);
}

/* The state of a life travels after the number of rounds: ROUNDS,DEPTH,TRACED. */
static _Noreturn void exec(struct actor *actor, unsigned int rounds, unsigned int depth,
			   bool traced)
{
	char seed[16], state[48], *argv[MAX_PROGRAMS + 5] = {NULL};

	memcpy(argv, self.argv, (size_t)(4 + self.programs) * sizeof(*argv));
	sprintf(seed, "%u", actor__pick(actor, UINT32_MAX));
	sprintf(state, "%u,%u,%d", rounds, depth, traced);
	if (self.programs)
		argv[0] = self.argv[4 + actor__pick(actor, (uint32_t)self.programs)];
	argv[2] = seed;
	argv[3] = state;
	actor__flush_log(actor);
	if (actor__one_in(actor, 2))
		execv(self.ready_path, argv);
	execv(argv[0], argv);
	need(false, argv[0]);
	abort();
}

static void make_calls(struct actor *actor, uint32_t most)
{
	for (uint32_t left = actor__pick(actor, most + 1); left; left--)
		calls__make_one(actor);
}

static void rename_thread(struct actor *actor)
{
	char name[16] = {0};

	for (uint32_t size = actor__pick(actor, sizeof(name)); size; size--)
		name[size - 1] = (char)(1 + actor__pick(actor, 255));
	prctl(PR_SET_NAME, name);
}

/* The child's first checkpoint shows what it got from a space that was changing at the time. */
static void fork_child(struct actor *actor)
{
	uint64_t seed = actor__pick(actor, UINT32_MAX);
	bool traced = child_is_traced();
	pid_t child = fork();

	if (child) {
		reap(child);
		return;
	}
	self.on_main_stack &= actor == &self.actor;
	/* Its slots may be kept from children, or be in the middle of a call. */
	memset(&self.actor, 0, sizeof(self.actor));
	self.actor.random = seed;
	self.traced = traced;
	self.depth++;
	self.rounds = actor__one_in(&self.actor, 3);
	checkpoint(traced);
	live();
	if (actor__one_in(&self.actor, 4) && churn__allows("exec"))
		exec(&self.actor, actor__pick(&self.actor, 2), self.depth, traced);
	leave(&self.actor);
}

/* What it maps stays with its parent. */
static int be_vforked(void *context)
{
	const struct birth *birth = context;

	make_calls(birth->actor, 4);
	if (self.still)
		checkpoint(birth->traced);
	if (actor__one_in(birth->actor, 2) && churn__allows("exec"))
		exec(birth->actor, 0, MAX_DEPTH, birth->traced);
	leave(birth->actor);
}

static void vfork_child(struct actor *actor, char *stack)
{
	struct birth birth = {actor, child_is_traced()};

	reap(clone(be_vforked, stack + STACK_SIZE, CLONE_VM | CLONE_VFORK | SIGCHLD, &birth));
}

static void act(struct actor *actor, char *spare_stack)
{
	uint32_t lot = actor__pick(actor, self.depth ? 200 : 70);

	if (lot == 0 && self.depth < MAX_DEPTH && churn__allows("fork"))
		fork_child(actor);
	else if (lot == 1 && self.depth < MAX_DEPTH && churn__allows("vfork"))
		vfork_child(actor, spare_stack);
	else if (lot == 2)
		rename_thread(actor);
	else
		calls__make_one(actor);
}

static void wait_for(const atomic_uint *value, unsigned int wanted)
{
	while (*value != wanted)
		usleep(200);
}

static void *race(void *context)
{
	struct racer *racer = context;

	pthread_barrier_wait(&self.start);
	for (uint32_t left = 10 + actor__pick(&racer->actor, 70); left; left--)
		act(&racer->actor, racer->stack);
	actor__flush_log(&racer->actor);
	if (self.traced && ready())
		note_thread();
	return NULL;
}

/* libc does not know of this process, so it keeps to plain system calls. */
static int race_as_sibling(void *context)
{
	struct birth birth = *(struct birth *)context;

	make_calls(birth.actor, 200);
	self.racing = 0;
	wait_for(&self.turn, 1);
	checkpoint(birth.traced);
	if (actor__one_in(birth.actor, 3) && churn__allows("exec"))
		exec(birth.actor, 0, MAX_DEPTH, birth.traced);
	leave(birth.actor);
}

static void run_race(void)
{
	struct racer *racers = self.racers[self.depth];
	size_t count = self.depth ? 2 : RACERS, threads = count;
	struct birth birth = {&racers[count - 1].actor, child_is_traced()};
	pthread_attr_t attr;
	pid_t sibling = 0;

	self.still = false;
	self.racing = self.turn = 0;
	for (size_t i = 0; i < count; i++)
		racers[i].actor.random = actor__pick(&self.actor, UINT32_MAX);
	if (actor__one_in(&self.actor, 3) && churn__allows("clone-vm")) {
		self.racing = 1;
		sibling = clone(race_as_sibling, racers[--threads].stack + STACK_SIZE,
				CLONE_VM | SIGCHLD, &birth);
		need(sibling > 0, "clone");
	}
	pthread_barrier_init(&self.start, NULL, (unsigned int)threads);
	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, STACK_SIZE);
	for (size_t i = 0; i < threads; i++)
		need(!pthread_create(&racers[i].thread, &attr, race, &racers[i]), "pthread_create");
	for (size_t i = 0; i < threads; i++)
		pthread_join(racers[i].thread, NULL);
	wait_for(&self.racing, 0);
	checkpoint(self.traced);
	self.turn = 1;
	if (sibling)
		reap(sibling);
}

/* A checkpoint after each call catches what a later call would paint over. */
static void run_alone(void)
{
	self.still = true;
	if (self.on_main_stack && actor__one_in(&self.actor, 2) && churn__allows("stack")) {
		calls__grow_stack(&self.actor);
		checkpoint(self.traced);
	}
	for (uint32_t left = self.depth ? 2 : 12; left; left--) {
		act(&self.actor, self.racers[self.depth][0].stack);
		checkpoint(self.traced);
	}
	actor__flush_log(&self.actor);
}

static void *exec_from_thread(void *context)
{
	struct racer *racer = context;

	make_calls(&racer->actor, 10);
	exec(&racer->actor, self.rounds, self.depth, self.traced);
}

/* A thread that execs takes the place of the leader, which is busy to the end. */
static void replace_program(void)
{
	struct racer *racer = &self.racers[self.depth][0];

	if (actor__one_in(&self.actor, 2))
		exec(&self.actor, self.rounds, self.depth, self.traced);
	need(!pthread_create(&racer->thread, NULL, exec_from_thread, racer), "pthread_create");
	for (;;)
		make_calls(&self.actor, 10);
}

static void live(void)
{
	while (self.rounds) {
		if (self.depth || ready())
			self.rounds--;
		run_race();
		run_alone();
		if (actor__one_in(&self.actor, 6) && churn__allows("exec"))
			replace_program();
	}
}

int main(int argc, char **argv)
{
	char byte, *state;

	if (argc < 4 || argc > 4 + MAX_PROGRAMS) {
		fputs("usage: churn FOLDER SEED ROUNDS [PROGRAM...]\n", stderr);
		return 2;
	}
	self.argv = argv;
	self.programs = argc - 4;
	self.rounds = (unsigned int)strtoul(argv[3], &state, 10);
	self.depth = *state ? (unsigned int)strtoul(state + 1, &state, 10) : 0;
	self.traced = strcmp(state, ",0") != 0;
	self.on_main_stack = true;
	self.actor.random = strtoull(argv[2], NULL, 10);
	snprintf(self.ready_path, sizeof(self.ready_path), "%s/ready", argv[1]);
	checkpoint(self.traced);
	calls__prepare(argv[1]);
	while (getenv("CHURN_IDLE") && !ready())
		usleep(1000);
	live();
	if (!self.depth && getenv("CHURN_LINGER")) {
		need(write(STDOUT_FILENO, "still\n", 6) == 6 && read(STDIN_FILENO, &byte, 1) >= 0,
		     "linger");
		checkpoint(self.traced);
	}
	leave(&self.actor);
}
