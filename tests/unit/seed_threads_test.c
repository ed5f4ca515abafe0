/* The seed on real processes, still and changing, with several workers. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/macros.h"
#include "procfs/seed.h"
#include "support/unit.h"

#define NOBODY 65534
#define START(...) start((const char *const[]){__VA_ARGS__, NULL})

static struct {
	uint32_t pid;
	int input;
	FILE *output;
} child;

static char *workload(const char *name, char path[static PATH_MAX])
{
	char relative[PATH_MAX];

	snprintf(relative, sizeof(relative), "%s/workloads/%s",
		 getenv("SYNTHTRACE_BUILD") ?: "build", name);
	return realpath(relative, path);
}

static void start(const char *const *argv)
{
	int input[2] = {-1, -1}, output[2] = {-1, -1};
	char path[PATH_MAX];
	pid_t pid;

	assert_non_null(workload(argv[0], path));
	assert_int_equal(pipe2(input, O_CLOEXEC) || pipe2(output, O_CLOEXEC), 0);
	pid = fork();
	if (!pid) {
		setpgid(0, 0);
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		dup2(input[0], STDIN_FILENO);
		dup2(output[1], STDOUT_FILENO);
		_exit(execv(path, (char **)argv));
	}
	assert_true(pid > 0);
	close(input[0]);
	close(output[1]);
	child.pid = (uint32_t)pid;
	child.input = input[1];
	child.output = fdopen(output[0], "r");
}

static void hear(const char *word)
{
	char line[64];

	do
		assert_non_null(fgets(line, sizeof(line), child.output));
	while (strncmp(line, word, strlen(word)) != 0);
}

static uint32_t hear_number(void)
{
	char word[32];

	assert_int_equal(fscanf(child.output, "%31s", word), 1);
	return (uint32_t)strtoul(word, NULL, 10);
}

static void tell(void)
{
	assert_int_equal(write(child.input, "\n", 1), 1);
}

static int stop(void **state)
{
	if (!child.pid)
		return 0;
	kill(-(pid_t)child.pid, SIGKILL);
	kill((pid_t)child.pid, SIGKILL);
	while (waitpid(-1, NULL, __WALL) > 0)
		;
	close(child.input);
	fclose(child.output);
	child.pid = 0;
	return 0;
}

static struct scan scan_one(uint32_t pid, bool text)
{
	struct scan_request request = {.pids = &pid, .pid_count = 1, .workers = 3};
	struct scan scan = {0};

	assert_int_equal((text ? procfs__scan_text : procfs__scan)(&request, &scan, NULL), 0);
	return scan;
}

static bool has_map(const struct scanned_process *process, const char *name)
{
	for (size_t i = 0; i < process->maps.count; i++) {
		if (!strcmp(process->maps.items[i].image->name, name))
			return true;
	}
	return false;
}

static const struct scanned_thread *thread_of(const struct scanned_process *process, uint32_t tid)
{
	for (size_t i = 0; i < process->threads.count; i++) {
		if (process->threads.items[i].tid == tid)
			return &process->threads.items[i];
	}
	return NULL;
}

static void assert_same(const struct scanned_process *a, const struct scanned_process *b)
{
	assert_int_equal(a->pid, b->pid);
	assert_string_equal(a->comm, b->comm);
	assert_int_equal(a->threads.count, b->threads.count);
	assert_int_equal(a->maps.count, b->maps.count);
	for (size_t i = 0; i < a->threads.count; i++)
		assert_memory_equal(&a->threads.items[i], &b->threads.items[i],
				    sizeof(struct scanned_thread));
	for (size_t i = 0; i < a->maps.count; i++) {
		const struct mapping *left = &a->maps.items[i], *right = &b->maps.items[i];

		assert_memory_equal(left, right, offsetof(struct mapping, image));
		assert_true(image_info__equal(&left->image->info, &right->image->info));
	}
}

static size_t read_pids(const char *file, uint32_t *pids, size_t room)
{
	char path[64], word[32];
	size_t count = 0;
	FILE *list;

	snprintf(path, sizeof(path), "/proc/%u/task/%u/%s", child.pid, child.pid, file);
	list = fopen(path, "r");
	while (list && count < room && fscanf(list, "%31s", word) == 1)
		pids[count++] = (uint32_t)strtoul(word, NULL, 10);
	if (list)
		fclose(list);
	return count;
}

static void workers_and_methods_agree_with_few_descriptors(void **state)
{
	uint32_t pids[64];
	struct scan_request request = {.pids = pids, .workers = 1};
	struct rlimit old, few;
	struct scan first = {0};

	START("crowd", "700", "3000", "40");
	hear("ready");
	request.pid_count = read_pids("children", pids, ARRAY_SIZE(pids) - 1);
	pids[request.pid_count++] = child.pid;
	getrlimit(RLIMIT_NOFILE, &old);
	few = (struct rlimit){64, old.rlim_max};
	setrlimit(RLIMIT_NOFILE, &few);
	assert_int_equal(procfs__scan_text(&request, &first, NULL), 0);
	assert_int_equal(first.processes.count, request.pid_count);
	for (request.workers = 1; request.workers < 2000; request.workers *= 3) {
		struct scan other = {0};

		assert_int_equal(procfs__scan(&request, &other, NULL), 0);
		assert_int_equal(other.processes.count, first.processes.count);
		for (size_t i = 0; i < first.processes.count; i++)
			assert_same(&first.processes.items[i], &other.processes.items[i]);
		scan__release(&other);
	}
	setrlimit(RLIMIT_NOFILE, &old);
	scan__release(&first);
}

static void every_thread_of_a_crowd_is_named(void **state)
{
	bool named[700] = {false};
	struct scan scan;

	START("crowd", "700", "3000", "0");
	hear("ready");
	scan = scan_one(child.pid, false);
	assert_int_equal(scan.processes.items[0].threads.count, ARRAY_SIZE(named));
	assert_in_range(scan.processes.items[0].maps.count, 300, 310);
	for (size_t i = 0; i < ARRAY_SIZE(named); i++) {
		const char *name = scan.processes.items[0].threads.items[i].comm;

		assert_memory_equal(name, "crowd-", 6);
		named[strtoul(name + 6, NULL, 10) % ARRAY_SIZE(named)] = true;
	}
	assert_null(memchr(named, false, sizeof(named)));
	scan__release(&scan);
}

static void a_32_bit_program_reads_the_same_both_ways(void **state)
{
	char path[PATH_MAX];
	struct scan scans[2];

	if (!workload("crowd-32", path))
		skip(); /* the compiler cannot build one */
	START("crowd-32", "2", "20", "0");
	hear("ready");
	scans[0] = scan_one(child.pid, false);
	scans[1] = scan_one(child.pid, true);
	assert_same(scans[0].processes.items, scans[1].processes.items);
	scan__release(&scans[0]);
	scan__release(&scans[1]);
}

