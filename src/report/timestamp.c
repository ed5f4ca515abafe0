#include "report/timestamp.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/parse.h"

#define MICROSECOND_DIGITS 6

const char *timestamp__trim(const char *text, char word[static TIMESTAMP_SIZE])
{
	size_t length;

	text += strspn(text, " \t");
	length = strlen(text);
	while (length && strchr(" \t\r\n:", text[length - 1]))
		length--;
	if (length >= TIMESTAMP_SIZE)
		return "";
	memcpy(word, text, length);
	word[length] = '\0';
	return word;
}

bool timestamp__parse(const char *text, uint64_t *earliest, uint64_t *latest)
{
	char word[TIMESTAMP_SIZE];
	const char *number = timestamp__trim(text, word), *point = strchr(number, '.');

	if (!parse__seconds(number, earliest))
		return false;
	*latest = *earliest;
	/* perf script drops the nanoseconds, and what it printed at a time must be found there. */
	if (point && strlen(point + 1) == MICROSECOND_DIGITS &&
	    strspn(point + 1, "0123456789") == MICROSECOND_DIGITS)
		*latest += 999;
	return true;
}

const char *timestamp__format(uint64_t time, char text[static TIMESTAMP_SIZE])
{
	snprintf(text, TIMESTAMP_SIZE, "%llu.%09llu", time / NS_PER_SEC, time % NS_PER_SEC);
	return text;
}
