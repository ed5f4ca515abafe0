/*
 * java_stepper PID TID COUNT [FILE]
 *
 * Runs the main thread of tests/java/Steps.java for COUNT instructions, one at a time, and walks
 * its stack at each that is in HotSpot's own code. Prints each address at which the walk was cut or
 * wrong, and then the counts. FILE gets the thread at each address, and the memory that was read.
 */
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "support/stored_jvm.h"

#define STACK_BYTES 2048
#define RED_ZONE 128

struct java_stepper {
	struct stored_jvm stored;
	pid_t pid, tid;
	FILE *file;
	struct table seen;
	uint64_t native_sp; /* what lies above is not stored */
};

static bool peek(pid_t pid, uint64_t address, void *into, size_t size)
{
	return process_vm_readv(pid, &(struct iovec){into, size}, 1,
				&(struct iovec){(void *)address, size}, 1, 0) == (ssize_t)size;
}

static void store(struct java_stepper *stepper, struct stored_record record, const void *bytes)
{
	if (stepper->file) {
		fwrite(&record, sizeof(record), 1, stepper->file);
		fwrite(bytes, record.size, 1, stepper->file);
	}
}

static bool fetch(struct stored_jvm *stored, uint64_t address, void *line)
{
	return peek(((struct java_stepper *)stored)->pid, address, line, STORED_LINE_SIZE);
}

static void store_memory(struct java_stepper *stepper)
{
	const struct table *lines = &stepper->stored.lines;

	for (const struct table_slot *slot = lines->slots; slot < lines->slots + lines->room;
	     slot++)
		if (slot->value)
			store(stepper,
			      (struct stored_record){STORED_MEMORY, STORED_LINE_SIZE, slot->key},
			      (char *)slot->value + STORED_LINE_SIZE);
}

/* libjvm's first mapping is at its address 0. */
static void find_libjvm(pid_t pid, struct stored_jvm_head *head)
{
	struct elf_file file;
	char line[4096];
	FILE *maps;

	snprintf(line, sizeof(line), "/proc/%d/maps", pid);
	maps = fopen(line, "r");
	while (maps && fgets(line, sizeof(line), maps) && !strstr(line, "/libjvm.so"))
		continue;
	line[strcspn(line, "\n")] = 0;
	head->bias = strtoull(line, NULL, 16);
	if (elf_file__open(&file, open(strchr(line, '/') ?: "", O_RDONLY)) ||
	    libjvm__read(&head->libjvm, &file) != 1)
		errx(1, "process %d has no libjvm", pid);
}

/* Returns where the copy of the stack begins. */
static uint64_t read_registers(pid_t tid, struct stored_registers *registers)
{
	struct user_regs_struct r;

	if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &(struct iovec){&r, sizeof(r)}))
		err(1, "cannot read the registers");
#ifdef __x86_64__
	*registers =
		(struct stored_registers){{r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp,
					   r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15},
					  r.rip};
	return r.rsp - RED_ZONE;
#else
	*registers = (struct stored_registers){.values[ARM64_SP] = r.sp, .pc = r.pc};
	memcpy(registers->values, r.regs, sizeof(r.regs));
	return r.sp;
#endif
}

static void walk(struct java_stepper *stepper)
{
	struct stored_jvm *stored = &stepper->stored;
	unsigned long whole = stored->whole, wrong = stored->wrong;
	struct {
		struct stored_registers registers;
		char stack[STACK_BYTES];
	} thread;
	uint64_t sp = read_registers(stepper->tid, &thread.registers), pc = thread.registers.pc,
		 key;

	if (!jvm__code_heap(&stored->jvm, pc) ||
	    !peek(stepper->pid, sp, thread.stack, STACK_BYTES)) {
		stored->innermost = 0;
		return;
	}
	stored_jvm__walk(stored, &thread.registers,
			 &(struct stack_region){sp, STACK_BYTES, thread.stack});
	key = pc << 2 | (stored->whole > whole) << 1 | (stored->wrong > wrong);
	if (table__get(&stepper->seen, key))
		return;
	table__put(&stepper->seen, key, stepper);
	stepper->native_sp = stored->native_sp ?: stepper->native_sp;
	if (stepper->native_sp - sp < STACK_BYTES)
		memset(thread.stack + (stepper->native_sp - sp), 0,
		       STACK_BYTES - (stepper->native_sp - sp));
	store(stepper, (struct stored_record){STORED_THREAD, sizeof(thread), sp}, &thread);
	if (stored->whole > whole)
		return;
	printf("%s at %" PRIx64 ":", stored->wrong > wrong ? "wrong" : "cut", pc);
	for (uint32_t i = 0; i < stored->depth; i++)
		printf(" %s", stored_jvm__name(stored, i));
	putchar('\n');
}

int main(int argc, char **argv)
{
	static struct java_stepper stepper = {.stored.fetch = fetch};
	struct stored_jvm_head head = {0};
	int status = 0, signal;

	if (argc < 4)
		errx(2, "usage: java_stepper PID TID COUNT [FILE]");
	stepper.pid = (pid_t)strtol(argv[1], NULL, 10);
	stepper.tid = (pid_t)strtol(argv[2], NULL, 10);
	find_libjvm(stepper.pid, &head);
	if (argc > 4 && (!(stepper.file = fopen(argv[4], "w")) ||
			 !fwrite(&head, sizeof(head), 1, stepper.file)))
		err(1, "%s", argv[4]);
	if (stored_jvm__open(&stepper.stored, &head))
		errx(1, "cannot read the JVM");
	if (ptrace(PTRACE_SEIZE, stepper.tid, 0, 0) || ptrace(PTRACE_INTERRUPT, stepper.tid, 0, 0))
		err(1, "cannot stop thread %d", stepper.tid);
	for (;;) {
		if (waitpid(stepper.tid, &status, __WALL) < 0 || !WIFSTOPPED(status))
			errx(1, "the thread has ended, with status %#x", status);
		signal = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
		if (stepper.stored.whole + stepper.stored.cut >= strtoul(argv[3], NULL, 10))
			break;
		walk(&stepper);
		ptrace(PTRACE_SINGLESTEP, stepper.tid, 0, signal);
	}
	ptrace(PTRACE_DETACH, stepper.tid, 0, signal);
	store_memory(&stepper);
	printf("%lu whole %lu cut %lu wrong\n", stepper.stored.whole, stepper.stored.cut,
	       stepper.stored.wrong);
	return stepper.file && fclose(stepper.file);
}