static void a_dead_leader_has_the_maps_of_its_threads(void **state)
{
	const struct scanned_process *process;
	struct scan before, after = {0};
	uint32_t pid;

	START("lives", "dead-leader", "unused");
	hear("ready");
	before = scan_one(child.pid, false);
	tell();
	hear("gone");
	after = scan_one(child.pid, false);
	process = after.processes.items;
	assert_true(process->leader_gone && !before.processes.items[0].leader_gone);
	assert_same(before.processes.items, process);
	assert_int_equal(process->start_stack, before.processes.items[0].start_stack);
	assert_int_equal(procfs__leader_of(process->threads.items[1].tid, &pid), 0);
	assert_int_equal(pid, child.pid);
	assert_int_equal(procfs__leader_of(child.pid, &pid), 0);
	scan__release(&after);
	after = scan_one(before.processes.items[0].threads.items[0].tid, false);
	assert_int_equal(after.processes.count, 0);
	scan__release(&before);
	scan__release(&after);
}

static void zombies_are_left_out_and_the_stopped_are_not(void **state)
{
	uint32_t zombie, stopped, pid;
	struct scan scan;

	START("lives", "undead");
	zombie = hear_number();
	stopped = hear_number();
	scan = scan_one(zombie, false);
	assert_int_equal(scan.processes.count, 0);
	assert_int_equal(procfs__leader_of(zombie, &pid), -ESRCH);
	assert_int_equal(procfs__leader_of(INT_MAX, &pid), -ESRCH);
	scan__release(&scan);
	scan = scan_one(stopped, false);
	assert_true(has_map(scan.processes.items, "[vdso]"));
	assert_int_equal(scan.processes.items[0].ppid, child.pid);
	scan__release(&scan);
}

/* A debugger keeps a dead thread listed until it waits for it. */
static void a_thread_that_has_exited_is_left_out(void **state)
{
	struct scan scan;
	siginfo_t info;
	uint32_t tid;

	START("lives", "names", ") Z\n\\\xff");
	tid = hear_number();
	hear("ready");
	scan = scan_one(child.pid, false);
	assert_string_equal(scan.processes.items[0].comm, ") Z\n\\\xff");
	assert_string_equal(thread_of(scan.processes.items, tid)->comm, ") Z\n\\\xff");
	scan__release(&scan);
	if (ptrace(PTRACE_SEIZE, tid, 0, 0))
		skip(); /* ptrace is not allowed */
	tell();
	assert_int_equal(waitid(P_PID, tid, &info, WEXITED | WNOWAIT | __WALL), 0);
	scan = scan_one(child.pid, false);
	assert_true(!scan.processes.count || !scan.processes.items[0].threads.count);
	scan__release(&scan);
}

