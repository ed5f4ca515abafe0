/* The one setting of perf's that matters here: where it keeps its build-id cache. */
#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/regular_file.h"
#include "base/strings.h"
#include "cache/cache_layout.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANKS " \t\r"

static const char *skip_line_break(const char *at)
{
	return starts_with(at, "\r\n") ? at + 2 : at + (*at == '\n');
}

/*
 * The syntax is git's: quotes, backslashes and comments, and blanks outside quotes count as one.
 * Returns the rest of the text, or NULL if a quote is left open.
 */
static const char *take_value(const char *at, struct buffer *value)
{
	bool quoted = false, blank = false;

	for (value->size = 0; *at && *at != '\n' && (quoted || !strchr("#;", *at));) {
		char c = *at++;

		if (!quoted && isspace((unsigned char)c)) {
			blank = value->size;
			continue;
		}
		if (blank)
			buffer__puts(value, " ");
		blank = false;
		if (c == '"') {
			quoted = !quoted;
		} else if (c != '\\' || !*at) {
			buffer__append(value, &c, 1);
		} else if (skip_line_break(at) != at) {
			at = skip_line_break(at);
		} else {
			buffer__append(value, *at == 't' ? "\t" : (*at == 'n' ? "\n" : at), 1);
			at++;
		}
	}
	return quoted ? NULL : at;
}

/* As in perf, the last setting wins, and a line that makes no sense ends the file. */
static void parse(const char *at, struct buffer *dir)
{
	struct buffer value = {0};
	bool in_section = false;

	at += starts_with(at, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
	while (at && *(at += strspn(at, BLANKS "\n"))) {
		size_t length = strcspn(at, BLANKS "=\n");
		const char *equals = at + length + strspn(at + length, BLANKS);
		bool wanted = in_section && length == 3 && !strncasecmp(at, "dir", length);

		if (*at == '#' || *at == ';') {
			at = strchr(at, '\n');
		} else if (*at == '[') {
			in_section = !strncasecmp(at, "[buildid]", strlen("[buildid]"));
			at = strchr(at, ']');
			at = at ? at + 1 : NULL;
		} else {
			at = *equals == '=' ? take_value(equals + 1, &value) : NULL;
			if (at && wanted) {
				dir->size = 0;
				buffer__puts(dir, buffer__string(&value));
			}
		}
	}
	dir->failed |= value.failed;
	buffer__release(&value);
}

/* Unless @owner is NULL, the file counts only if it is that user's or root's. */
static void read_file(const char *path, const uid_t *owner, struct buffer *dir)
{
	struct buffer text = {0};
	struct stat status;
	int fd = regular_file__open(AT_FDCWD, path, &status);

	if (fd >= 0 && owner && status.st_uid && status.st_uid != *owner)
		close(fd);
	else if (!regular_file__read(fd, &text))
		parse(text.data, dir);
	dir->failed |= text.failed;
	buffer__release(&text);
}

/* A shell would have done this, had the path been typed there. Without a home it names nothing. */
static void expand_home(const char *home, struct buffer *dir)
{
	static const char *const spellings[] = {"~", "$HOME", "${HOME}"};

	for (size_t i = 0; dir->size && i < ARRAY_SIZE(spellings); i++) {
		const char *text = buffer__string(dir);
		size_t length = strlen(spellings[i]);
		struct buffer expanded = {.failed = dir->failed};

		if (!starts_with(text, spellings[i]) || (text[length] && text[length] != '/'))
			continue;
		if (home)
			buffer__printf(&expanded, "%s%s", home, text + length);
		buffer__release(dir);
		*dir = expanded;
	}
}

void cache_layout__configured_dir(uid_t uid, const char *home, struct buffer *dir)
{
	const char *only = getenv("PERF_CONFIG");
	char path[PATH_MAX];

	read_file(only ?: "/etc/perfconfig", NULL, dir);
	if (!only && home &&
	    snprintf(path, sizeof(path), "%s/.perfconfig", home) < (int)sizeof(path))
		read_file(path, &uid, dir);
	expand_home(home, dir);
}
