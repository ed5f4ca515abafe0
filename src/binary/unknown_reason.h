/* Why an address has no name. */
#pragma once

enum unknown_reason {
	UNKNOWN_NONE, /* the symbol is known */
	UNKNOWN_UNMAPPED,
	UNKNOWN_UNCERTAIN,
	UNKNOWN_OUT_OF_REACH,
	UNKNOWN_MISSING,
	UNKNOWN_OTHER_BUILD,
	UNKNOWN_UNIDENTIFIED,
	UNKNOWN_UNREADABLE,
	UNKNOWN_MALFORMED,
	UNKNOWN_STRIPPED,
	UNKNOWN_NO_SYMBOL,
	UNKNOWN_ANONYMOUS,
	UNKNOWN_AMBIGUOUS,
	UNKNOWN_OTHER_KERNEL,
	UNKNOWN_KERNEL_HIDDEN,
	UNKNOWN_STALE_MAP,
	UNKNOWN_UNTRUSTED_MAP,
	UNKNOWN_CODE_CHANGED,
	UNKNOWN_REASONS,
};

/* A word for scripts, such as "other-build", and a phrase for people. */
const char *unknown_reason__key(enum unknown_reason reason);
const char *unknown_reason__text(enum unknown_reason reason);
