/* Functions without tables, in the styles of OpenBLAS and x264. Each calls its argument. */
#pragma once

/* Realign the stack, and keep the old pointer in a register or on the new stack. */
void sp_in_register(void (*call)(void));
void sp_on_stack(void (*call)(void));
/* Has no frame while it calls its helpers. */
void calls_helpers(void (*call)(void));
/* For arm64: a PLT's first entry, and a loader whose table leaves out what that has pushed. */
void binds_lazily(void (*call)(void));

/* clang-format off */
#ifdef __x86_64__
__asm__(".text\n"
	"sp_in_register: sub $56,%rsp\nmov %rbx,(%rsp)\nmov %rbp,8(%rsp)\nmov %rsp,%rbx\n"
	"sub $5000,%rsp\nand $-4096,%rsp\nmov $3,%ebp\n1: dec %ebp\njnz 1b\ncall *%rdi\n"
	"mov %rbx,%rsp\nmov (%rsp),%rbx\nmov 8(%rsp),%rbp\nadd $56,%rsp\nret\n"
	"sp_on_stack: push %rbp\npush %r12\nmov %rsp,%rax\nand $-64,%rsp\nsub $192,%rsp\n"
	"mov %rax,128(%rsp)\nxor %ebp,%ebp\ncall *%rdi\nmov 128(%rsp),%rsp\npop %r12\npop %rbp\nret\n"
	"1: add $1,%rax\nret\n"
	"2: call 1b\ncall 1b\nret\n"
	"calls_helpers: call 2b\ncall 1b\npush %rbx\ncall *%rdi\npop %rbx\ncall 2b\nret\n");
#else
__asm__(".text\n"
	"sp_in_register: sub sp,sp,48\nstp x19,x30,[sp]\nstr x29,[sp,16]\nmov x19,sp\n"
	"sub x9,sp,4000\nand sp,x9,-4096\nmov x29,3\n1: subs x29,x29,1\nb.ne 1b\nblr x0\n"
	"mov sp,x19\nldr x29,[sp,16]\nldp x19,x30,[sp]\nadd sp,sp,48\nret\n"
	"sp_on_stack: stp x29,x30,[sp,-16]!\nmov x9,sp\nsub x10,sp,192\nand sp,x10,-64\n"
	"str x9,[sp,128]\nblr x0\nldr x9,[sp,128]\nmov sp,x9\nldp x29,x30,[sp],16\nret\n"
	"1: add x9,x9,1\nret\n"
	"2: mov x15,x30\nbl 1b\nbl 1b\nret x15\n"
	"calls_helpers: str x30,[sp,-16]!\nbl 2b\nblr x0\nldr x30,[sp],16\nret\n"
	"binds_lazily: stp x16,x30,[sp,-16]!\nnop\nadr x17,1f\nnop\nbr x17\n"
	"1: .cfi_startproc\n.cfi_rel_offset x30,8\nstp x8,x9,[sp,-208]!\n.cfi_adjust_cfa_offset 208\n"
	"blr x0\nldp x8,x9,[sp],208\n.cfi_adjust_cfa_offset -208\nldp x17,x30,[sp],16\n"
	".cfi_adjust_cfa_offset -16\nret\n.cfi_endproc\n");
#endif
/* clang-format on */
