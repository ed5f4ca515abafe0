#include "runtime/java/vm_structs.h"

#include <stdio.h>

#include "base/macros.h"

#define ENTRIES_MAX 8192
#define NAME_SIZE 64

struct wanted_entry {
	const char *name; /* a type, for its size, or TYPE::FIELD */
	size_t member;
	bool needed; /* under this name, or another of the member's */
};

#define NEED(name, member)                                      \
	{                                                       \
		name, offsetof(struct vm_structs, member), true \
	}
#define TAKE(name, member)                                       \
	{                                                        \
		name, offsetof(struct vm_structs, member), false \
	}

static const struct wanted_entry wanted[] = {
	NEED("Abstract_VM_Version::_vm_major_version", statics.major_version),
	NEED("Abstract_VM_Version::_s_vm_release", statics.release),
	TAKE("CodeCache::_heap", statics.code_heap),
	TAKE("CodeCache::_heaps", statics.code_heaps),
	NEED("AbstractInterpreter::_code", statics.interpreter),
	NEED("StubRoutines::_call_stub_return_address", statics.call_stub_return),
	TAKE("Universe::_collectedHeap", statics.java_heap),
	TAKE("PerfMemory::_prologue", statics.perf_data),
	TAKE("Flag::flags", statics.flags),
	TAKE("JVMFlag::flags", statics.flags),
	TAKE("Flag::numFlags", statics.flag_count),
	TAKE("JVMFlag::numFlags", statics.flag_count),
	NEED("JvmtiExport::_can_hotswap_or_post_breakpoint", statics.can_redefine),

	NEED("GrowableArrayBase::_len", array.length),
	TAKE("GenericGrowableArray::_len", array.length),
	NEED("GrowableArray<int>::_data", array.data),
	NEED("CodeHeap::_memory", code_heap.memory),
	NEED("CodeHeap::_segmap", code_heap.segment_map),
	NEED("CodeHeap::_log2_segment_size", code_heap.log2_segment),
	NEED("VirtualSpace::_low_boundary", space.start),
	NEED("VirtualSpace::_high_boundary", space.end),
	NEED("HeapBlock", block.size),
	NEED("HeapBlock::Header::_used", block.used),

	NEED("CodeBlob::_name", blob.name),
	NEED("CodeBlob::_size", blob.length),
	NEED("CodeBlob::_header_size", blob.header_size),
	NEED("CodeBlob::_frame_size", blob.frame_size),
	NEED("CodeBlob::_frame_complete_offset", blob.frame_complete),
	TAKE("CodeBlob::_code_offset", blob.code_offset),
	TAKE("CodeBlob::_code_begin", blob.code_begin),
	NEED("CodeBlob::_data_offset", blob.data_offset),
	TAKE("CodeBlob::_mutable_data", blob.mutable_data),
	TAKE("CodeBlob::_mutable_data_size", blob.mutable_size),
	TAKE("CodeBlob::_relocation_size", blob.relocation_size),

	NEED("nmethod", nmethod.size),
	NEED("nmethod::_method", nmethod.method),
	TAKE("CompiledMethod::_method", nmethod.method),
	NEED("nmethod::_compile_id", nmethod.compile_id),
	NEED("nmethod::_orig_pc_offset", nmethod.original_pc),
	NEED("nmethod::_stub_offset", nmethod.stubs),
	TAKE("nmethod::_verified_entry_point", nmethod.verified_entry),
	TAKE("nmethod::_verified_entry_offset", nmethod.verified_offset),
	TAKE("CompiledMethod::_deopt_handler_begin", nmethod.deopt_begin[0]),
	TAKE("CompiledMethod::_deopt_mh_handler_begin", nmethod.deopt_begin[1]),
	TAKE("nmethod::_deoptimize_offset", nmethod.deopt_offset[0]),
	TAKE("nmethod::_deoptimize_mh_offset", nmethod.deopt_offset[1]),
	TAKE("nmethod::_deopt_handler_offset", nmethod.deopt_offset[0]),
	TAKE("nmethod::_deopt_mh_handler_offset", nmethod.deopt_offset[1]),
	TAKE("nmethod::_metadata_offset", nmethod.metadata),
	TAKE("nmethod::_scopes_data_offset", nmethod.scopes_offset),
	TAKE("CompiledMethod::_scopes_data_begin", nmethod.scopes_begin),
	NEED("nmethod::_scopes_pcs_offset", nmethod.points),
	TAKE("nmethod::_dependencies_offset", nmethod.dependencies),
	TAKE("nmethod::_immutable_data", nmethod.immutable_data),
	TAKE("nmethod::_immutable_data_size", nmethod.immutable_size),
	NEED("PcDesc", pc_desc.size),
	NEED("PcDesc::_pc_offset", pc_desc.pc),
	NEED("PcDesc::_scope_decode_offset", pc_desc.scope),
	NEED("PcDesc::_flags", pc_desc.flags),
	NEED("StubQueue::_stub_buffer", stub_queue.buffer),
	NEED("StubQueue::_buffer_limit", stub_queue.limit),
	NEED("StubQueue::_queue_end", stub_queue.used),

	NEED("Method::_constMethod", method.const_method),
	NEED("ConstMethod", const_method.size),
	NEED("ConstMethod::_constants", const_method.pool),
	NEED("ConstMethod::_constMethod_size", const_method.words),
	NEED("ConstMethod::_flags._flags", const_method.flags),
	TAKE("ConstMethod::_flags", const_method.flags),
	NEED("ConstMethod::_code_size", const_method.code_size),
	NEED("ConstMethod::_name_index", const_method.name),
	NEED("ConstMethod::_signature_index", const_method.signature),
	NEED("ConstantPool", pool.size),
	NEED("ConstantPool::_pool_holder", pool.holder),
	NEED("ConstantPool::_length", pool.length),
	TAKE("ConstantPool::_source_file_name_index", pool.source_file),
	NEED("Klass", klass.size),
	NEED("Klass::_name", klass.name),
	TAKE("Klass::_secondary_super_cache", klass.super_cache),
	TAKE("InstanceKlass::_source_file_name_index", klass.source_file),
	NEED("Symbol::_length", symbol.length),
	NEED("Symbol::_body", symbol.body),

	TAKE("CollectedHeap::_total_collections", java_heap.collections),
	TAKE("PerfDataPrologue::entry_offset", perf_data.first),
	TAKE("PerfDataPrologue::num_entries", perf_data.count),
	TAKE("PerfDataEntry::entry_length", perf_data.length),
	TAKE("PerfDataEntry::name_offset", perf_data.name),
	TAKE("PerfDataEntry::data_offset", perf_data.data),
	TAKE("Flag", flag.size),
	TAKE("JVMFlag", flag.size),
	TAKE("Flag::_name", flag.name),
	TAKE("JVMFlag::_name", flag.name),
	TAKE("Flag::_addr", flag.address),
	TAKE("JVMFlag::_addr", flag.address),
};

