#include "push/secret.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/io.h"
#include "base/macros.h"
#include "base/strings.h"

#define SECRET_SIZE_MAX (16U << 10)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define MASKED_RUN 8

static const char *skip_word(const char *start, const char *end, const char *word)
{
	const char *after = start + MIN(strlen(word), (size_t)(end - start));

	if (strncasecmp(start, word, strlen(word)) != 0 ||
	    (after < end && after[-1] != ':' && !isblank((unsigned char)*after)))
		return start;
	while (after < end && isblank((unsigned char)*after))
		after++;
	return after;
}

/* A bearer token has no quotes or spaces of its own (RFC 6750), so none is cut short by this. */
static void unwrap_token(const char **start, const char **end)
{
	if (*end - *start > 1 && strchr("\"'", **start) && **start == (*end)[-1]) {
		++*start;
		--*end;
	}
	*start = skip_word(skip_word(*start, *end, "Authorization:"), *end, "Bearer");
}

static const char *take_line(struct buffer *file, enum secret_kind kind, struct buffer *secret)
{
	const char *start = buffer__string(file), *end = start + file->size;

	if (file->size > SECRET_SIZE_MAX)
		return "is larger than 16 KiB";
	if (strlen(start) < file->size)
		return "holds NUL bytes; if it is UTF-16, save it as UTF-8";
	if (starts_with(start, BYTE_ORDER_MARK))
		start += strlen(BYTE_ORDER_MARK);
	while (isspace((unsigned char)*start))
		start++;
	while (end > start && isspace((unsigned char)end[-1]))
		end--;
	if (kind == SECRET_TOKEN)
		unwrap_token(&start, &end);
	if (start == end)
		return "is empty";
	for (const char *at = start; at < end; at++)
		if (iscntrl((unsigned char)*at))
			return "has several lines or a control character";
	secret->size = 0;
	buffer__append(secret, start, (size_t)(end - start));
	buffer__string(secret);
	return NULL;
}

int secret__read(int fd, const char *path, enum secret_kind kind, struct buffer *secret,
		 struct error *err)
{
	struct buffer file = {0};
	const char *fault = NULL;
	ssize_t got = fd < 0 ? fd : 1;

	while (got > 0 && file.size <= SECRET_SIZE_MAX)
		got = io__receive(fd, &file, SECRET_SIZE_MAX);
	io__close(&fd);
	buffer__string(&file);
	if (file.failed)
		got = -ENOMEM;
	if (got >= 0)
		fault = take_line(&file, kind, secret);
	buffer__release(&file);
	if (got < 0)
		return error__system(err, (int)got, "cannot read '%s'", path);
	if (fault)
		return error__set(err, -EINVAL, "'%s' should hold only the secret, but it %s", path,
				  fault);
	return buffer__status(secret);
}

/* Parts count too, since a server may cut the secret short or escape some of its characters. */
void secret__mask(char *text, const char *secret)
{
	size_t size = strlen(secret), run = MIN(size, MASKED_RUN), length = strlen(text), until = 0;

	for (size_t at = 0; run && at < length; at++) {
		if (at + run <= length && memmem(secret, size, text + at, run))
			until = at + run;
		if (at < until)
			text[at] = '*';
	}
}
