/*
 * Moves its own text to other memory, as huge-page loaders do. Each argument is a step:
 *
 *	whole	 all of the text, by mremap() from a copy
 *	part	 only the 2 MiB that hold moved_code
 *	huge	 the same, into hugetlb pages
 *	refill	 the same, by mapping over the original and copying back
 *	altered	 as part, but with one byte changed: that is other code
 *	restore	 maps those 2 MiB from the file again
 *	say	 prints "pid PID"
 *	wait	 reads a line
 *	burn	 runs moved_code
 */
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>

#include "workloads/busy.h"
#include "workloads/truth.h"

#define HUGE_SIZE (2UL << 20)

extern char __start_hot[];

__attribute__((noinline, section("hot"))) void moved_code(void)
{
	burn(150);
}

/* Aligns the section, and fills it to one huge page. */
__asm__(".pushsection hot, 1, \"ax\"\n.balign 2 << 20, 0\n.popsection");

static void *copy_of(const char *start, size_t size)
{
	void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	need(copy != MAP_FAILED, "mmap");
	return memcpy(copy, start, size);
}

static void seal(char *start, size_t size)
{
	__builtin___clear_cache(start, start + size);
	need(!mprotect(start, size, PROT_READ | PROT_EXEC), "mprotect");
}

static void move(char *start, size_t size, bool altered)
{
	char *copy = copy_of(start, size);

	if (altered)
		copy[size / 2] ^= 1;
	seal(copy, size);
	need(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == start, "mremap");
}

static void refill(char *start, size_t size, int flags)
{
	char *copy = copy_of(start, size);

	need(mmap(start, size, PROT_READ | PROT_WRITE,
		  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | flags, -1, 0) == start,
	     "mmap");
	seal(memcpy(start, copy, size), size);
	munmap(copy, size);
}

static int move_text(struct dl_phdr_info *program, size_t size, void *unused)
{
	const uintptr_t mask = (uintptr_t)getpagesize() - 1;

	for (int i = 0; i < program->dlpi_phnum; i++) {
		const ElfW(Phdr) *load = &program->dlpi_phdr[i];
		uintptr_t start = program->dlpi_addr + load->p_vaddr;
		uintptr_t end = (start + load->p_memsz + mask) & ~mask;

		if (load->p_type == PT_LOAD && load->p_flags & PF_X)
			move((char *)(start & ~mask), end - (start & ~mask), false);
	}
	return 1;
}

static int restore(struct dl_phdr_info *program, size_t size, void *unused)
{
	int fd = open("/proc/self/exe", O_RDONLY);

	for (int i = 0; i < program->dlpi_phnum; i++) {
		const ElfW(Phdr) *load = &program->dlpi_phdr[i];
		uintptr_t into = (uintptr_t)__start_hot - program->dlpi_addr - load->p_vaddr;

		if (load->p_type == PT_LOAD && into < load->p_memsz)
			need(mmap(__start_hot, HUGE_SIZE, PROT_READ | PROT_EXEC,
				  MAP_PRIVATE | MAP_FIXED, fd,
				  (off_t)(load->p_offset + into)) == __start_hot,
			     "mmap");
	}
	return 1;
}

int main(int argc, char **argv)
{
	char line[16];

	setlinebuf(stdout);
	for (int i = 1; i < argc; i++) {
		if (!strcmp(argv[i], "whole"))
			dl_iterate_phdr(move_text, NULL);
		else if (!strcmp(argv[i], "part") || !strcmp(argv[i], "altered"))
			move(__start_hot, HUGE_SIZE, *argv[i] == 'a');
		else if (!strcmp(argv[i], "refill") || !strcmp(argv[i], "huge"))
			refill(__start_hot, HUGE_SIZE, *argv[i] == 'h' ? MAP_HUGETLB : 0);
		else if (!strcmp(argv[i], "restore"))
			dl_iterate_phdr(restore, NULL);
		else if (!strcmp(argv[i], "say"))
			printf("pid %d\n", getpid());
		else if (!strcmp(argv[i], "wait"))
			(void)!fgets(line, sizeof(line), stdin);
		else
			moved_code();
	}
	return 0;
}
