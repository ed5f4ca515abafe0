#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

int error__set(struct error *err, int code, const char *fmt, ...)
{
	va_list args;

	if (!err || err->code)
		return code;
	err->code = code;
	va_start(args, fmt);
	vsnprintf(err->text, sizeof(err->text), fmt, args);
	va_end(args);
	return code;
}

int error__system(struct error *err, int code, const char *fmt, ...)
{
	/* Shorter than the whole text, so that a long path never cuts off the cause. */
	char context[sizeof(err->text) - 128];
	va_list args;

	va_start(args, fmt);
	vsnprintf(context, sizeof(context), fmt, args);
	va_end(args);
	return error__set(err, code, "%s: %s", context, strerror(-code));
}

const char *error__text(const struct error *err, int code)
{
	return err->code ? err->text : strerror(-code);
}

void notifier__warn(const struct notifier *notifier, const char *fmt, ...)
{
	char text[1024];
	va_list args;

	if (!notifier || !notifier->warn)
		return;
	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	notifier->warn(notifier->context, text);
}
