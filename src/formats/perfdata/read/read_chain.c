#include "formats/perfdata/read/read_chain.h"

#include <errno.h>
#include <string.h>

#include "base/macros.h"
#include "formats/perfdata/script_addresses.h"

int stored_functions__add(struct stored_functions *functions, uint64_t address,
			  const struct script_function_info *function)
{
	const struct script_function *added;

	if (table__get(&functions->by_range, address / SCRIPT_LINES))
		return 0;
	added = script_function_set__intern(&functions->set, function);
	return added ? table__add(&functions->by_range, address / SCRIPT_LINES, (void *)added)
		     : -ENOMEM;
}

/* Its label, its name and its file, each with a NUL. Today a label has only padding after it. */
int stored_functions__add_symbol(struct stored_functions *functions, uint64_t address,
				 const char *names, size_t size)
{
	const char *ends[3], *at = names;

	for (size_t i = 0; i < ARRAY_SIZE(ends); at = ends[i++] + 1)
		if (!(ends[i] = memchr(at, '\0', size - (size_t)(at - names))))
			return 0;
	if (!ends[0][1])
		return 0;
	return stored_functions__add(functions, address,
				     &(struct script_function_info){language__find("python"),
								    .name = ends[0] + 1,
								    .file = ends[1] + 1});
}

void stored_functions__release(struct stored_functions *functions)
{
	table__release(&functions->by_range);
	script_function_set__release(&functions->set);
}

static struct stack_frame script_frame(const struct stored_functions *functions, uint64_t address)
{
	static struct script_function unknown = {
		{.name = SCRIPT_NAME_UNKNOWN, .file = "", .signature = ""}, .refs = 1};
	const struct script_function *function =
		table__get(&functions->by_range, address / SCRIPT_LINES);
	uint32_t line = address % SCRIPT_LINES;

	return (struct stack_frame){.function = function ?: &unknown,
				    .line = function && line != SCRIPT_NO_LINE ? line : 0,
				    .kind = STACK_SCRIPT};
}

/* Markers divide a chain into runs. Those of a guest or a hypervisor are left out. */
void stored_chain__decode(const struct stored_chain *chain,
			  const struct stored_functions *functions, struct sample_event *sample,
			  struct stack_frame room[static CHAIN_FRAMES_MAX])
{
	uint64_t context = sample->in_kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER, word;
	uint32_t depth = 0, kernel_depth = 0;

	for (uint32_t i = 0; i < chain->count; i++) {
		memcpy(&word, chain->words + i * sizeof(word), sizeof(word));
		if (word >= (uint64_t)PERF_CONTEXT_MAX) {
			context = word;
		} else if (context == (uint64_t)PERF_CONTEXT_USER) {
			room[depth++] = (struct stack_frame){.address = word, .kind = STACK_USER};
		} else if (context != (uint64_t)PERF_CONTEXT_KERNEL) {
			continue;
		} else if (is_script_address(word)) {
			room[depth++] = script_frame(functions, word);
		} else if (depth == kernel_depth) {
			room[depth++] = (struct stack_frame){.address = word, .kind = STACK_KERNEL};
			kernel_depth++;
		}
	}
	sample->frames = room;
	sample->depth = depth;
	sample->kernel_depth = kernel_depth;
	if (depth && chain->ip_in_runtime && room->kind == STACK_USER) {
		sample->frames++;
		sample->depth--;
	} else if (depth && room->kind == STACK_SCRIPT && is_script_address(sample->ip)) {
		sample->in_kernel = false;
		sample->ip = 0;
	}
}