static uint64_t *member_of(struct vm_structs *structs, const struct wanted_entry *entry)
{
	return (uint64_t *)((char *)structs + entry->member);
}

static void take(struct vm_structs *structs, const char *name, uint64_t value)
{
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
		if (!strcmp(wanted[i].name, name))
			*member_of(structs, &wanted[i]) = value;
}

static bool has_wanted_fields(const char *type)
{
	size_t length = strlen(type);

	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
		if (!strncmp(wanted[i].name, type, length) && wanted[i].name[length] == ':')
			return true;
	return false;
}

/* @at has the value of each export. */
static void read_fields(struct vm_structs *structs, const struct jvm_memory *memory,
			const uint64_t *at)
{
	char type[NAME_SIZE] = "", field[NAME_SIZE], name[2 * NAME_SIZE + 2];
	uint64_t last_type = 0;
	struct jvm_struct entry;
	bool is_wanted = false;

	for (uint64_t i = 0; i < ENTRIES_MAX; i++) {
		uint64_t type_name;
		bool is_static;

		jvm_struct__read(&entry, memory, at[LIBJVM_FIELDS] + i * at[LIBJVM_FIELD_STRIDE],
				 at[LIBJVM_FIELD_STRIDE]);
		type_name = jvm_struct__field(&entry, at[LIBJVM_FIELD_TYPE], 8);
		if (!type_name)
			return;
		if (type_name != last_type)
			is_wanted = has_wanted_fields(
				jvm_memory__string(memory, type_name, type, sizeof(type)));
		last_type = type_name;
		if (!is_wanted)
			continue;
		jvm_memory__string(memory, jvm_struct__field(&entry, at[LIBJVM_FIELD_NAME], 8),
				   field, sizeof(field));
		snprintf(name, sizeof(name), "%s::%s", type, field);
		is_static = jvm_struct__field(&entry, at[LIBJVM_FIELD_IS_STATIC], 4);
		take(structs, name,
		     jvm_struct__field(&entry,
				       at[is_static ? LIBJVM_FIELD_ADDRESS : LIBJVM_FIELD_OFFSET],
				       8));
	}
}

