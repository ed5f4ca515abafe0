/*
 * Much to attach to. Prints "ready" and waits for the end of stdin.
 *
 * usage: crowd THREADS MAPPINGS PROCESSES
 *
 * Thread N is named crowd-N. The threads' stacks are one mapping, so the counts are independent.
 * Of the mappings, which are single pages of this program, every tenth is executable.
 */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static sem_t named;

static void *idle(void *index)
{
	char name[32];

	snprintf(name, sizeof(name), "crowd-%ld", (long)index);
	prctl(PR_SET_NAME, name);
	sem_post(&named);
	for (;;)
		pause();
	return NULL;
}

static void start_threads(long count)
{
	size_t size = PTHREAD_STACK_MIN + 16384;
	char *stacks = mmap(NULL, size * (count + 1), PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
	pthread_attr_t attr;
	pthread_t thread;

	if (stacks == MAP_FAILED)
		err(1, "mmap");
	sem_init(&named, 0, 0);
	pthread_attr_init(&attr);
	for (long i = 0; i < count; i++) {
		pthread_attr_setstack(&attr, stacks + i * size, size);
		if (pthread_create(&thread, &attr, idle, (void *)i))
			errx(1, "cannot start thread %ld", i);
	}
	for (long i = 0; i < count; i++)
		sem_wait(&named);
}

/* Each shows offset 0, so the kernel cannot merge neighbours. */
static void map_pages(long count)
{
	int fd = open("/proc/self/exe", O_RDONLY);

	for (long i = 0; i < count; i++)
		if (mmap(NULL, 1, i % 10 ? PROT_READ : PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) ==
		    MAP_FAILED)
			err(1, "mapping %ld", i);
	close(fd);
}

static void wait_for_the_end(void)
{
	char byte;

	while (read(STDIN_FILENO, &byte, 1) > 0)
		continue;
}

static void start_processes(long count)
{
	for (long i = 0; i < count; i++) {
		pid_t child = fork();

		if (child < 0)
			err(1, "process %ld", i);
		if (!child) {
			wait_for_the_end();
			_exit(0);
		}
	}
}

int main(int argc, char **argv)
{
	if (argc != 4)
		errx(2, "usage: crowd THREADS MAPPINGS PROCESSES");
	start_processes(strtol(argv[3], NULL, 10));
	start_threads(strtol(argv[1], NULL, 10));
	map_pages(strtol(argv[2], NULL, 10));
	if (write(STDOUT_FILENO, "ready\n", 6) < 0)
		return 1;
	wait_for_the_end();
	while (wait(NULL) > 0)
		continue;
	return 0;
}
