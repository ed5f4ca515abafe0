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

/*
 * A hook puts at most BLOB_ROOM bytes after @at bytes of frames, and returns their size. Its entry
 * is NULL unless the recorder has published one for the process.
 */
#define TRY_HOOK(constant, hook)                                                       \
	if (settings.runtimes >> LANGUAGE_##constant & 1 && !sample->blob.size) {      \
		const struct runtime_entry *entry = bpf_map_lookup_elem(               \
			&runtime_entries,                                              \
			&(struct runtime_key){sample->head.pid, LANGUAGE_##constant}); \
                                                                                       \
		sample->blob.language = LANGUAGE_##constant;                           \
		sample->blob.serial = entry ? entry->serial : 0;                       \
		sample->blob.size = hook(at, entry);                                   \
	}

/* A sample has the blob of the first runtime that finds frames. */
static __always_inline void add_blob(struct sample_message *sample, __u64 at)
{
	TRY_HOOK(PYTHON, add_python_stack)
	TRY_HOOK(RUBY, add_ruby_stack)
	TRY_HOOK(PHP, add_php_stack)
	TRY_HOOK(JAVA, add_java_counters)
	TRY_HOOK(JAVASCRIPT, add_javascript_frames)
}
