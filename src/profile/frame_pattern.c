#include "profile/frame_pattern.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/strings.h"

#define IGNORE_CASE "(?i)"
#define FRAME_TEXTS 4

/* What people write for pprof, where POSIX would read it in another way. */
static void translate(const char *text, struct buffer *posix)
{
	static const char *const spellings[][3] = {
		/* then as it is outside brackets, and inside them */
		{"\\d", "[0-9]", "0-9"},    {"\\D", "[^0-9]", NULL}, {"\\w", NULL, "[:alnum:]_"},
		{"\\s", NULL, "[:space:]"}, {"(?:", "(", NULL},	     {"*?", "*", NULL},
		{"+?", "+", NULL}};
	bool in_brackets = false;

	while (*text) {
		size_t length = *text == '\\' && text[1] && !in_brackets ? 2 : 1;
		const char *spelling = NULL;

		for (size_t i = 0; !spelling && i < ARRAY_SIZE(spellings); i++)
			if (starts_with(text, spellings[i][0]) &&
			    (spelling = spellings[i][1 + in_brackets]))
				length = strlen(spellings[i][0]);
		buffer__append(posix, spelling ?: text, spelling ? strlen(spelling) : length);
		in_brackets = *text == '[' || (in_brackets && *text != ']');
		text += length;
	}
}

/* As a set of characters, a name such as "[unknown]" would match nearly every frame. */
static bool is_bracketed_name(const char *text)
{
	return *text == '[' && strchr(text, ']') == text + strlen(text) - 1;
}

static int compile(struct frame_pattern *pattern, struct error *err)
{
	const bool ignores_case = starts_with(pattern->text, IGNORE_CASE);
	struct buffer posix = {0};
	char reason[128];
	int code;

	translate(pattern->text + (ignores_case ? strlen(IGNORE_CASE) : 0), &posix);
	buffer__string(&posix);
	code = posix.failed ? REG_ESPACE
			    : regcomp(&pattern->regex, posix.data,
				      REG_EXTENDED | REG_NOSUB | (ignores_case ? REG_ICASE : 0));
	buffer__release(&posix);
	if (!code || code == REG_ESPACE)
		return code ? -ENOMEM : 0;
	regerror(code, &pattern->regex, reason, sizeof(reason));
	return error__set(err, -EINVAL, "%s", reason);
}

int frame_patterns__add(frame_patterns *patterns, const char *text, struct error *err)
{
	struct frame_pattern pattern = {text, .is_literal = is_bracketed_name(text)};

	if (!*text)
		return error__set(err, -EINVAL, "it is empty");
	return array__reserve(patterns, 1) ?: (pattern.is_literal ? 0 : compile(&pattern, err)) ?: array__push(patterns, pattern);
}

void frame_patterns__release(frame_patterns *patterns)
{
	for (size_t i = 0; i < patterns->count; i++)
		if (!patterns->items[i].is_literal)
			regfree(&patterns->items[i].regex);
	free(patterns->items);
}

/* Names are full of brackets and stars, so one that was copied from a report matches too. */
static bool matches(const struct frame_pattern *pattern, const char *text)
{
	return *text && (!strcmp(text, pattern->text) ||
			 (!pattern->is_literal && !regexec(&pattern->regex, text, 0, NULL, 0)));
}

/* The frames are in order, so most have the texts of the one before. */
static void mark_matches(struct frame_pattern *pattern, const struct profile *profile,
			 uint8_t *marks, uint8_t bit)
{
	const char *last[FRAME_TEXTS] = {"", "", "", ""};
	bool matched[FRAME_TEXTS] = {false};

	for (size_t i = 0; i < profile->frames.count; i++) {
		const struct frame *frame = profile->frames.items[i];
		const char *const texts[FRAME_TEXTS] = {frame->name, frame->label ?: "",
							frame->file, frame->line_file ?: ""};

		for (size_t at = 0; at < FRAME_TEXTS; at++) {
			if (strcmp(texts[at], last[at]) != 0)
				matched[at] = matches(pattern, texts[at]);
			last[at] = texts[at];
			marks[i] |= matched[at] ? bit : 0;
			pattern->found |= matched[at];
		}
	}
}

void frame_patterns__mark(frame_patterns *patterns, const struct profile *profile, uint8_t *marks,
			  uint8_t bit)
{
	for (size_t i = 0; i < patterns->count; i++)
		mark_matches(&patterns->items[i], profile, marks, bit);
}
