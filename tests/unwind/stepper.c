/*
 * stepper [-o STACKS] PROGRAM [ARGUMENT...]
 *
 * Runs a program one instruction at a time and unwinds it at each. The truth is a shadow stack,
 * kept by watching the calls and returns as they happen. Prints a line for each address at which
 * the chain was cut or wrong, and then the counts. With -o, it also stores each stack and its
 * truth.
 */
#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/macros.h"
#include "model/model.h"
#include "procfs/seed.h"
#include "unwind/stored_stack.h"
#include "unwind/unwinder.h"

#define COPY_SIZE (64 << 10)
#define SHADOW_MAX 1024

#ifdef __x86_64__
#define IP(r) ((r).rip)
#define SP(r) ((r).rsp)
#define RED_ZONE 128
#define PERF_REGS(r)                                                                             \
	{                                                                                        \
		(r).rax, (r).rbx, (r).rcx, (r).rdx, (r).rsi, (r).rdi, (r).rbp, (r).rsp, (r).rip, \
			(r).r8, (r).r9, (r).r10, (r).r11, (r).r12, (r).r13, (r).r14, (r).r15     \
	}
#define PERF_MASK 0xff01ffULL
#else
#define IP(r) ((r).pc)
#define SP(r) ((r).sp)
#define RED_ZONE 0
#define PERF_MASK 0x1ffffffffULL
#endif

struct shadow_frame {
	uint64_t address, sp; /* to which it returns, and with which */
};

struct stepper {
	pid_t pid;
	FILE *store;
	struct model *model;
	struct table tables, reported;
	struct unwinder *unwinder;
	uint64_t initial_sp, interrupted_sp;
	struct shadow_frame shadow[SHADOW_MAX];
	size_t depth;
	unsigned long whole, cut, wrong;
};

struct known_table {
	struct unwind_table *table;
	uint64_t bias; /* from an offset in the file */
};

static ssize_t peek(pid_t pid, uint64_t address, void *into, size_t size)
{
	return process_vm_readv(pid, &(struct iovec){into, size}, 1,
				&(struct iovec){(void *)address, size}, 1, 0);
}

static struct known_table *read_table(pid_t pid, const struct mapping *mapping)
{
	struct known_table *known = calloc(1, sizeof(*known));
	size_t size = mapping->end - mapping->start;
	char *memory = NULL;
	struct elf_file file;
	GElf_Phdr segment;

	if (elf_file__open(&file, open(mapping->image->name, O_RDONLY))) {
		memory = malloc(size);
		peek(pid, mapping->start, memory, size);
		elf_file__open_memory(&file, memory, size);
	}
	if (file.elf)
		known->table = unwind_table__new(&file, &(struct elf_file){0});
	for (int i = 0; known->table && gelf_getphdr(file.elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X))
			known->bias = segment.p_vaddr - segment.p_offset;
	elf_file__close(&file);
	free(memory);
	return known;
}

static int find_table(void *context, const struct mapping *mapping, uint64_t address,
		      struct mapped_table *found)
{
	struct stepper *s = context;
	struct known_table *known = table__get(&s->tables, mapping->image->hash);

	if (!known) {
		known = read_table(s->pid, mapping);
		table__put(&s->tables, mapping->image->hash, known);
	}
	*found =
		(struct mapped_table){known->table, mapping->offset - mapping->start + known->bias};
	return 0;
}

static const struct maps *maps_with(struct stepper *s, uint64_t ip)
{
	uint32_t pid = (uint32_t)s->pid;
	struct scan scan = {0};

	if (!model__lookup(s->model, pid, MODEL_NOW, ip) &&
	    !procfs__scan(&(struct scan_request){&pid, 1, .workers = 1}, &scan, NULL))
		for (size_t i = 0; i < scan.processes.items->maps.count; i++)
			model__apply(s->model,
				     &(struct event){EVENT_MAP, 0, pid, pid,
						     .map = scan.processes.items->maps.items[i]});
	scan__release(&scan);
	return model__maps(s->model, pid, MODEL_NOW);
}

static void report(struct stepper *s, const char *what, const struct mapping *mapping, uint64_t ip)
{
	if (!table__get(&s->reported, ip) && !table__put(&s->reported, ip, s))
		printf("%s %s %#" PRIx64 "\n", what, mapping->image->name,
		       ip - mapping->start + mapping->offset);
}

static void judge(struct stepper *s, const struct maps *maps, const uint64_t *chain, size_t depth,
		  enum chain_end end)
{
	bool true_so_far = depth - 1 <= s->depth && (end != CHAIN_WHOLE || depth - 1 == s->depth);

	/* An address at the edge of its function is moved by a byte. */
	for (size_t i = 1; true_so_far && i < depth; i++)
		true_so_far = chain[i] - s->shadow[s->depth - i].address + 1 <= 2;
	if (!true_so_far) {
		s->wrong++;
		report(s, "wrong", maps__find(maps, chain[0]), chain[0]);
	} else if (end != CHAIN_WHOLE) {
		s->cut++;
		report(s, "cut", maps__find(maps, chain[depth - 1]), chain[depth - 1]);
	} else {
		s->whole++;
	}
}

static struct stack_region copy_region(pid_t pid, uint64_t address, char *into, size_t size)
{
	ssize_t got = peek(pid, address, into, size);

	return (struct stack_region){address, got > 0 ? (uint32_t)got : 0, into};
}

