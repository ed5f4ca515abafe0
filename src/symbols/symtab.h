/* The symbols of one binary, kernel or JIT, as disjoint ranges. Zero is empty. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "base/array.h"
#include "base/buffer.h"
#include "elf/aliases.h"
#include "symbols/symbolizer.h"

struct span {
	uint64_t start, end;
};

struct symbol {
	uint64_t start, end;
	union {
		struct { /* until the table is indexed */
			size_t name_at; /* in the table's ->names */
			size_t source_at; /* likewise, or 0 */
			size_t shared_at; /* in the table's ->shared_names, or 0 */
			enum symbol_binding binding;
		};
		struct {
			const char *raw_name;
			const char *source; /* or NULL */
			const char *shared; /* the names of all that have this code; NULL if one */
			_Atomic(char *) demangled; /* made on first use */
		};
	};
};

struct symtab {
	ARRAY(struct symbol) symbols;
	struct buffer names; /* each with its NUL */
	struct buffer shared_names;
	/* Range i runs to starts[i + 1]. Apart from the owners, so that a search stays in cache. */
	uint64_t *starts;
	uint32_t *owners;
	size_t ranges;
	bool indexed;
};

/* All that return an int return 0 or -ENOMEM. */
int symtab__add(struct symtab *symtab, uint64_t start, uint64_t end, size_t name_at,
		enum symbol_binding binding);

/* By start. Symbols that start together keep their order. */
int symtab__sort(struct symtab *symtab);

enum symtab_overlap {
	OVERLAP_NESTS, /* the innermost symbol wins; see elf/aliases.h for those that start together
			*/
	OVERLAP_CONFLICTS, /* the address was used again, and nobody knows when */
};

/* After this the table does not change, and any number of threads may search it. */
int symtab__index(struct symtab *symtab, enum symtab_overlap overlap);

/* NULL if no symbol covers @address or, as *@conflict then says, several do. */
struct symbol *symtab__find(const struct symtab *symtab, uint64_t address, bool *conflict);

void symtab__release(struct symtab *symtab);

/* Fills in the answer: @symbol, which covers @address, or if that is NULL the reason. */
static inline void location__set(struct location *location, struct symbol *symbol, uint64_t address,
				 enum unknown_reason otherwise)
{
	location->symbol = symbol;
	location->offset = symbol ? address - symbol->start : 0;
	location->unknown = symbol ? UNKNOWN_NONE : otherwise;
}
