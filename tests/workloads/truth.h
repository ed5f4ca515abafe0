/*
 * How a workload notes what is true of itself, for tests/oracle/replay.c to hold a recording
 * against. Many processes append to the file that $TRUTH names, each note in one write:
 *
 *	maps PID TIME SIZE		then SIZE bytes of /proc/PID/maps, as they were at TIME
 *	thread PID TIME TID NAME	the thread was alive and had this name, in hex
 *	call PID TIME FROM TO TEXT	what touched these addresses; only to explain a failure
 *
 * Nothing here allocates, so a note does not change the maps that it describes.
 */
#pragma once

#include <fcntl.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define TRUTH_MAPS_MAX (1 << 20)

static inline void need(bool condition, const char *what)
{
	if (!condition) {
		perror(what);
		_exit(1);
	}
}

static inline uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static inline void note(const char *head, const char *body, size_t size)
{
	const struct iovec parts[] = {{(void *)head, strlen(head)}, {(void *)body, size}};
	const char *path = getenv("TRUTH");
	int fd = path ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600) : -1;

	if (!path)
		return;
	need(writev(fd, parts, 2) == (ssize_t)(parts[0].iov_len + size), path);
	close(fd);
}

static inline void note_thread(void)
{
	char name[16], head[128];
	int size;

	need(!prctl(PR_GET_NAME, name), "PR_GET_NAME");
	size = sprintf(head, "thread %d %" PRIu64 " %d ", getpid(), now(), gettid());
	for (const char *at = name; *at; at++)
		size += sprintf(head + size, "%02x", (unsigned char)*at);
	note(head, "\n", 1);
}

static inline size_t read_own_maps(char *text)
{
	int fd = open("/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
	size_t size = 0;
	ssize_t more;

	while ((more = read(fd, text + size, TRUTH_MAPS_MAX - size)) > 0)
		size += (size_t)more;
	need(!more && size < TRUTH_MAPS_MAX, "/proc/thread-self/maps");
	close(fd);
	return size;
}

/*
 * For one thread at a time, while nothing else changes the space. The time lies between two equal
 * readings, since the first may grow the stack.
 */
static inline void note_maps(void)
{
	static char first[TRUTH_MAPS_MAX], second[TRUTH_MAPS_MAX];
	char head[128];
	size_t size;

	do {
		size = read_own_maps(first);
		sprintf(head, "maps %d %" PRIu64 " %zu\n", getpid(), now(), size);
	} while (read_own_maps(second) != size || memcmp(first, second, size) != 0);
	note(head, first, size);
	note_thread();
}
