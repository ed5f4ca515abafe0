/* All that the BPF programs and the loader share: settings, counters and what crosses the rings. */
#pragma once

#include <linux/types.h>

#include "bpf/runtime/runtime_messages.h"

/* Fixed before loading, so that the verifier drops the code that a run does not need. */
struct settings {
	__u32 uid; /* with by_user */
	__u32 stack_size; /* the most bytes of stack to copy; 0 for none */
	__u32 sample_rings, sample_ring_size, cpus_per_ring;
	__u32 kernel_depth, user_depth; /* the most frames in a sample */
	__u32 change_wakeup, sample_wakeup; /* the backlog in a ring that wakes the loader */
	__u32 page_size;
	__u32 runtimes; /* a bit for each enum language whose hook adds to samples */
	__u16 clock_events; /* a bit for each sampled event that a timer drives */
	__u16 kernel_events; /* a bit for each that has the :k modifier */
	__u8 trace_all, by_cgroup, by_user;
	__u8 data_maps;
	__u8 arguments; /* an exec's message carries them */
	__u8 sample_cgroups;
	__u8 unwinds; /* the loader does, so stacks are copied in pieces */
	__u8 hook_samples; /* hooks take samples too, which have the last ring to themselves */
	__u8 has_task_regs; /* bpf_task_pt_regs() */
	__u8 exact_hooks;
	__u8 no_walker; /* the tree cannot be read: the loader reads /proc after each change */
};

/* In memory that both sides write. */
struct shared_state {
	/* The tracer's own surroundings, filled in by the `read_tracer` program. */
	__u64 pid_namespace;
	__u64 root_mount, root_dentry;
	__s64 monotonic_offset, boottime_offset;
	__u32 pid_level;

	__u64 cgroup; /* with by_cgroup: its id, which changes if it is removed and made again */
	__u32 epoch; /* the loader raises it to void what the programs remember of each space */
	__u32 growing_code; /* some traced process has an executable stack */
	/* From `read_tracer`: the kernel's ring buffer is not safe in a hook. */
	__u8 ring_lock_sleeps;
	__u32 asleep; /* unless 0, a message of any other type than this wakes the loader */
	__u32 unsettled; /* portable hooks: some space could not be read; the loader clears it */

	/*
	 * A child inherits its parent's maps only if the loader had every process's after a join.
	 */
	__u64 complete_at; /* when it last had them all, or 0 if it lacks some now */
	__u64 last_join;

	__u64 samples_from; /* no sample is taken before this time */

	__u64 lost_changes __attribute__((aligned(64)));
	__u64 lost_samples; /* for lack of room in the ring */
	__u64 skipped_samples; /* the kernel did not run the program */
	__u64 first_loss; /* the time of the first change lost since the loader cleared this */
	__u32 rescan_all; /* a change was lost whose process could not be noted */
};

/* What is traced of an id: one byte for each id, in the `traced` map. */
#define TRACED_PROCESS 0x1 /* all its threads, and its children */
#define TRACED_SPACE 0x2 /* its maps and its leader alone */
#define TRACED_THREAD 0x4
#define TRACED_FROM_EXEC 0x8 /* becomes TRACED_PROCESS at its next exec */

enum message_type {
	MESSAGE_FORK = 1, /* struct task_message, as are the next four */
	MESSAGE_EXEC,
	MESSAGE_RENAME,
	MESSAGE_EXIT,
	MESSAGE_TASK, /* from the task iterator */
	MESSAGE_RANGE,
	MESSAGE_SAMPLE,
	MESSAGE_CGROUP,
	MESSAGE_JOIN, /* struct task_message: a thread of a process that is traced from now on */
	MESSAGE_LOST, /* struct loss_message, as is the next; the loader makes both */
	MESSAGE_RESCAN,
};

#define FORK_SHARES_SPACE 0x1
#define FORK_INHERITS_MAPS 0x2 /* no snapshot follows */
#define EXIT_LAST 0x1
#define TASK_EXITING 0x1
#define TASK_NO_SPACE 0x2
#define TASK_IN_PARENTS_SPACE 0x4
#define RANGE_SHARED 0x1 /* another process may share the space */
#define RANGE_UNREAD 0x2 /* it changed, but could not be read; no entries follow */
#define RANGE_UNLOCKED 0x4 /* it was read without the lock, so a newer one may overtake it */
#define SAMPLE_UNTRACKED 0x1 /* its task is exiting, or is none of the targets */
#define SAMPLE_32_BIT 0x2
#define SAMPLE_THROTTLED 0x4
#define SAMPLE_IN_PIECES 0x8 /* its stack is a struct stack_head and pieces */
#define SAMPLE_CUT 0x10 /* the stack may go on beyond the copy */
#define SAMPLE_BEHIND 0x20 /* the copy was cut because the loader is behind */
#define SAMPLE_KERNEL_THREAD 0x40
#define LOST_SAMPLES 0x1
#define LOST_SKIPPED 0x2 /* with LOST_SAMPLES */
#define RESCAN_ALL 0x1

