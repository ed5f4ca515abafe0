/* What PHP's files share: what the symbols of a binary say about the PHP in it. */
#pragma once

#include "bpf/runtime/php/php_layouts.h"
#include "runtime/copied_stack.h"
#include "runtime/eval_loop.h"

struct php_binary {
	struct php_entry entry; /* with the binary's own addresses */
	struct eval_loop loop;
	uint64_t dispatch; /* follows a jump of the loop's to a handler; 0 if it calls them instead
			    */
};

/* The runtime's operations. */
int php_binary__probe(const struct build_files *files, struct runtime_build *build);
void php_binary__free(void *binary);

extern const struct copy_format php_format;
