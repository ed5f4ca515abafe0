/*
 * The kernel types that the programs touch, with only the fields that they read. libbpf finds each
 * field's real place at load time. A ___suffix marks another shape that the type has had.
 */
#pragma once

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
	int counter;
} atomic_t;

typedef struct {
	__s64 counter;
} atomic64_t;

struct timespec64 {
	__s64 tv_sec;
	long tv_nsec;
};

/* Tasks */

struct pid_namespace;

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct list_head {
	struct list_head *next;
};

struct signal_struct {
	atomic_t live;
	struct list_head thread_head;
};

struct thread_info {
	unsigned long flags;
	__u32 status;
};

struct timens_offsets {
	struct timespec64 monotonic;
	struct timespec64 boottime;
};

struct time_namespace {
	struct timens_offsets offsets;
};

struct nsproxy {
	struct time_namespace *time_ns;
};

struct kernfs_node {
	__u64 id;
};

struct cgroup_subsys_state {
	struct cgroup_subsys_state *parent;
};

struct cgroup_root {
	int hierarchy_id;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
	struct cgroup_root *root;
};

struct css_set {
	struct cgroup *dfl_cgrp;
};

struct thread_struct {
	unsigned long fsbase; /* x86-64 */
	struct {
		unsigned long tp_value;
	} uw; /* arm64 */
};

struct cred {
	struct {
		__u32 val;
	} uid;
};

struct task_struct___5_10 {
	long state;
};

struct task_struct {
	unsigned int __state;
	int on_cpu;
	const struct cred *real_cred;
	struct thread_info thread_info;
	struct thread_struct thread;
	unsigned long sas_ss_sp, sas_ss_size;
	void *stack;
	unsigned int flags;
	unsigned int personality;
	unsigned int in_execve : 1;
	int pid;
	int tgid;
	struct mm_struct *mm;
	struct task_struct *real_parent;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct list_head thread_node;
	__u64 start_boottime;
	char comm[16];
	struct fs_struct *fs;
	struct files_struct *files;
	struct nsproxy *nsproxy;
	struct signal_struct *signal;
	struct css_set *cgroups;
};

/* Files */

struct super_block {
	__u32 s_dev;
	unsigned long s_magic;
};

struct inode {
	struct super_block *i_sb;
	unsigned long i_ino;
	long long i_size;
	__u32 i_generation;
	__s64 i_mtime_sec;
	__s64 i_ctime_sec;
	__u32 i_mtime_nsec;
	__u32 i_ctime_nsec;
};

struct inode___6_7 {
	struct timespec64 __i_mtime;
	struct timespec64 __i_ctime;
};

struct inode___5_10 {
	struct timespec64 i_mtime;
	struct timespec64 i_ctime;
};

struct qstr {
	__u32 len;
	const unsigned char *name;
};

struct hlist_bl_node {
	struct hlist_bl_node **pprev;
};

struct dentry_operations {
	char *(*d_dname)(void);
};

struct dentry {
	struct hlist_bl_node d_hash;
	struct dentry *d_parent;
	struct qstr d_name;
	struct inode *d_inode;
	const struct dentry_operations *d_op;
	struct super_block *d_sb;
};

struct vfsmount {
	struct dentry *mnt_root;
	struct super_block *mnt_sb;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct file {
	unsigned int f_mode;
	struct path f_path;
	struct inode *f_inode;
};

struct backing_file {
	struct path user_path;
};

struct fs_struct {
	struct path root;
};

struct fdtable {
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

/* Address spaces */

struct rb_node {
	struct rb_node *rb_right;
	struct rb_node *rb_left;
};

struct rb_root {
	struct rb_node *rb_node;
};

struct maple_tree {
	void *ma_root;
};

struct maple_range_64 {
	unsigned long pivot[15];
	void *slot[16];
};

struct maple_arange_64 {
	unsigned long pivot[9];
	void *slot[10];
};

struct rw_semaphore {
	atomic64_t count;
};

/* PREEMPT_RT has a lock of its own, whose count moved into rwbase in Linux 5.15. */
struct rw_semaphore___rt_5_10 {
	atomic_t readers;
};

struct rwbase_rt {
	atomic_t readers;
};

struct rw_semaphore___rt {
	struct rwbase_rt rwbase;
};

struct mm_struct {
	struct maple_tree mm_mt;
	atomic_t mm_users;
	struct rw_semaphore mmap_lock;
	unsigned long total_vm;
	unsigned long exec_vm;
	unsigned long stack_vm;
	unsigned long start_code;
	unsigned long start_brk;
	unsigned long brk;
	unsigned long start_stack;
	unsigned long arg_start;
	unsigned long arg_end;
	unsigned long env_start;
	unsigned long env_end;
	struct task_struct *owner;
};

struct mm_struct___rbtree {
	struct rb_root mm_rb;
};

struct vm_operations_struct {
	const char *(*name)(void);
};

struct vm_special_mapping {
	const char *name;
};

struct vm_area_struct {
	unsigned long vm_start;
	unsigned long vm_end;
	unsigned long vm_flags;
	const struct vm_operations_struct *vm_ops;
	unsigned long vm_pgoff;
	struct file *vm_file;
	void *vm_private_data;
};

struct vm_area_struct___rbtree {
	struct vm_area_struct *vm_next;
	struct rb_node vm_rb;
};

struct vm_unmapped_area_info {
	unsigned long length;
};

/* Where this exists, the mmap_lock tracepoints have a memcg_path argument before `write`. */
struct trace_event_raw_mmap_lock {
	__u32 __data_loc_memcg_path;
};

struct trace_event_raw_mmap_lock_released {
	__u32 __data_loc_memcg_path;
};

struct pt_regs {
	unsigned long sp;
};

/* Only on PREEMPT_RT does a spinlock_t have a member `lock`. It is a mutex. */
struct rt_mutex {
};

struct spinlock {
	struct rt_mutex lock;
};

struct bpf_ringbuf {
	struct spinlock spinlock;
};

#pragma clang attribute pop

/* The contexts of the iterators. Their layout is part of the kernel's interface. */

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

struct bpf_iter__task_vma {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
	struct vm_area_struct *vma;
};

/* Constants that BTF does not hold. The start-up check would notice if the VM_ ones moved. */

#define PF_EXITING 0x4
#define PF_FORKNOEXEC 0x40
#define PF_KTHREAD 0x200000
#define READ_IMPLIES_EXEC 0x400000

#define VM_READ 0x1
#define VM_WRITE 0x2
#define VM_EXEC 0x4
#define VM_MAYSHARE 0x80
#define VM_GROWSDOWN 0x100

#define RWSEM_WRITER_LOCKED 0x1
#define RT_WRITER_BIAS (1 << 30) /* the value of `readers` while a writer has the lock */

/* FMODE_BACKING has been bit 25 and bit 24, and always comes with FMODE_NOACCOUNT. */
#define FMODE_BACKING_ANY (3U << 24)
#define FMODE_NOACCOUNT (1U << 29)

#define MAPLE_LEAF_64 1
#define MAPLE_RANGE_64 2
#define MAPLE_ARANGE_64 3
