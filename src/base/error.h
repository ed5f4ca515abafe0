/* An error with its context, filled in by a low layer and printed by src/cli. */
#pragma once

struct error {
	int code; /* a negative errno; 0 while nothing has failed */
	char text[1024];
};

/*
 * Both return @code, a negative errno, so that a caller can return their result. The first error
 * stays: cleaning up after a failure cannot hide its cause. @err may be NULL.
 */
int error__set(struct error *err, int code, const char *fmt, ...)
	__attribute__((format(printf, 3, 4)));

/* Appends ": " and the system's words for @code. */
int error__system(struct error *err, int code, const char *fmt, ...)
	__attribute__((format(printf, 3, 4)));

/* The text, or the system's words for @code if a function failed without leaving one. */
const char *error__text(const struct error *err, int code);

/* How a low layer tells the user of something that does not stop the run. One line, no newline. */
struct notifier {
	void (*warn)(void *context, const char *text);
	void *context;
};

/* @notifier may be NULL. */
void notifier__warn(const struct notifier *notifier, const char *fmt, ...)
	__attribute__((format(printf, 2, 3)));
