#include "runtime/java/jvm.h"

#include <malloc.h>
#include <stdlib.h>

#include "base/macros.h"
#include "runtime/java/code_cache.h"

/* Past this, all methods and blobs are forgotten, and those in use are read again. */
#define CACHE_BYTES_MAX (24U << 20)
#define FLAGS_MAX 4096
#define PERF_COUNTERS_MAX 4096
#define INTERPRETER_SLACK 4096
#define FIRST_GC_EPOCH 2
#define FIRST_WITHOUT_SWEEPER 20

static uint64_t pointer_at(const struct jvm *jvm, uint64_t address)
{
	return jvm_memory__pointer(&jvm->memory, address);
}

static uint64_t int_at(const struct jvm *jvm, uint64_t address)
{
	return jvm_memory__number(&jvm->memory, address, sizeof(uint32_t));
}

static void add_code_heap(struct jvm *jvm, uint64_t address)
{
	const struct vm_structs *s = &jvm->structs;
	struct code_heap heap = {
		.start = pointer_at(jvm, address + s->code_heap.memory + s->space.start),
		.end = pointer_at(jvm, address + s->code_heap.memory + s->space.end),
		.segment_map = pointer_at(jvm, address + s->code_heap.segment_map + s->space.start),
		.log2_segment = (unsigned int)int_at(jvm, address + s->code_heap.log2_segment),
	};

	if (address && heap.start < heap.end && heap.log2_segment < 16)
		jvm->heaps[jvm->heap_count++] = heap;
}

static void find_code_heaps(struct jvm *jvm)
{
	const struct vm_structs *s = &jvm->structs;
	uint64_t array = pointer_at(jvm, s->statics.code_heaps);
	uint64_t count = array ? int_at(jvm, array + s->array.length) : 0;

	jvm->heap_count = 0;
	if (!array)
		add_code_heap(jvm, pointer_at(jvm, s->statics.code_heap));
	for (uint64_t i = 0; i < MIN(count, CODE_HEAPS_MAX); i++)
		add_code_heap(jvm, pointer_at(jvm, pointer_at(jvm, array + s->array.data) + 8 * i));
}

/* Up to JDK 8, HotSpot had version numbers of its own, and was at 25 by then. */
static unsigned int read_version(const struct jvm *jvm)
{
	uint64_t major = int_at(jvm, jvm->structs.statics.major_version);

	if (jvm->structs.statics.code_heaps)
		return (unsigned int)major;
	return major == 25 ? JVM_OLDEST : 0;
}

static bool flag_is_set(const struct jvm *jvm, const char *wanted)
{
	const struct vm_structs *s = &jvm->structs;
	uint64_t flags = pointer_at(jvm, s->statics.flags);
	uint64_t count = pointer_at(jvm, s->statics.flag_count);
	char name[32];

	for (uint64_t i = 0; flags && i < MIN(count, FLAGS_MAX); i++) {
		uint64_t flag = flags + i * s->flag.size;

		jvm_memory__string(&jvm->memory, pointer_at(jvm, flag + s->flag.name), name,
				   sizeof(name));
		if (!strcmp(name, wanted))
			return jvm_memory__number(&jvm->memory,
						  pointer_at(jvm, flag + s->flag.address), 1);
	}
	return false;
}

/* The address of one of the counters that jstat shows, or 0, as with -XX:-UsePerfData. */
static uint64_t find_perf_counter(const struct jvm *jvm, const char *wanted)
{
	const struct vm_structs *s = &jvm->structs;
	uint64_t prologue = pointer_at(jvm, s->statics.perf_data);
	uint64_t count = prologue ? int_at(jvm, prologue + s->perf_data.count) : 0;
	uint64_t entry = prologue + int_at(jvm, prologue + s->perf_data.first);
	char name[32];

	for (uint64_t i = 0; i < MIN(count, PERF_COUNTERS_MAX); i++) {
		jvm_memory__string(&jvm->memory, entry + int_at(jvm, entry + s->perf_data.name),
				   name, sizeof(name));
		if (!strcmp(name, wanted))
			return entry + int_at(jvm, entry + s->perf_data.data);
		entry += int_at(jvm, entry + s->perf_data.length);
	}
	return 0;
}

