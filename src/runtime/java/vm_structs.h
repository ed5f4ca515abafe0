/*
 * Where HotSpot keeps what is read of it, from the tables that libjvm exports for debuggers. The
 * members are offsets in a struct, sizes of a struct, or the addresses of static fields.
 */
#pragma once

#include "runtime/java/jvm_memory.h"
#include "runtime/java/libjvm.h"

/* The offset or size of what this release lacks. A static field that it lacks is at 0. */
#define VM_ABSENT UINT64_MAX

struct vm_structs {
	struct {
		uint64_t major_version, release;
		uint64_t code_heap, code_heaps, interpreter, call_stub_return;
		uint64_t java_heap, perf_data, flags, flag_count, can_redefine;
	} statics;
	struct {
		uint64_t length, data;
	} array;
	struct {
		uint64_t memory, segment_map, log2_segment;
	} code_heap;
	struct {
		uint64_t start, end;
	} space;
	struct {
		uint64_t size, used;
	} block;
	struct {
		uint64_t name, length, header_size, frame_size, frame_complete;
		uint64_t code_offset, code_begin, data_offset;
		uint64_t mutable_data, mutable_size, relocation_size;
	} blob;
	struct {
		uint64_t size, method, compile_id, original_pc;
		uint64_t verified_entry, verified_offset, stubs;
		uint64_t deopt_begin[2], deopt_offset[2];
		uint64_t metadata, scopes_offset, scopes_begin, points, dependencies;
		uint64_t immutable_data, immutable_size;
	} nmethod;
	struct {
		uint64_t size, pc, scope, flags;
	} pc_desc;
	struct {
		uint64_t buffer, limit, used;
	} stub_queue;
	struct {
		uint64_t const_method;
	} method;
	struct {
		uint64_t size, pool, words, flags, code_size, name, signature;
	} const_method;
	struct {
		uint64_t size, holder, length, source_file;
	} pool;
	struct {
		uint64_t size, name, super_cache, source_file;
	} klass;
	struct {
		uint64_t length, body;
	} symbol;
	struct {
		uint64_t collections;
	} java_heap;
	struct {
		uint64_t first, count, length, name, data;
	} perf_data;
	struct {
		uint64_t size, name, address;
	} flag;
};

/*
 * Reads the tables of a libjvm whose addresses lie @bias above the file's. Returns NULL, or the
 * name of something that is needed and missing.
 */
const char *vm_structs__read(struct vm_structs *structs, const struct jvm_memory *memory,
			     const struct libjvm *libjvm, uint64_t bias);
