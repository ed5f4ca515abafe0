/* Goes once through each shape of frame that is hard to unwind. Any C library will do. */
#include <alloca.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "unwind/assembly.h"

#define APART __attribute__((noinline))

static volatile long sink;

static APART void touch(volatile char *bytes)
{
	sink += bytes[0] = 1;
}

static int compare(const void *a, const void *b)
{
	return strcmp(a, b);
}

static APART void called_back(void)
{
	char words[][8] = {"one", "two", "three", "four", "five"};

	qsort(words, sizeof(words) / sizeof(*words), sizeof(*words), compare);
	touch(words[0]);
}

static APART void realigned(size_t size)
{
	_Alignas(64) char fixed[64];

	touch(alloca(size));
	touch(fixed);
}

static APART void in_the_library(void)
{
	char *text = malloc(100);
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	snprintf(text, 100, "%s %d %.2f", "pi", (int)sink, 3.14);
	sink += (long)strtod(text + 3, NULL);
	free(text);
}

static void handle(int signal)
{
	realigned((size_t)signal);
}

static APART void signalled(int flags)
{
	static char other_stack[1 << 16];

	sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof(other_stack)}, NULL);
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = flags}, NULL);
	raise(SIGUSR1);
	sink++;
}

/* Makes a function that keeps a frame pointer and calls its argument. */
static APART void through_generated_code(void)
{
#ifdef __x86_64__
	static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
#else
	static const unsigned int code[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd,
					    0xd65f03c0};
#endif
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(page, code, sizeof(code));
	__builtin___clear_cache(page, page + sizeof(code));
	((void (*)(void (*)(void)))page)(called_back);
	sink++;
}

int main(int argc, char **argv)
{
	called_back();
	realigned((size_t)argc * 100);
	in_the_library();
	signalled(0);
	signalled(SA_ONSTACK);
	through_generated_code();
	sp_in_register(called_back);
	sp_on_stack(called_back);
	calls_helpers(called_back);
	return atexit(called_back);
}
