/* One running HotSpot JVM, and what has been read of it. One thread at a time may use it. */
#pragma once

#include "base/array.h"
#include "event/script_function.h"
#include "runtime/java/validity.h"
#include "runtime/java/vm_structs.h"

#define JVM_OLDEST 8
#define CODE_HEAPS_MAX 8

struct code_blob;

struct code_heap {
	uint64_t start, end; /* as reserved */
	uint64_t segment_map;
	unsigned int log2_segment;
};

struct jvm {
	struct jvm_memory memory;
	/* Gives the one function of that description, for a while; or NULL without memory. */
	const struct script_function *(*intern)(void *context,
						const struct script_function_info *info);
	void *intern_context;
	struct vm_structs structs;
	unsigned int version; /* 8, 11 and so on */
	bool is_arm64;
	bool scopes_everywhere; /* -XX:+DebugNonSafepoints */
	uint64_t interpreter_start, interpreter_end;
	uint64_t interpreter_queue; /* 0 once that range is final */
	uint64_t call_stub_return; /* where Java code returns to the VM */
	uint64_t stub_list;
	struct code_heap heaps[CODE_HEAPS_MAX];
	unsigned int heap_count;

	struct free_watch method_watch, code_watch;

	struct table methods; /* by address */
	ARRAY(struct blob_place) blobs; /* by address; they do not overlap */
	struct table functions; /* holds a reference to each that those have had */
	size_t bytes; /* of all three */
	int error; /* -ENOMEM, once an allocation has failed */
};

/*
 * Starts to read the JVM of a libjvm whose addresses lie @bias above the file's. @jvm is zero but
 * for its memory and ->intern. Returns 0, -EAGAIN if the JVM has not started yet, or
 * -EOPNOTSUPP with what it lacks in *@missing.
 */
int jvm__open(struct jvm *jvm, const struct libjvm *libjvm, uint64_t bias, const char **missing);
void jvm__release(struct jvm *jvm);

/* The addresses that the hook is to read. */
struct java_counters jvm__counters(const struct jvm *jvm);

/*
 * Comes before the walk of a sample taken at @time, with what the hook read then, or NULL. It may
 * free any method and blob.
 */
void jvm__catch_up(struct jvm *jvm, uint64_t time, const struct java_counters *counters);

/* The heap that is reserved around @address, or NULL. */
const struct code_heap *jvm__code_heap(const struct jvm *jvm, uint64_t address);

/* It lasts as long as the methods and blobs do. NULL on ->error. */
const struct script_function *jvm__function(struct jvm *jvm, struct script_function_info info);

/* These count ->bytes. The first gives zeros, or NULL if one walk needs too much, or on ->error. */
void *jvm__allocate(struct jvm *jvm, size_t size);
void jvm__free(struct jvm *jvm, void *allocated);