static void thread_churn_hides_no_thread(void **state)
{
	struct scan scans[60];
	size_t judged = 0;
	char line[64];

	START("lives", "relay", "400", "0");
	hear("ready");
	for (size_t i = 0; i < ARRAY_SIZE(scans); i++)
		scans[i] = scan_one(child.pid, false);
	tell();
	while (fgets(line, sizeof(line), child.output)) {
		char *at = line;
		uint32_t tid = (uint32_t)strtoul(at, &at, 10);
		uint64_t alive_at = strtoull(at, &at, 10);

		for (size_t i = 0; i < ARRAY_SIZE(scans) && at[1] == '1'; i++) {
			if (alive_at < scans[i].processes.items[0].began) {
				assert_non_null(thread_of(scans[i].processes.items, tid));
				judged++;
			}
		}
	}
	assert_true(judged);
	for (size_t i = 0; i < ARRAY_SIZE(scans); i++)
		scan__release(&scans[i]);
}

static void a_process_of_only_fleeting_threads_is_found(void **state)
{
	char path[PATH_MAX];

	START("lives", "headless-relay");
	hear("ready");
	for (int i = 0; i < 100; i++) {
		struct scan scan = scan_one(child.pid, i % 2);

		assert_int_equal(scan.processes.count, 1);
		assert_true(has_map(scan.processes.items, workload("lives", path)));
		assert_true(has_map(scan.processes.items, "[vdso]"));
		assert_true(!scan.processes.items[0].leader_gone ||
			    scan.processes.items[0].threads.count);
		scan__release(&scan);
	}
}

static void an_exec_never_mixes_two_programs(void **state)
{
	char paths[2][PATH_MAX];
	size_t seen[2] = {0};

	START("lives", "exec-loop", "/nonexistent", workload("lives", paths[0]),
	      workload("lives-fixed", paths[1]));
	for (size_t i = 0; seen[0] < 200 || seen[1] < 200; i++) {
		struct scan scan = scan_one(child.pid, i % 2);
		const struct scanned_process *process = scan.processes.items;
		bool fixed;

		assert_int_equal(scan.processes.count, 1);
		fixed = !strcmp(process->comm, "lives-fixed");
		if (process->start_code && (fixed || !strcmp(process->comm, "lives"))) {
			assert_true(has_map(process, paths[fixed]));
			assert_false(has_map(process, paths[!fixed]));
			assert_true(has_map(process, "[vdso]"));
			assert_int_equal(process->start_code < UINT32_MAX, fixed);
			seen[fixed]++;
		}
		scan__release(&scan);
	}
}

static void check_denied(const char *comm)
{
	struct scan scan;

	assert_int_equal(setresuid(NOBODY, NOBODY, 0), 0);
	scan = scan_one(child.pid, false);
	assert_int_equal(setresuid(0, 0, 0), 0);
	assert_int_equal(scan.processes.count, 1);
	assert_true(scan.processes.items[0].maps_denied);
	assert_int_equal(scan.processes.items[0].maps.count, 0);
	assert_string_equal(scan.processes.items[0].comm, comm);
	assert_int_equal(scan.processes.items[0].threads.count, *comm ? 2 : 0);
	scan__release(&scan);
}

static void a_process_that_is_closed_to_us_says_so(void **state)
{
	if (geteuid())
		skip(); /* needs root, to become another user */
	START("crowd", "2", "0", "0");
	hear("ready");
	check_denied("crowd");
	if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL))
		skip(); /* no mount namespace */
	for (int level = 1; level <= 2; level++) {
		assert_int_equal(mount("proc", "/proc", "proc", 0,
				       level == 1 ? "hidepid=1,gid=12345" : "hidepid=2,gid=12345"),
				 0);
		check_denied("");
		assert_int_equal(umount("/proc"), 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(workers_and_methods_agree_with_few_descriptors, stop),
		cmocka_unit_test_teardown(every_thread_of_a_crowd_is_named, stop),
		cmocka_unit_test_teardown(a_32_bit_program_reads_the_same_both_ways, stop),
		cmocka_unit_test_teardown(a_dead_leader_has_the_maps_of_its_threads, stop),
		cmocka_unit_test_teardown(zombies_are_left_out_and_the_stopped_are_not, stop),
		cmocka_unit_test_teardown(a_thread_that_has_exited_is_left_out, stop),
		cmocka_unit_test_teardown(thread_churn_hides_no_thread, stop),
		cmocka_unit_test_teardown(a_process_of_only_fleeting_threads_is_found, stop),
		cmocka_unit_test_teardown(an_exec_never_mixes_two_programs, stop),
		cmocka_unit_test_teardown(a_process_that_is_closed_to_us_says_so, stop),
	};

	/* The workloads' children come to us when they are killed, so none is left a zombie. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
