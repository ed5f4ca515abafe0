/* What all lives share, and the choice of one. */
#include <dlfcn.h>

#include "workloads/busy.h"
#include "workloads/lives/lives.h"

char **args;
long burn_ms = 120;

void await(const char *word)
{
	char byte;

	if (word)
		puts(word);
	do {
		if (read(STDIN_FILENO, &byte, 1) != 1)
			_exit(0);
	} while (byte != '\n');
}

long number(int index)
{
	return strtol(args[index], NULL, 10);
}

pthread_t start(void *(*body)(void *), void *argument, int state)
{
	pthread_attr_t attr;
	pthread_t thread;

	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, SMALL_STACK);
	pthread_attr_setdetachstate(&attr, state);
	errno = pthread_create(&thread, &attr, body, argument);
	need(!errno, "pthread_create");
	return thread;
}

void reap(pid_t child)
{
	int status = 0;

	need(child > 0 && waitpid(child, &status, 0) == child && !status, "a child");
}

void *rest(void *unused)
{
	for (;;)
		pause();
	return NULL;
}

enter_fn load(const char *path, void **library)
{
	enter_fn enter;

	*library = dlopen(path, RTLD_NOW);
	enter = *library ? dlsym(*library, "enter") : NULL;
	need(enter, path);
	return enter;
}

void run(enter_fn enter)
{
	uint64_t from = now();

	enter(burn_ms);
	printf("ran %d %p %" PRIu64 " %" PRIu64 "\n", gettid(), enter, from, now());
	note_maps();
}

__attribute__((noinline)) void between_execs(long milliseconds)
{
	burn(milliseconds);
}

int main(int argc, char **argv)
{
	const struct life *const subjects[] = {code_lives, thread_lives, process_lives};

	setlinebuf(stdout);
	args = argv + 2;
	for (size_t i = 0; i < sizeof(subjects) / sizeof(subjects[0]); i++) {
		for (const struct life *life = subjects[i]; life->name; life++) {
			if (argc < 2 + life->arguments || strcmp(argv[1], life->name) != 0)
				continue;
			life->live();
			fflush(stdout);
			/* A library that was moved must not be finalised. */
			_exit(0);
		}
	}
	fputs("usage: lives LIFE [ARGUMENT...]\n", stderr);
	return 2;
}