static uint64_t address_of(const struct libjvm *libjvm, enum libjvm_symbol symbol, uint64_t bias)
{
	return libjvm->symbols[symbol] ? libjvm->symbols[symbol] + bias : 0;
}

/* One that moves when a collection begins that can unload classes, or has the address 0. */
static struct free_counter find_collections(const struct jvm *jvm, uint64_t gc_epoch)
{
	const struct vm_structs *s = &jvm->structs;
	uint64_t heap = pointer_at(jvm, s->statics.java_heap);

	if (gc_epoch && jvm->version >= FIRST_WITHOUT_SWEEPER)
		return (struct free_counter){gc_epoch, .size = 8, .untouched = FIRST_GC_EPOCH};
	/* This one counts young collections too, and so leaves more frames unknown. */
	if (!heap || s->java_heap.collections == VM_ABSENT || flag_is_set(jvm, "UseShenandoahGC"))
		return (struct free_counter){0};
	/* The next 4 bytes count full collections, and only those move for CMS. */
	return (struct free_counter){heap + s->java_heap.collections, .size = 8};
}

/*
 * The methods that an agent replaces can be freed at any safepoint. Where the JVM does not count
 * redefinitions, the right to make them must do, which an agent may get at any time.
 */
static void watch_redefinitions(struct jvm *jvm, const struct libjvm *libjvm, uint64_t bias)
{
	struct free_counter made = {address_of(libjvm, LIBJVM_REDEFINITIONS, bias), .size = 8,
				    .enables_next = true};
	struct free_counter allowed = {jvm->structs.statics.can_redefine, .size = 1,
				       .enables_next = true};
	uint64_t safepoints = find_perf_counter(jvm, "sun.rt.safepoints")
				      ?: address_of(libjvm, LIBJVM_SAFEPOINTS, bias);

	free_watch__add(&jvm->method_watch, made.address ? made : allowed);
	free_watch__add(&jvm->method_watch, (struct free_counter){safepoints, .size = 4});
}

/* A method is freed with its class. Code is freed by the sweeper, or else by a collection. */
static void watch_counters(struct jvm *jvm, const struct libjvm *libjvm, uint64_t bias)
{
	struct free_counter collections =
		find_collections(jvm, address_of(libjvm, LIBJVM_GC_EPOCH, bias));
	struct free_counter unloads = {find_perf_counter(jvm, "java.cls.unloadedClasses"),
				       .size = 8};
	struct free_counter sweeps = {address_of(libjvm, LIBJVM_SWEEPS, bias), .size = 8,
				      .untouched = 1};

	if (!unloads.address)
		unloads = collections;
	free_watch__add(&jvm->method_watch, unloads);
	if (unloads.address)
		watch_redefinitions(jvm, libjvm, bias);
	if (jvm->version >= FIRST_WITHOUT_SWEEPER) {
		free_watch__add(&jvm->code_watch, collections);
	} else if (sweeps.address && unloads.address) {
		free_watch__add(&jvm->code_watch, sweeps);
		free_watch__add(&jvm->code_watch, unloads);
	}
}

/* After JDK 8, a JVM that has made its interpreter gives the rest of that room to other code. */
static void find_interpreter_end(struct jvm *jvm)
{
	uint64_t size = int_at(jvm, jvm->interpreter_queue + jvm->structs.stub_queue.limit);
	uint64_t used = int_at(jvm, jvm->interpreter_queue + jvm->structs.stub_queue.used);

	if (!size)
		return;
	jvm->interpreter_end = jvm->interpreter_start + size;
	if (jvm->version == JVM_OLDEST || size - used < INTERPRETER_SLACK)
		jvm->interpreter_queue = 0;
}