struct message {
	__u16 type;
	__u16 flags;
	__u32 cpu;
	__u32 pid, tid;
	__u64 time;
};

#define MAX_ARGUMENTS_SIZE 4096

/* With the setting, an exec's is followed by the start of the argument area. */
struct task_message {
	struct message head;
	__u32 ppid, ptid;
	__u64 born; /* the process's start on the boot clock */
	__u64 start_code, start_stack;
	char comm[16];
};

/* No mapping that a program can change lies above this. */
#define SPACE_END (1ULL << 63)

/* "From start to end, the space now holds exactly the entries that follow." */
struct range_message {
	struct message head;
	__u64 start, end;
	__u32 owner; /* another process that is known to share the space, or 0 */
	__u32 unused;
};

enum entry_kind {
	ENTRY_ANON,
	ENTRY_HEAP,
	ENTRY_STACK,
	ENTRY_SPECIAL, /* a name follows */
	ENTRY_FILE, /* a struct file_entry and a path follow */
	ENTRY_MEMORY_FILE, /* a struct file_entry and the name of a file without a path follow */
	ENTRY_SAME_FILE, /* the file of the last entry that had one */
};

/* Names have no NUL, and are padded to a multiple of 8 bytes. */
struct map_entry {
	__u64 start, end;
	__u64 page_offset;
	__u16 name_size;
	__u8 kind;
	__u8 prot; /* PROT_READ, PROT_WRITE, PROT_EXEC */
	__u8 shared;
	__u8 deleted;
	__u8 too_long;
	__u8 unused;
};

struct file_entry {
	__u64 inode;
	__u64 size;
	__s64 mtime, ctime;
	__u32 device; /* in the kernel's own encoding: the minor has 20 bits */
	__u32 generation;
	__u64 fs_magic;
};

/*
 * The mapping iterator writes this and then, unless it failed, an entry. There ENTRY_SAME_FILE
 * means the file that was last written with that slot: thousands of processes map the same few.
 */
struct listed_mapping {
	__u32 pid;
	__u16 slot;
	__u16 failed;
};

#define LISTED_FILES 256

/* The iterator's own state. The loader clears the files for a scan, the rest for each pass. */
struct listing {
	__u64 files[LISTED_FILES];
	__u64 task, number;
	__u32 pid;
	__u32 done; /* read past its end, the iterator over one process would start again */
};

#define MAX_PATH_SIZE 4096
#define MAX_FRAMES 1024
#define MAX_SAMPLED_EVENTS 16
#define MAX_DETAIL_SIZE 64

/*
 * Followed by the detail, the kernel's frames, the user's, a runtime's blob, the registers and the
 * stack. The period, the peer and the detail become those of a struct sample_event.
 */
struct sample_message {
	struct message head;
	__u64 ip;
	__u64 period, peer;
	__u64 cgroup;
	__u16 kernel_depth, user_depth;
	__u16 regs_size;
	__u8 event; /* an index of the sampled events */
	__u8 detail_words;
	__u32 stack_size;
	struct blob_head blob;
};

/* Followed by a piece with the sampled code, and then by those of the stack. */
struct stack_head {
	__u64 initial_sp, goroutine_sp;
};

/*
 * Followed by its bytes, padded to a multiple of 8. It lies within one page, absent if it is empty.
 */
struct stack_piece {
	__u64 address, size;
};

#define CODE_COPY_SIZE 128
#define MAX_SAMPLE_RINGS 16

#define MAX_CGROUP_PATH 1024

/* Followed by the path and its NUL. */
struct cgroup_message {
	struct message head;
	__u64 id;
};

/* From the header's time up to `until`, changes were lost. */
struct loss_message {
	struct message head;
	__u64 until;
	__u64 count;
};

/* The registers that the kernel saves on entry: the start of its struct pt_regs. */
#if defined(__TARGET_ARCH_x86) || defined(__x86_64__)
struct saved_regs {
	__u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	__u64 orig_ax, ip, cs, flags, sp, ss;
};
#define RED_ZONE 128
#elif defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
struct saved_regs {
	__u64 x[31];
	__u64 sp, ip, pstate;
};
#define RED_ZONE 0
#else
#error "synthtrace runs on x86-64 and arm64"
#endif

/* The room that one sample needs while it is built. The stack is copied 4 KiB at a time. */
#define STACK_STEP 4096
#define STACK_ROOM(size) ((size) ? (size) + (size) / 128 + 512 : 0)
#define SAMPLE_ROOM(frames, stack_size)                                                    \
	(sizeof(struct sample_message) + MAX_DETAIL_SIZE + (frames) * sizeof(__u64) +      \
	 sizeof(struct saved_regs) + STACK_ROOM(stack_size) + sizeof(struct stack_piece) + \
	 STACK_STEP)
