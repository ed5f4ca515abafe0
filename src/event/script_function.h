/*
 * A function that a language's runtime runs, where no symbol table names it. Like images, these are
 * immutable, counted and shared, so a name is held once however many frames show it.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "base/table.h"
#include "event/language.h"

#define SCRIPT_NAME_UNKNOWN "[unknown]"

/* Its strings are any bytes but NUL. */
struct script_function_info {
	enum language language;
	uint32_t first_line; /* tells namesakes in one file apart; 0 if it is not known */
	const char *name;
	const char *file; /* NULL or "" if there is none */
	const char *signature; /* such as "(int, String)", where it can be overloaded; or NULL */
};

struct script_function {
	struct script_function_info info; /* none of its strings is NULL */
	uint64_t hash; /* of all of ->info */
	atomic_uint refs;
	char text[];
};

const struct script_function *script_function__get(const struct script_function *function);
void script_function__put(const struct script_function *function);

/* Keeps one function for each distinct description. Zero is empty. For one thread at a time. */
struct script_function_set {
	struct table functions;
	size_t swept; /* how many the last sweep left */
};

/* The set holds the reference: take your own to keep the function past a sweep. NULL: no memory. */
const struct script_function *script_function_set__intern(struct script_function_set *set,
							  const struct script_function_info *info);

/* Drops those that only the set holds. Cheap to call often: it waits until the set has doubled. */
void script_function_set__sweep(struct script_function_set *set);
void script_function_set__release(struct script_function_set *set);
