#include "elf/mapped_file.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

static void replace_lost_page(int number, siginfo_t *info, void *context)
{
	uintptr_t page = (uintptr_t)getpagesize();

	if (info->si_code == BUS_ADRERR &&
	    mmap((void *)((uintptr_t)info->si_addr & -page), page, PROT_READ,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED)
		return;
	signal(number, SIG_DFL);
	raise(number);
}

void *elf_file__map(const struct elf_file *file)
{
	struct sigaction action = {.sa_sigaction = replace_lost_page, .sa_flags = SA_SIGINFO};
	void *mapped;

	if (file->memory || sigaction(SIGBUS, &action, NULL))
		return NULL;
	mapped = mmap(NULL, file->size + 1, PROT_READ, MAP_PRIVATE, file->fd, 0);
	return mapped == MAP_FAILED ? NULL : mapped;
}
