#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

void *buffer__reserve(struct buffer *buf, size_t size)
{
	if (!buf->failed && (!buf->data || buf->room - buf->size < size))
		buf->failed = array__grow(&buf->data, &buf->room, buf->size, size, 1) != 0;
	return buf->failed ? NULL : buf->data + buf->size;
}

void buffer__append(struct buffer *buf, const void *bytes, size_t size)
{
	void *end = buffer__reserve(buf, size);

	if (!end || !size)
		return;
	memcpy(end, bytes, size);
	buf->size += size;
}

void buffer__zeros(struct buffer *buf, size_t size)
{
	void *end = buffer__reserve(buf, size);

	if (!end)
		return;
	memset(end, 0, size);
	buf->size += size;
}

void buffer__puts(struct buffer *buf, const char *text)
{
	buffer__append(buf, text, strlen(text));
}

void buffer__printf(struct buffer *buf, const char *fmt, ...)
{
	size_t wanted = 128;
	va_list args;
	char *end;
	int length;

	while ((end = buffer__reserve(buf, wanted))) {
		va_start(args, fmt);
		length = vsnprintf(end, buf->room - buf->size, fmt, args);
		va_end(args);
		if (length < 0) {
			buf->failed = true;
		} else if ((size_t)length < buf->room - buf->size) {
			buf->size += (size_t)length;
			return;
		}
		wanted = (size_t)length + 1;
	}
}

const char *buffer__string(struct buffer *buf)
{
	char *end = buffer__reserve(buf, 1);

	if (!end)
		return "";
	*end = '\0';
	return buf->data;
}

void buffer__release(struct buffer *buf)
{
	free(buf->data);
	*buf = (struct buffer){0};
}