int jvm__open(struct jvm *jvm, const struct libjvm *libjvm, uint64_t bias, const char **missing)
{
	const struct vm_structs *s = &jvm->structs;
	uint64_t queue;

	*missing = vm_structs__read(&jvm->structs, &jvm->memory, libjvm, bias);
	if (*missing)
		return -EOPNOTSUPP;
	queue = pointer_at(jvm, s->statics.interpreter);
	jvm->call_stub_return = pointer_at(jvm, s->statics.call_stub_return);
	if (!queue || !jvm->call_stub_return)
		return -EAGAIN;
	jvm->interpreter_start = pointer_at(jvm, queue + s->stub_queue.buffer);
	jvm->interpreter_queue = queue;
	jvm->version = read_version(jvm);
	jvm->is_arm64 = libjvm->elf_machine == EM_AARCH64;
	find_code_heaps(jvm);
	if (jvm->version < JVM_OLDEST || !jvm__code_heap(jvm, jvm->interpreter_start)) {
		*missing = "a code cache like that of JDK 8 or later";
		return -EOPNOTSUPP;
	}
	jvm->stub_list = address_of(libjvm, LIBJVM_STUB_LIST, bias);
	jvm->scopes_everywhere = flag_is_set(jvm, "DebugNonSafepoints");
	watch_counters(jvm, libjvm, bias);
	jvm__catch_up(jvm, UINT64_MAX, NULL);
	return 0;
}

void jvm__release(struct jvm *jvm)
{
	const struct script_function *function;

	table__for_each(&jvm->functions, function)
		script_function__put(function);
	table__release(&jvm->functions);
	code_cache__forget(jvm);
	table__free_all(&jvm->methods);
	jvm->bytes = 0;
}

struct java_counters jvm__counters(const struct jvm *jvm)
{
	struct java_counters counters = {0};

	for (unsigned int i = 0; i < FREE_COUNTERS_MAX; i++) {
		counters.methods[i] = jvm->method_watch.counters[i].address;
		counters.code[i] = jvm->code_watch.counters[i].address;
	}
	return counters;
}

void jvm__catch_up(struct jvm *jvm, uint64_t time, const struct java_counters *counters)
{
	if (jvm->bytes > CACHE_BYTES_MAX)
		jvm__release(jvm);
	if (jvm->interpreter_queue)
		find_interpreter_end(jvm);
	free_watch__reach(&jvm->method_watch, &jvm->memory, time,
			  counters ? counters->methods : NULL);
	free_watch__reach(&jvm->code_watch, &jvm->memory, time, counters ? counters->code : NULL);
}

const struct code_heap *jvm__code_heap(const struct jvm *jvm, uint64_t address)
{
	for (unsigned int i = 0; i < jvm->heap_count; i++)
		if (address >= jvm->heaps[i].start && address < jvm->heaps[i].end)
			return &jvm->heaps[i];
	return NULL;
}

const struct script_function *jvm__function(struct jvm *jvm, struct script_function_info info)
{
	const struct script_function *function;

	info.language = LANGUAGE_JAVA;
	function = jvm->intern(jvm->intern_context, &info);
	if (function && table__get(&jvm->functions, (uintptr_t)function))
		return function;
	if (!function || table__put(&jvm->functions, (uintptr_t)function, (void *)function)) {
		jvm->error = -ENOMEM;
		return NULL;
	}
	jvm->bytes += malloc_usable_size((void *)function);
	return script_function__get(function);
}

void *jvm__allocate(struct jvm *jvm, size_t size)
{
	void *allocated;

	if (jvm->bytes > 2 * CACHE_BYTES_MAX)
		return NULL;
	allocated = calloc(1, size);
	if (!allocated)
		jvm->error = -ENOMEM;
	jvm->bytes += malloc_usable_size(allocated);
	return allocated;
}

void jvm__free(struct jvm *jvm, void *allocated)
{
	jvm->bytes -= malloc_usable_size(allocated);
	free(allocated);
}