static void read_types(struct vm_structs *structs, const struct jvm_memory *memory,
		       const uint64_t *at)
{
	struct jvm_struct entry;
	char name[NAME_SIZE];

	for (uint64_t i = 0; i < ENTRIES_MAX; i++) {
		jvm_struct__read(&entry, memory, at[LIBJVM_TYPES] + i * at[LIBJVM_TYPE_STRIDE],
				 at[LIBJVM_TYPE_STRIDE]);
		if (!*jvm_memory__string(memory, jvm_struct__field(&entry, at[LIBJVM_TYPE_NAME], 8),
					 name, sizeof(name)))
			return;
		take(structs, name, jvm_struct__field(&entry, at[LIBJVM_TYPE_SIZE], 8));
	}
}

static bool either(uint64_t first, uint64_t second)
{
	return first != VM_ABSENT || second != VM_ABSENT;
}

/* Releases have kept some things in one form or another. */
static const char *missing_form(const struct vm_structs *structs)
{
	if (!structs->statics.code_heap && !structs->statics.code_heaps)
		return "CodeCache::_heaps";
	if (!either(structs->blob.code_offset, structs->blob.code_begin))
		return "CodeBlob::_code_offset";
	if (!either(structs->nmethod.verified_offset, structs->nmethod.verified_entry))
		return "nmethod::_verified_entry_offset";
	if (!either(structs->nmethod.scopes_offset, structs->nmethod.scopes_begin))
		return "nmethod::_scopes_data_offset";
	if (!either(structs->blob.mutable_size, structs->nmethod.metadata))
		return "CodeBlob::_mutable_data_size";
	if (!either(structs->nmethod.immutable_size, structs->nmethod.dependencies))
		return "nmethod::_immutable_data_size";
	return NULL;
}

const char *vm_structs__read(struct vm_structs *structs, const struct jvm_memory *memory,
			     const struct libjvm *libjvm, uint64_t bias)
{
	uint64_t exports[LIBJVM_EXPORTS];

	memset(structs, 0xff, sizeof(*structs));
	memset(&structs->statics, 0, sizeof(structs->statics));
	for (int i = 0; i < LIBJVM_EXPORTS; i++) {
		if (!libjvm->symbols[i])
			return "the description of its tables";
		exports[i] = jvm_memory__pointer(memory, libjvm->symbols[i] + bias);
	}
	read_fields(structs, memory, exports);
	read_types(structs, memory, exports);
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
		if (wanted[i].needed &&
		    *member_of(structs, &wanted[i]) ==
			    (wanted[i].member < sizeof(structs->statics) ? 0 : VM_ABSENT))
			return wanted[i].name;
	return missing_form(structs);
}