static void store(const struct stepper *s, const struct unwind_request *request)
{
	const struct stack_region *region = request->stack->regions;
	/* The environment lies above the first stack pointer. */
	struct stored_stack stored = {.regs_mask = PERF_MASK,
				      .initial_sp = s->initial_sp,
				      .address = region->address,
				      .depth = s->depth,
				      .size = MIN(region->size, s->initial_sp - region->address)};

	memcpy(stored.regs, request->sample->regs,
	       __builtin_popcountll(PERF_MASK) * sizeof(uint64_t));
	for (size_t i = 0; i < MIN(s->depth, ARRAY_SIZE(stored.callers)); i++)
		stored.callers[i] = s->shadow[s->depth - 1 - i].address;
	fwrite(&stored, sizeof(stored), 1, s->store);
	fwrite(region->bytes, 1, stored.size, s->store);
}

static void unwind(struct stepper *s, const struct user_regs_struct *regs)
{
	static char bytes[2][COPY_SIZE], code[128];
#ifdef __x86_64__
	const uint64_t values[] = PERF_REGS(*regs);
#else
	const uint64_t *values = (const void *)regs;
#endif
	struct stack_region regions[] = {
		copy_region(s->pid, SP(*regs) - RED_ZONE, bytes[0], COPY_SIZE),
		copy_region(s->pid, s->interrupted_sp, bytes[1], s->interrupted_sp ? COPY_SIZE : 0),
	};
	struct unwind_request request = {
		.sample = &(struct raw_sample){.regs_abi = PERF_SAMPLE_REGS_ABI_64,
					       .regs_mask = PERF_MASK,
					       .regs = values},
		.stack = &(struct stack_copy){regions, ARRAY_SIZE(regions), CHAIN_NO_UNWIND_INFO,
					      copy_region(s->pid, IP(*regs), code, sizeof(code)),
					      s->initial_sp, 0},
		.maps = maps_with(s, IP(*regs)),
		.depth_limit = SHADOW_MAX,
		.find_table = find_table,
		.context = s,
	};
	uint64_t chain[SHADOW_MAX];
	enum chain_end end;
	int depth = unwinder__walk(s->unwinder, &request, chain, &end);

	if (depth <= 0)
		abort();
	if (s->store)
		store(s, &request);
	judge(s, request.maps, chain, (size_t)depth, end);
}

static void push(struct stepper *s, uint64_t address, uint64_t sp)
{
	if (s->depth == SHADOW_MAX)
		abort();
	s->shadow[s->depth++] = (struct shadow_frame){address, sp};
}

/* Where the function that has just been entered will return to. */
static struct shadow_frame way_back(const struct stepper *s, const struct user_regs_struct *regs)
{
#ifdef __x86_64__
	struct shadow_frame frame = {0, SP(*regs) + 8};

	peek(s->pid, SP(*regs), &frame.address, sizeof(frame.address));
	return frame;
#else
	return (struct shadow_frame){regs->regs[30], SP(*regs)};
#endif
}

static void watch(struct stepper *s, const struct user_regs_struct *before,
		  const struct user_regs_struct *after, bool signalled)
{
	const uint64_t longest_call = 15;
	struct shadow_frame back = way_back(s, after);

	if (signalled) {
		s->interrupted_sp = SP(*before) - RED_ZONE;
		push(s, IP(*before), SP(*before));
		push(s, back.address, back.sp);
	} else if (s->depth && IP(*after) == s->shadow[s->depth - 1].address &&
		   SP(*after) == s->shadow[s->depth - 1].sp) {
		s->depth--;
	} else if (back.sp == SP(*before) && back.address - IP(*before) - 1 < longest_call &&
		   IP(*after) != back.address &&
		   (RED_ZONE || (back.address == IP(*before) + 4 &&
				 back.address != way_back(s, before).address))) {
		push(s, back.address, back.sp);
	}
	/* musl's loader drops its frames as it jumps to the program. */
	if (SP(*after) == s->initial_sp && RED_ZONE != 0)
		s->depth = 0;
}

static bool read_registers(pid_t pid, struct user_regs_struct *regs)
{
	return !ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &(struct iovec){regs, sizeof(*regs)});
}

int main(int argc, char **argv)
{
	static struct stepper s;
	struct user_regs_struct before, after;
	struct utsname machine;
	long pending = 0;
	int status;

	if (argc > 3 && !strcmp(argv[1], "-o")) {
		s.store = fopen(argv[2], "we");
		argv += 2;
	}
	s.pid = argc > 1 ? fork() : -1;
	if (!s.pid) {
		ptrace(PTRACE_TRACEME, 0, 0, 0);
		execvp(argv[1], argv + 1);
		_exit(127);
	}
	if (s.pid < 0 || waitpid(s.pid, &status, 0) < 0 || !read_registers(s.pid, &before))
		return 2;
	ptrace(PTRACE_SETOPTIONS, s.pid, 0, PTRACE_O_EXITKILL);
	elf_version(EV_CURRENT);
	uname(&machine);
	s.model = model__new(MODEL_PRESENT);
	s.unwinder = unwinder__new(machine.machine);
	s.initial_sp = SP(before);
	while (!ptrace(PTRACE_SINGLESTEP, s.pid, 0, pending) && waitpid(s.pid, &status, 0) > 0 &&
	       WIFSTOPPED(status) && read_registers(s.pid, &after)) {
		watch(&s, &before, &after, pending);
		pending = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
		before = after;
		unwind(&s, &after);
	}
	printf("%lu whole, %lu cut, %lu wrong\n", s.whole, s.cut, s.wrong);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 2;
}
