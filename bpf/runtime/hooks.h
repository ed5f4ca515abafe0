/* Has a runtime add to a sample what the recorder could not read later. */
#pragma once

#include "bpf/runtime/java/java_counters.h"
#include "bpf/runtime/javascript/javascript_stack.h"
#include "bpf/runtime/php/php_walk.h"
#include "bpf/runtime/python/python_walk.h"
#include "bpf/runtime/ruby/ruby_walk.h"

/* The loader makes it with the first hook of a runtime. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, RUNTIME_ENTRIES_MAX);
	__uint(key_size, sizeof(struct runtime_key));
	__uint(value_size, sizeof(struct runtime_entry));
} runtime_entries SEC(".maps");

/* The parent of the current process, unless it has called exec since the fork; or 0. */
VERIFIED_ONCE int forked_from(void)
{
	struct task_struct *leader = BPF_CORE_READ(CURRENT_TASK, group_leader);

	return BPF_CORE_READ(leader, flags) & PF_FORKNOEXEC
		       ? pid_of(BPF_CORE_READ(leader, real_parent))
		       : 0;
}

/*
 * Until the recorder has seen a forked worker, its parent's entry serves the hooks whose blobs
 * stand alone. The key is not on the stack, of which a program with all the hooks has none to
 * spare.
 */
static __always_inline const struct runtime_entry *find_entry(struct sample_message *sample,
							      enum language language)
{
	struct runtime_key *key = (void *)(sample + 1) + most_frame_bytes();
	const struct runtime_entry *entry;

	key->pid = sample->head.pid;
	key->language = language;
	entry = bpf_map_lookup_elem(&runtime_entries, key);
	if (entry || language == LANGUAGE_JAVA || language == LANGUAGE_JAVASCRIPT)
		return entry;
	key->pid = forked_from();
	return key->pid ? bpf_map_lookup_elem(&runtime_entries, key) : NULL;
}

/*
 * A hook puts at most BLOB_ROOM bytes after @at bytes of frames, and returns their size. Its entry
 * is NULL unless the recorder has published one for the process.
 */
#define TRY_HOOK(constant, hook)                                                             \
	if (settings.runtimes >> LANGUAGE_##constant & 1 && !sample->blob.size) {            \
		const struct runtime_entry *entry = find_entry(sample, LANGUAGE_##constant); \
                                                                                             \
		sample->blob.language = LANGUAGE_##constant;                                 \
		sample->blob.serial = entry ? entry->serial : 0;                             \
		sample->blob.size = hook(at, entry);                                         \
	}

/*
 * A chain of calls may be eight deep and take 512 bytes of stack, each frame rounded up to 32. A
 * hook that can spare a call keeps its variables out of the program's own frame, which is in every
 * chain.
 */
#define DEFINE_TRY(constant, hook)                             \
	VERIFIED_ONCE int try_##hook(__u64 at)                 \
	{                                                      \
		struct sample_message *sample = sample_room(); \
                                                               \
		if (sample)                                    \
			TRY_HOOK(constant, hook)               \
		return 0;                                      \
	}

DEFINE_TRY(RUBY, add_ruby_stack)
DEFINE_TRY(PHP, add_php_stack)
DEFINE_TRY(JAVA, add_java_counters)

/* A sample has the blob of the first runtime that finds frames. */
static __always_inline void add_blob(struct sample_message *sample, __u64 at)
{
	TRY_HOOK(PYTHON, add_python_stack)
	try_add_ruby_stack(at);
	try_add_php_stack(at);
	try_add_java_counters(at);
	TRY_HOOK(JAVASCRIPT, add_javascript_frames)
}
