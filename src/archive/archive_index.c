#include "archive/archive_index.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "elf/build_id.h"

#define ID_TEXT_SIZE (2 * BUILD_ID_MAX + 1)

static const char *format_id(const struct build_id *id, char text[static ID_TEXT_SIZE])
{
	return id->size ? build_id__format(id, text) : "-";
}

void archive_index__format(const struct lookup_answer *answer, struct buffer *index)
{
	char ids[3][ID_TEXT_SIZE];

	buffer__printf(index, "%s %s %s %s %" PRId64 " %" PRIu64 " %d\n",
		       format_id(&answer->question, ids[0]), format_id(&answer->main, ids[1]),
		       format_id(&answer->debug, ids[2]),
		       answer->unknown ? unknown_reason__key(answer->unknown) : "-",
		       answer->changed_at, answer->start, answer->presumed);
}

static bool parse_id(struct build_id *id, const char *text)
{
	if (strspn(text, "0123456789abcdef") != strlen(text) || strlen(text) % 2)
		return !strcmp(text, "-");
	for (; *text; text += 2)
		id->bytes[id->size++] = (uint8_t)strtoul((char[]){text[0], text[1], 0}, NULL, 16);
	return true;
}

bool archive_index__parse(struct lookup_answer *answer, const char *line)
{
	char words[7][ID_TEXT_SIZE];

	*answer = (struct lookup_answer){0};
	if (sscanf(line, "%40s %40s %40s %40s %40s %40s %40s", words[0], words[1], words[2],
		   words[3], words[4], words[5], words[6]) != 7)
		return false;
	/* A later version may have more reasons. */
	answer->unknown = strcmp(words[3], "-") ? UNKNOWN_MISSING : UNKNOWN_NONE;
	for (enum unknown_reason reason = UNKNOWN_NONE + 1; reason < UNKNOWN_REASONS; reason++)
		if (!strcmp(words[3], unknown_reason__key(reason)))
			answer->unknown = reason;
	answer->changed_at = strtoll(words[4], NULL, 10);
	answer->start = strtoull(words[5], NULL, 10);
	answer->presumed = *words[6] == '1';
	return parse_id(&answer->question, words[0]) && parse_id(&answer->main, words[1]) &&
	       parse_id(&answer->debug, words[2]);
}
