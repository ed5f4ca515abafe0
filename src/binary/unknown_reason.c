#include "binary/unknown_reason.h"

static const struct {
	const char *key, *text;
} reasons[UNKNOWN_REASONS] = {
	[UNKNOWN_NONE] = {"known", "the symbol is known"},
	[UNKNOWN_UNMAPPED] = {"unmapped", "no code is mapped at the address"},
	[UNKNOWN_UNCERTAIN] = {"uncertain", "events were lost, so the maps are uncertain"},
	[UNKNOWN_OUT_OF_REACH] = {"out-of-reach", "the file was out of the recorder's reach"},
	[UNKNOWN_MISSING] = {"missing", "the file is gone, and the cache has no copy"},
	[UNKNOWN_OTHER_BUILD] = {"other-build", "the path now holds another build"},
	[UNKNOWN_UNIDENTIFIED] = {"unidentified", "the recording does not say which build it was"},
	[UNKNOWN_UNREADABLE] = {"unreadable", "the file cannot be read"},
	[UNKNOWN_MALFORMED] = {"malformed", "the file is not valid ELF"},
	[UNKNOWN_STRIPPED] = {"stripped", "the file is stripped, and no debug file was found"},
	[UNKNOWN_NO_SYMBOL] = {"no-symbol", "no symbol covers the address"},
	[UNKNOWN_ANONYMOUS] = {"anonymous",
			       "the code is in anonymous memory, with no perf map file"},
	[UNKNOWN_AMBIGUOUS] = {"ambiguous", "the perf map file may describe other code"},
	[UNKNOWN_STALE_MAP] = {"stale-map",
			       "the perf map file is older than the process, or from another host"},
	[UNKNOWN_UNTRUSTED_MAP] = {"untrusted-map",
				   "the perf map file may have been left by another user"},
	[UNKNOWN_CODE_CHANGED] =
		{"code-changed",
		 "the runtime had exited, or may have freed the code, before its name was read"},
	[UNKNOWN_OTHER_KERNEL] = {"other-kernel",
				  "the recorded kernel is not running, and the cache has no copy"},
	[UNKNOWN_KERNEL_HIDDEN] =
		{"kernel-hidden",
		 "the kernel hides its addresses from this user, or hid them from the recorder"},
};

const char *unknown_reason__key(enum unknown_reason reason)
{
	return reasons[reason].key;
}

const char *unknown_reason__text(enum unknown_reason reason)
{
	return reasons[reason].text;
}
