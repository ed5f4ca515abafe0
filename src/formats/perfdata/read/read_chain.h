/* Turns a sample's call chain into frames, with the script functions that the recording names. */
#pragma once

#include "event/event.h"
#include "formats/perfdata/format.h"

#define CHAIN_FRAMES_MAX (PERFDATA_RECORD_MAX / sizeof(uint64_t) + 1)

/* As a record has it. The words may lie off their alignment. */
struct stored_chain {
	const char *words;
	uint32_t count;
	bool ip_in_runtime; /* PERFDATA_SAMPLE_IN_RUNTIME */
};

/* Zero is empty. */
struct stored_functions {
	struct script_function_set set;
	struct table by_range;
};

/* These return 0 or -ENOMEM. */
int stored_functions__add(struct stored_functions *functions, uint64_t address,
			  const struct script_function_info *function);
/* The second format had a Python function in the @size bytes that follow a KSYMBOL's fields. */
int stored_functions__add_symbol(struct stored_functions *functions, uint64_t address,
				 const char *names, size_t size);
void stored_functions__release(struct stored_functions *functions);

/* Gives @sample its frames, which lie in @room. */
void stored_chain__decode(const struct stored_chain *chain,
			  const struct stored_functions *functions, struct sample_event *sample,
			  struct stack_frame room[static CHAIN_FRAMES_MAX]);
