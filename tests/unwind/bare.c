/*
 * A program with no C library, small enough to be kept as a fixture with its stack at each
 * instruction. It has a realigned frame, a signal frame, and functions that no table describes.
 */
#include <asm/signal.h>
#include <asm/unistd.h>

#include "unwind/assembly.h"

#define APART __attribute__((noinline))

long system_call(long number, long first, long second, long third, long fourth);
void undescribed(void (*call)(void));
void restorer(void);

#define TEXT(number) #number
#define NUMBER(name) TEXT(name)

/* clang-format off */
#ifdef __x86_64__
__asm__(".globl _start\n_start: .cfi_startproc\n.cfi_undefined rip\ncall run\nhlt\n.cfi_endproc\n"
	"system_call: .cfi_startproc\nmov %rdi,%rax\nmov %rsi,%rdi\nmov %rdx,%rsi\nmov %rcx,%rdx\n"
	"mov %r8,%r10\nsyscall\nret\n.cfi_endproc\n"
	"undescribed: push %rbx\nsub $32,%rsp\ncall *%rdi\nadd $32,%rsp\npop %rbx\nret\nnop\n"
	"restorer: mov $" NUMBER(__NR_rt_sigreturn) ",%eax\nsyscall\nhlt\n");
#else
__asm__(".globl _start\n_start: .cfi_startproc\n.cfi_undefined x30\nbl run\nbrk 0\n.cfi_endproc\n"
	"system_call: .cfi_startproc\nmov x8,x0\nmov x0,x1\nmov x1,x2\nmov x2,x3\nmov x3,x4\n"
	"svc 0\nret\n.cfi_endproc\n"
	"undescribed: stp x29,x30,[sp,-48]!\nmov x29,sp\nblr x0\nldp x29,x30,[sp],48\nret\nnop\n"
	"restorer: mov x8," NUMBER(__NR_rt_sigreturn) "\nsvc 0\nbrk 0\n");
#endif
/* clang-format on */

static volatile long sink;

static APART void touch(volatile char *bytes)
{
	sink += bytes[0] = 1;
}

static APART void realigned(void)
{
	_Alignas(64) char fixed[64];

	touch(__builtin_alloca(16 + sink % 32));
	touch(fixed);
}

static void handle(int signal)
{
	undescribed(realigned);
	sink++;
}

static APART void signalled(void)
{
	const long action[] = {(long)handle, SA_RESTORER, (long)restorer, 0};

	system_call(__NR_rt_sigaction, SIGUSR1, (long)action, 0, sizeof(long));
	system_call(__NR_kill, system_call(__NR_getpid, 0, 0, 0, 0), SIGUSR1, 0, 0);
	sink++;
}

void run(void)
{
	realigned();
	undescribed(signalled);
	sp_in_register(realigned);
	sp_on_stack(realigned);
	calls_helpers(realigned);
#ifdef __aarch64__
	binds_lazily(realigned);
#endif
	system_call(__NR_exit, 0, 0, 0, 0);
}
