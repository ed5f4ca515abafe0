/* The names in one JIT log, by address and time. More of the log can be added at any time. */
#pragma once

#include "base/array.h"
#include "base/table.h"
#include "symbols/symbolizer.h"

/* The entries of a perf map or of a jitdump, in the order in which they were written. */
struct jit_table {
	ARRAY(struct jit_entry *) entries;
	struct table buckets; /* the entries that touch a block of addresses */
	uint64_t block_shifts; /* a bit for each size of block that is in use */
	size_t last_undated; /* no entry after this one is missing its earliest time */
	uint64_t read_until; /* entries after this time may be missing; 0 if none is */
	bool reused; /* some address has had two entries */
};

/* Zero is empty. */
struct jit_names {
	struct jit_table map, dump;
	struct table by_index; /* the latest entry for each piece of code in the jitdump */
	size_t bad_lines;
	bool has_map, stale, complete; /* as the log's records say */
	uint64_t started, forked;
	uint32_t parent_pid; /* 0 if it is not known */
};

/* What the entries for an address say about one moment. */
struct jit_answer {
	struct symbol *symbol; /* NULL if none covers the address, or in a ->conflict */
	bool conflict;
	bool listed_by_then; /* an entry was certainly there by then, so no parent's can apply */
	struct symbol *later; /* otherwise the name that it got later, if it got only one */
};

/* Takes whole records. A log is not trusted, and what makes no sense is skipped. 0 or -ENOMEM. */
int jit_names__add(struct jit_names *names, const char *log, size_t size);

/* Any number of threads may ask at once. */
struct jit_answer jit_names__find(const struct jit_names *names, uint64_t address, uint64_t time);

/* Whether the answer's symbol is from a list that was written later, and does not say since when.
 */
bool jit_answer__is_hindsight(const struct jit_answer *answer);

/* Adds another possible name to @answer. */
void jit_answer__consider(struct jit_answer *answer, struct symbol *symbol);

void jit_names__release(struct jit_names *names);
