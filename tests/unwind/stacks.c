/*
 * stacks SHAPE MILLISECONDS [LIBRARY...]
 *
 * Burns time in innermost(), below a stack of that shape. It is built without frame pointers.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "workloads/busy.h"
#include "workloads/keep_whole.h"

#define APART __attribute__((noinline))
#define DEEP_FRAMES 600

static long milliseconds;
static char **libraries;
static volatile int sink;

APART void innermost(void)
{
	burn(milliseconds);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
APART void descend(int frames)
{
	volatile char bytes[288];

	bytes[0] = 1;
	KEEP_WHOLE(bytes);
	if (frames > 1)
		descend(frames - 1);
	else
		innermost();
	sink += bytes[0];
}

APART void deep(void)
{
	descend(DEEP_FRAMES);
}

APART void huge(void)
{
	volatile char bytes[200 << 10];

	bytes[0] = 1;
	KEEP_WHOLE(bytes);
	innermost();
	sink += bytes[0];
}

APART void handler(int signal)
{
	innermost();
}

APART void altstack(void)
{
	const size_t size = 64 << 10;

	sigaltstack(&(stack_t){.ss_sp = malloc(size), .ss_size = size}, NULL);
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK},
		  NULL);
	raise(SIGUSR1);
}

APART void *in_thread(void *unused)
{
	descend(3);
	return NULL;
}

APART void thread(void)
{
	pthread_t other;

	if (!pthread_create(&other, NULL, in_thread, NULL))
		pthread_join(other, NULL);
}

APART int compare(const void *a, const void *b)
{
	innermost();
	return 0;
}

APART void callback(void)
{
	qsort((int[]){1, 2}, 2, sizeof(int), compare);
}

/* Calls innermost() through generated code, which keeps a frame pointer or does not. */
static void call_through(const void *code, size_t size)
{
	char *page = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(page, code, size);
	__builtin___clear_cache(page, page + size);
	((void (*)(void (*)(void)))page)(innermost);
}

#ifdef __aarch64__
static const unsigned int with_pointer[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd,
					    0xd65f03c0};
static const unsigned int without_pointer[] = {0xa9bf7bfd, 0xd280001d, 0xd63f0000, 0xa8c17bfd,
					       0xd65f03c0};
static const unsigned int leaves_pointer[] = {0xa9bf7bfd, 0x910003fd, 0x94000003,
					      0xa8c17bfd, 0xd65f03c0, 0xa9bf7bfd,
					      0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
/* Calls a stub, which counts down from 0x4000000 and jumps on. */
static const unsigned int with_stub[] = {0xa9bf7bfd, 0x910003fd, 0x94000003, 0xa8c17bfd, 0xd65f03c0,
					 0xd2a08009, 0xf1000529, 0x54ffffe1, 0xd61f0000};
#else
static const unsigned char with_pointer[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
static const unsigned char without_pointer[] = {0x55, 0x31, 0xed, 0xff, 0xd7, 0x5d, 0xc3};
static const unsigned char leaves_pointer[] = {0x55, 0x48, 0x89, 0xe5, 0xe8, 2,	   0,	 0,
					       0,    0x5d, 0xc3, 0x55, 0xff, 0xd7, 0x5d, 0xc3};
static const unsigned char with_stub[] = {0x55, 0x48, 0x89, 0xe5, 0xe8, 2,   0, 0,
					  0,	0x5d, 0xc3, 0xb9, 0,	0,   0, 0x20,
					  0xff, 0xc9, 0x75, 0xfc, 0xff, 0xe7};
#endif

APART void jit(void)
{
	call_through(with_pointer, sizeof(with_pointer));
}

/* The outer of two functions sets the frame pointer, and the inner only saves it, as Java's do. */
APART void careless(void)
{
	call_through(leaves_pointer, sizeof(leaves_pointer));
}

APART void stub(void)
{
	call_through(with_stub, sizeof(with_stub));
}

APART void opaque(void)
{
	call_through(without_pointer, sizeof(without_pointer));
}

APART void fiber_entry(void)
{
	innermost();
	_exit(0);
}

/* Enters a new stack as Ruby does. */
APART void fiber(void)
{
	static _Alignas(16) char stack[64 << 10];

#ifdef __aarch64__
	__asm__ volatile(
		"mov x9,%0\nmov x30,%1\nmov sp,x9\nmov x29,0\nret" ::"r"(stack + sizeof(stack)),
		"r"(fiber_entry)
		: "x9", "x30");
#else
	__asm__ volatile("mov %0,%%rsp\npush $0\njmp *%1" ::"r"(stack + sizeof(stack)),
			 "r"(fiber_entry));
#endif
}

APART void reload(void)
{
#ifndef NO_LIBRARIES
	for (; *libraries; libraries++) {
		void *library = dlopen(*libraries, RTLD_NOW);
		void (*enter)(void (*)(void)) = library ? dlsym(library, "enter") : NULL;

		if (!enter)
			exit(1);
		enter(innermost);
		dlclose(library);
	}
#endif
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} shapes[] = {{"deep", deep},	  {"huge", huge},	  {"altstack", altstack},
		      {"thread", thread}, {"callback", callback}, {"jit", jit},
		      {"opaque", opaque}, {"reload", reload},	  {"fiber", fiber},
		      {"stub", stub},	  {"careless", careless}};

	for (size_t i = 0; argc > 2 && i < sizeof(shapes) / sizeof(*shapes); i++) {
		if (strcmp(argv[1], shapes[i].name) != 0)
			continue;
		milliseconds = strtol(argv[2], NULL, 10);
		libraries = argv + 3;
		shapes[i].run();
		return 0;
	}
	return 2;
}
