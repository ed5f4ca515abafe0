#include "cli/message.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/escape.h"

#define CLEAR_LINE "\r\033[K"

static bool has_status_line(void)
{
	const char *terminal = getenv("TERM");

	return isatty(STDERR_FILENO) && !(terminal && !strcmp(terminal, "dumb"));
}

void message__print_escaped(const char *text)
{
	fprintf(stderr, "%ssynthtrace: %s\n", has_status_line() ? CLEAR_LINE : "", text);
}

void message__print(const char *fmt, ...)
{
	struct buffer line = {0};
	char text[8192];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	escape__text(&line, text);
	buffer__string(&line);
	message__print_escaped(line.failed ? "out of memory" : line.data);
	buffer__release(&line);
}

void message__line(void *unused, const char *text, bool heading)
{
	message__print("%s", text);
}

int message__failure(const struct error *err, int code)
{
	message__print("%s", error__text(err, code));
	return EXIT_FAILURE;
}

int message__output_failure(int code)
{
	message__print("cannot write standard output: %s", strerror(-code));
	return EXIT_FAILURE;
}

void message__status(const char *text)
{
	struct winsize size = {0};

	if (!has_status_line())
		return;
	/* A line that wraps could not be cleared again. */
	ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
	fprintf(stderr, CLEAR_LINE "%.*s", size.ws_col ? size.ws_col - 1 : 79, text);
}

static void warn(void *context, const char *text)
{
	message__print("%s", text);
}

const struct notifier message__notifier = {.warn = warn};
