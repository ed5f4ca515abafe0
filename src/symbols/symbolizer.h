/*
 * Names the code at an address of a recording. A name comes only from the very build that was
 * mapped, and only from a symbol that covers the address; anything else is unknown, with a reason.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "event/event.h"
#include "binary/lookup_config.h"
#include "binary/unknown_reason.h"

struct binary_store;
struct symbolizer;
struct symbol;

/* Its pointers last as long as the mapping's image, and until the store is next trimmed. */
struct location {
	enum unknown_reason unknown;
	struct symbol *symbol; /* NULL if unknown */
	uint64_t offset; /* from the function's start */
	/*
	 * Where the function is in its build, which tells namesakes apart. 0 for stubs and JITs. An
	 * unknown function has one too, if .eh_frame gives its bounds.
	 */
	uint64_t start;
	uint64_t address; /* as its binary's own symbols count; 0 if it is in no binary */
	const char *file; /* the image's name, "[bpf]" and the like; NULL if unmapped */
	const struct build_id *build_id; /* the file's, or NULL */
	/* Another time, process or mapping of this place in the image may get another answer. */
	bool transient;
};

/* Whether it has no name for want of an ELF file that could be read. */
static inline bool location__lacks_file(const struct location *location)
{
	return location->unknown && location->unknown != UNKNOWN_STRIPPED &&
	       location->unknown != UNKNOWN_NO_SYMBOL;
}

/* NULL without memory. No file is opened until an address needs it. */
struct symbolizer *symbolizer__new(const struct lookup_config *config);
/*
 * The same on the store of a live run, which must outlive it. Only the run's main thread may ask.
 */
struct symbolizer *symbolizer__new_on(struct binary_store *store);
void symbolizer__free(struct symbolizer *symbolizer);

struct binary_store *symbolizer__store(const struct symbolizer *symbolizer);
/* It may be changed until the first question. */
struct lookup_config *symbolizer__config(const struct symbolizer *symbolizer);

/* Pass it a recording's history, in order, before the first question. 0 or -ENOMEM. */
int symbolizer__observe(struct symbolizer *symbolizer, const struct event *event);

/*
 * Where the recording was made, and by when (in nanoseconds since 1970, or 0) all was mapped. A
 * file recorded without a build-id is used only on that host, with the same inode, and unchanged
 * since; a kernel only in the same boot. The strings may be "", and must outlive the symbolizer.
 */
void symbolizer__set_origin(struct symbolizer *symbolizer, const char *hostname,
			    const char *kernel_release, int64_t recorded_at);

/*
 * Between the history and the first question: takes the tables that @from has read of the same
 * builds. That had the same configuration, may have outlived its recording, and can then only be
 * freed.
 */
void symbolizer__inherit(struct symbolizer *symbolizer, struct symbolizer *from);

/* After the last question: tells the observer what depends on all the questions. */
void symbolizer__pack(const struct symbolizer *symbolizer);

/*
 * @mapping is what the model has at @address for @pid at @time, or NULL. For a kernel address, @pid
 * is KERNEL_PID. Any number of threads may ask at once. 0 or -ENOMEM.
 */
int symbolizer__resolve(struct symbolizer *symbolizer, uint32_t pid, uint64_t time,
			const struct mapping *mapping, uint64_t address, struct location *location);

/*
 * The binaries that EVENT_BINARY named, the kernel first. Threads can share out the reading of
 * these, where they would otherwise all wait for the same one. 0 or -ENOMEM.
 */
size_t symbolizer__sampled_count(const struct symbolizer *symbolizer);
int symbolizer__preload(struct symbolizer *symbolizer, size_t index);

/* The longest names take this much of a thread's stack to demangle. */
#define SYMBOL_NAME_STACK (8U << 20)

/*
 * Demangled, and any bytes. NULL without memory. Any number of threads may ask at once. Code that
 * several functions share is "a | b", or "a | b | c | 9 more".
 */
const char *symbol__name(struct symbol *symbol);
/* As the symbol table has it. For shared code, all the names, joined in the same way. */
const char *symbol__raw_name(const struct symbol *symbol);
/* The source file of a static function, or "". */
const char *symbol__source(const struct symbol *symbol);
/* Demangled with all that symbol__name() leaves out. The caller frees it. NULL without memory. */
char *symbol__signature(const char *raw_name);
/* Whether @raw_name is that of shared code, and @name is one of the functions that share it. */
bool symbol__is_shared_by(const char *raw_name, const char *name);
