/*
 * A compiler in miniature: jit KIND NAME. It puts code into one kind of memory, lists it as NAME in
 * /tmp/perf-PID.map, prints "pid PID", reads a line, and runs it. KIND is anon, named, shared,
 * memfd, memfd-private, zero or huge. The map is written last with a third argument.
 */
#include <sys/mman.h>

#include "workloads/truth.h"

#define CODE_SIZE (2UL << 20)
#define SET_VMA 0x53564d41

extern char __start_template[], __stop_template[];

__attribute__((noinline, used, section("template"), no_stack_protector)) static void spin(void)
{
	for (volatile int i = 0; i < 1000000; i++)
		continue;
}

static char *map_code(const char *kind)
{
	size_t size = (size_t)(__stop_template - __start_template);
	int flags = strcmp(kind, "shared") && strcmp(kind, "memfd") ? MAP_PRIVATE : MAP_SHARED;
	int fd = -1;
	char *code;

	if (!strncmp(kind, "memfd", 5)) {
		fd = memfd_create("compiled", 0);
		need(!ftruncate(fd, CODE_SIZE), "memfd");
	} else if (!strcmp(kind, "zero")) {
		fd = open("/dev/zero", O_RDWR);
	} else {
		flags |= MAP_ANONYMOUS | (strcmp(kind, "huge") ? 0 : MAP_HUGETLB);
	}
	code = mmap(NULL, CODE_SIZE, PROT_READ | PROT_WRITE, flags, fd, 0);
	need(code != MAP_FAILED, "mmap");
	if (!strcmp(kind, "named") && prctl(SET_VMA, 0, code, CODE_SIZE, "compiled")) {
		puts("unsupported");
		exit(0);
	}
	memcpy(code, __start_template, size);
	__builtin___clear_cache(code, code + size);
	need(!mprotect(code, CODE_SIZE, PROT_READ | PROT_EXEC), "mprotect");
	return code;
}

static void list(const char *code, const char *name)
{
	char path[32];
	FILE *map;

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	map = fopen(path, "w");
	need(map, path);
	fprintf(map, "%lx %tx %s\n", (unsigned long)code, __stop_template - __start_template, name);
	fclose(map);
}

int main(int argc, char **argv)
{
	char line[16], *code;
	clock_t began;

	need(argc >= 3, "arguments");
	setlinebuf(stdout);
	code = map_code(argv[1]);
	if (argc == 3)
		list(code, argv[2]);
	printf("pid %d\n", getpid());
	(void)!fgets(line, sizeof(line), stdin);
	for (began = clock(); clock() - began < CLOCKS_PER_SEC / 5;)
		((void (*)(void))code)();
	if (argc > 3)
		list(code, argv[2]);
	return 0;
}
