/*
 * Loads and closes libraries. After each step it prints "STEP PID TIME ADDRESS", where ADDRESS is
 * that of enter() in the library that was loaded last.
 *
 *	/PATH	loads that library and burns a little time in it
 *	close	closes it
 *	storm	maps and unmaps more code than a small ring can tell of
 *	wait	reads a line
 *	exec	runs the rest of the arguments; prints its line first
 */
#include <dlfcn.h>
#include <sys/mman.h>

#include "workloads/truth.h"

#define BURN_MS 40
#define STORM_MAPS 20000

static void storm(void)
{
	for (int i = 0; i < STORM_MAPS; i++) {
		void *code =
			mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		need(code != MAP_FAILED && !munmap(code, 1), "mmap");
	}
}

int main(int argc, char **argv)
{
	void (*enter)(long) = NULL;
	void *library = NULL;
	char line[16];

	setlinebuf(stdout);
	for (char **step = argv + 1; *step; step++) {
		if (**step == '/') {
			library = dlopen(*step, RTLD_NOW);
			enter = library ? dlsym(library, "enter") : NULL;
			need(enter, *step);
			enter(BURN_MS);
		} else if (!strcmp(*step, "close")) {
			need(library && !dlclose(library), "dlclose");
		} else if (!strcmp(*step, "storm")) {
			storm();
		} else if (!strcmp(*step, "wait")) {
			(void)!fgets(line, sizeof(line), stdin);
		}
		printf("%s %d %" PRIu64 " %" PRIuPTR "\n", *step, getpid(), now(),
		       (uintptr_t)enter);
		if (!strcmp(*step, "exec"))
			need(step[1] && !execv(step[1], step + 1), "exec");
	}
	return 0;
}
