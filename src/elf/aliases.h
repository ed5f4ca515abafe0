/*
 * Several symbols at one address are either spellings of one function, such as free and
 * __libc_free, or different functions that a compiler or linker folded because their code was the
 * same. A symbol table does not say which, so a name is left out only if it shows itself to be a
 * spelling of another, and all the rest are given.
 */
#pragma once

#include <stdint.h>

#include "base/array.h"
#include "base/buffer.h"

/* Between the names of the functions that share some code. */
#define SHARED_NAMES_SEPARATOR " | "

enum symbol_binding {
	SYMBOL_OBSOLETE, /* of a version that only old programs link to */
	SYMBOL_WEAK,
	SYMBOL_LOCAL,
	SYMBOL_GLOBAL,
};

struct alias {
	const char *name;
	enum symbol_binding binding;
	uint32_t number; /* the caller's */
};

typedef ARRAY(struct alias) alias_list;

/* Moves those that name a function each to the front, the best first. Returns how many they are. */
size_t aliases__choose(struct alias *aliases, size_t count);

void aliases__join(const struct alias *aliases, size_t count, struct buffer *out);

/* Ends the first of the joined names in *@names and returns it, as strsep() does. */
char *aliases__split(char **names);
