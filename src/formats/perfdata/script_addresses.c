#include "formats/perfdata/script_addresses.h"

#include <stdlib.h>

/* Past this many, a writer forgets its functions and announces them anew, at new addresses. */
#define FUNCTIONS_MAX 131072

struct announced_function {
	uint64_t address;
	uint64_t time; /* perf sorts by time, so an older sample needs a record of its own */
};

uint64_t script_addresses__assign(struct script_addresses *addresses,
				  const struct stack_frame *frame, uint64_t time,
				  enum script_news *news)
{
	struct announced_function *known = table__get(&addresses->functions, frame->function->hash);

	*news = known ? SCRIPT_KNOWN : SCRIPT_NEW;
	if (!known) {
		known = malloc(sizeof(*known));
		if (!known || table__add(&addresses->functions, frame->function->hash, known)) {
			free(known);
			return 0;
		}
		*known = (struct announced_function){
			SCRIPT_ADDRESSES + addresses->count++ * SCRIPT_LINES, time};
	} else if (time < known->time) {
		*news = SCRIPT_NEEDS_SYMBOL;
		known->time = time;
	}
	return known->address +
	       (frame->line && frame->line < SCRIPT_NO_LINE ? frame->line : SCRIPT_NO_LINE);
}

void script_addresses__end_sample(struct script_addresses *addresses, bool in_kernel)
{
	struct announced_function *known;

	if (addresses->functions.count > FUNCTIONS_MAX) {
		table__free_all(&addresses->functions);
	} else if (in_kernel && !addresses->saw_kernel) {
		/* If perf can read /proc/kcore, it drops these symbols at such a first sample. */
		table__for_each(&addresses->functions, known)
			known->time = UINT64_MAX;
	}
	addresses->saw_kernel |= in_kernel;
}

void script_addresses__release(struct script_addresses *addresses)
{
	table__free_all(&addresses->functions);
}
