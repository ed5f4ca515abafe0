/*
 * A thread called "victim" waits in victim_waits() for a cause that is planted in planted_cause(),
 * while one called "innocent" works and sleeps beside it. It prints "culprit PID TID", and then
 * "victim TID START END" for that wait, in nanoseconds.
 *
 *   convoy    three threads are ahead in the queue for a lock, whose holder works
 *   chain     the holder of the lock waits for another process, which works
 *   pipe      a process works, and then writes to a pipe
 *   unix      the same with a Unix socket
 *   tcp       the same with TCP, over the loopback
 *   fsync     the holder of the lock flushes a large file
 *   sleep     the holder of the lock sleeps
 *   retries   the holder works, and the victim tries for the lock with a timeout of 70 ms
 *
 * The other process joins the cgroup whose cgroup.procs is named by $SERVER_CGROUP.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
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
#define MS 1000000LL
#define QUEUE 3

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t held;
static const char *mode;
static int ends[2], file;
static atomic_bool over;

static bool is(const char *name)
{
	return !strcmp(mode, name);
}

static void check(bool fine)
{
	if (!fine) {
		perror(mode);
		exit(1);
	}
}

static int64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static void work(int64_t length)
{
	for (int64_t end = read_clock(CLOCK_MONOTONIC) + length; read_clock(CLOCK_MONOTONIC) < end;)
		for (int i = 0; i < 1000; i++)
			STAY();
}

NAMED static void planted_cause(void)
{
	printf("culprit %d %d\n", getpid(), gettid());
	if (is("fsync"))
		check(!fsync(file));
	else if (is("sleep"))
		usleep(300000);
	else
		work(300 * MS);
	STAY();
}

NAMED static void *innocent_work(void *unused)
{
	prctl(PR_SET_NAME, "innocent");
	while (!over) {
		work(2 * MS);
		usleep(2000);
	}
	return unused;
}

NAMED static void receive(void)
{
	check(read(ends[0], &(char){0}, 1) == 1);
}

NAMED static void *hold_lock(void *unused)
{
	prctl(PR_SET_NAME, "holder");
	pthread_mutex_lock(&lock);
	sem_post(&held);
	if (is("chain"))
		receive();
	else
		planted_cause();
	pthread_mutex_unlock(&lock);
	return unused;
}

NAMED static void *pass_through(void *unused)
{
	prctl(PR_SET_NAME, "queued");
	sem_post(&held);
	pthread_mutex_lock(&lock);
	pthread_mutex_unlock(&lock);
	return unused;
}

static int try_for_lock(void)
{
	int64_t until = read_clock(CLOCK_REALTIME) + 70 * MS;

	return pthread_mutex_timedlock(
		&lock, &(struct timespec){until / (1000 * MS), until % (1000 * MS)});
}

NAMED static void victim_waits(bool for_lock)
{
	int64_t start = read_clock(CLOCK_MONOTONIC);

	if (!for_lock)
		receive();
	else if (is("retries"))
		while (try_for_lock())
			;
	else
		pthread_mutex_lock(&lock);
	printf("victim %d %ld %ld\n", gettid(), start, read_clock(CLOCK_MONOTONIC));
	if (for_lock)
		pthread_mutex_unlock(&lock);
}

static void connect_over_loopback(void)
{
	struct sockaddr_in address = {.sin_family = AF_INET,
				      .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	socklen_t size = sizeof(address);
	int listener = socket(AF_INET, SOCK_STREAM, 0);

	ends[1] = socket(AF_INET, SOCK_STREAM, 0);
	check(!bind(listener, (void *)&address, size) && !listen(listener, 1) &&
	      !getsockname(listener, (void *)&address, &size) &&
	      !connect(ends[1], (void *)&address, size) &&
	      (ends[0] = accept(listener, NULL, NULL)) >= 0);
}

NAMED static void serve(void)
{
	const char *cgroup = getenv("SERVER_CGROUP");

	prctl(PR_SET_NAME, "server");
	check(!cgroup || write(open(cgroup, O_WRONLY), "0", 1) == 1);
	check(write(ends[1], "", 1) == 1);
	planted_cause();
	check(write(ends[1], "", 1) == 1);
	exit(0);
}

static void start_server(void)
{
	if (is("tcp"))
		connect_over_loopback();
	else
		check(!(is("unix") ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends)));
	if (!fork())
		serve();
	receive();
}

static void dirty_file(void)
{
	static char block[1 << 20];

	file = open(".", O_TMPFILE | O_WRONLY, 0600);
	for (int i = 0; i < 64; i++)
		check(write(file, block, sizeof(block)) > 0);
}

int main(int argc, char **argv)
{
	pthread_t threads[2 + QUEUE];
	size_t count = 0;
	bool for_lock;

	mode = argc > 1 ? argv[1] : "convoy";
	for_lock = !is("pipe") && !is("unix") && !is("tcp");
	setlinebuf(stdout);
	sem_init(&held, 0, 0);
	if (is("fsync"))
		dirty_file();
	if (!for_lock || is("chain"))
		start_server();
	prctl(PR_SET_NAME, "victim");
	pthread_create(&threads[count++], NULL, innocent_work, NULL);
	for (int i = 0; for_lock && i <= (is("convoy") ? QUEUE : 0); i++) {
		pthread_create(&threads[count++], NULL, i ? pass_through : hold_lock, NULL);
		sem_wait(&held);
	}
	/* If the lock came free while it waited for a CPU after a timeout, no thread would wake it.
	 */
	if (is("retries"))
		sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1});
	victim_waits(for_lock);
	over = true;
	while (count)
		pthread_join(threads[--count], NULL);
	wait(NULL);
	return 0;
}
