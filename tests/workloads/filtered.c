/* Spends a third of a second sending to itself through a slow BPF program, slow_filter. */
#include <linux/bpf.h>
#include <sys/socket.h>

#include "workloads/truth.h"

#define STEPS 2000 /* older kernels allow a socket 20 KiB */

int main(void)
{
	static struct bpf_insn code[STEPS + 3];
	union bpf_attr program = {
		.prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
		.insns = (uintptr_t)code,
		.insn_cnt = STEPS + 3,
		.license = (uintptr_t) "GPL",
		.prog_name = "slow_filter",
	};
	int pair[2], filter;

	code[0] = (struct bpf_insn){.code = BPF_LDX | BPF_MEM | BPF_W, .src_reg = BPF_REG_1};
	for (int i = 1; i <= STEPS; i++)
		code[i] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 7};
	/* It drops every packet, so nobody has to read them. */
	code[STEPS + 1] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MOV | BPF_K};
	code[STEPS + 2] = (struct bpf_insn){.code = BPF_JMP | BPF_EXIT};
	filter = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &program, sizeof(program));
	need(filter >= 0, "BPF_PROG_LOAD");
	need(!socketpair(AF_UNIX, SOCK_DGRAM, 0, pair), "socketpair");
	need(!setsockopt(pair[0], SOL_SOCKET, SO_ATTACH_BPF, &filter, sizeof(filter)), "attach");
	for (clock_t began = clock(); clock() - began < CLOCKS_PER_SEC / 3;)
		for (int i = 0; i < 100; i++)
			need(send(pair[1], "", 1, 0) == 1, "send");
	return 0;
}
