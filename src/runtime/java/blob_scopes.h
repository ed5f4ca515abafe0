/* What a blob's addresses stand for: a method with those inlined into it, or a stub. */
#pragma once

#include "runtime/java/code_cache.h"

struct inline_scope {
	union {
		uint64_t method; /* its address, until the scope has its name */
		const struct script_function *function;
	};
	uint32_t outer; /* how far before this one the caller's scope is, or 0 */
	uint16_t index_or_line; /* of the bytecode */
	bool named;
};

/*
 * The innermost scope at @address in a proven blob, or NULL if it cannot be read. The compilers
 * describe only some addresses, mostly those to which a call returns. Anywhere else, all that is
 * known is the outermost method, whose line is then approximate, and *@described is false.
 */
struct inline_scope *blob_scopes__find(struct jvm *jvm, struct code_blob *blob, uint64_t address,
				       uint64_t time, bool interrupted, bool *described);

/* Gives the scope its function and line, if its method can be shown to be the sample's. */
bool inline_scope__name(struct inline_scope *scope, struct jvm *jvm, uint64_t time);

static inline struct inline_scope *inline_scope__outer(struct inline_scope *scope)
{
	return scope->outer ? scope - scope->outer : NULL;
}
