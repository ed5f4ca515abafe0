/* Makes the Nth call of wrapped functions fail. Include once; link with $(FAIL_ALLOCATIONS). */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>

/* Of the calling thread, so that N means the same call in each run. Negative: none fails. */
static _Thread_local long calls_left = -1;

static inline bool fails_now(void)
{
	return calls_left >= 0 && !calls_left--;
}

#define WRAP(type, name, failure, code, parameters, arguments) \
	type __real_##name parameters;                         \
	type __wrap_##name parameters;                         \
	type __wrap_##name parameters                          \
	{                                                      \
		if (!fails_now())                              \
			return __real_##name arguments;        \
		errno = code;                                  \
		return failure;                                \
	}

WRAP(void *, malloc, NULL, ENOMEM, (size_t size), (size))
WRAP(void *, calloc, NULL, ENOMEM, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, NULL, ENOMEM, (void *old, size_t size), (old, size))
WRAP(char *, strdup, NULL, ENOMEM, (const char *text), (text))
WRAP(char *, strndup, NULL, ENOMEM, (const char *text, size_t size), (text, size))
