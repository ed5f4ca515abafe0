#include "event/chain.h"

static const struct {
	const char *key, *text;
} ends[CHAIN_ENDS] = {
	[CHAIN_UNSTATED] = {"unstated", "the recording does not say"},
	[CHAIN_WHOLE] = {"whole", "the chain reaches the root"},
	[CHAIN_NO_UNWIND_INFO] = {"no_unwind_info", "no unwind information"},
	[CHAIN_COPY_TOO_SHORT] = {"copy_too_short", "the copy of the stack was too short"},
	[CHAIN_PAGE_ABSENT] = {"page_not_present", "a page of the stack was not present"},
	[CHAIN_MAPS_UNCERTAIN] = {"maps_uncertain", "the maps were uncertain"},
	[CHAIN_DEPTH_LIMIT] = {"depth_limit", "the limit on depth"},
	[CHAIN_RECORDER_BEHIND] = {"recorder_behind", "the recorder was behind"},
	[CHAIN_CODE_CHANGED] = {"code_changed", "the runtime freed the code before it was read"},
	[CHAIN_FRAMES_ON_HEAP] = {"frames_on_heap", "a virtual thread had its callers in the heap"},
};

const char *chain_end__key(enum chain_end end)
{
	return ends[end].key;
}

const char *chain_end__text(enum chain_end end)
{
	return ends[end].text;
}
