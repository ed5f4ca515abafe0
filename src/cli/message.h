/* What the program says on stderr. Any bytes may be passed: they are escaped for the terminal. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

#define EXIT_USAGE 2

/* One line, after "synthtrace: ". */
void message__print(const char *fmt, ...) __attribute__((format(printf, 1, 2)));

/* The same for text that has been escaped already. */
void message__print_escaped(const char *text);

/* The same as an unknown_line_fn. */
void message__line(void *unused, const char *text, bool heading);

/* Prints what is wrong with the command line and returns EXIT_USAGE. */
#define message__usage(...) (message__print(__VA_ARGS__), EXIT_USAGE)

/* Prints why a call returned @code, and returns EXIT_FAILURE. */
int message__failure(const struct error *err, int code);

/* The same for a failure to write standard output. */
int message__output_failure(int code);

/* Shows @text until the next message or status, if stderr is a terminal. "" clears it. */
void message__status(const char *text);

/* Prints warnings from the lower layers. */
extern const struct notifier message__notifier;
