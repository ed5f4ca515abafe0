#include "runtime/name_hint.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/regular_file.h"
#include "base/strings.h"
#include "runtime/runtime.h"

#define WORDS_MAX 12 /* enough to get past env, taskset, timeout and their options */
#define TEXT_MAX 4096
#define SHELL_SEPARATORS " \t\r\n;&|()<>'\"`="

static bool matches(const char *name, const char *pattern)
{
	while (*pattern && *pattern == *name)
		pattern++, name++;
	return *pattern == '*' || *pattern == *name;
}

uint32_t name_hint__in_path(const char *path)
{
	const char *name = basename(path);
	const struct runtime *runtime;
	uint32_t found = 0;

	for_each_runtime(runtime, ~0U) {
		for (const char *const *pattern = runtime->file_names; *pattern; pattern++)
			found |= (uint32_t)matches(name, *pattern) << runtime->language;
	}
	return found;
}

/* It cuts @text into words. */
static uint32_t hints_in_text(char *text)
{
	uint32_t found = 0;

	for (const char *word; (word = strsep(&text, SHELL_SEPARATORS));)
		found |= name_hint__in_path(word);
	return found;
}

static uint32_t hints_in_script(const char *path)
{
	char text[TEXT_MAX] = "";
	struct stat status;
	int fd = regular_file__open(AT_FDCWD, path, &status);
	bool read_some = fd >= 0 && read(fd, text, sizeof(text) - 1) > 0;

	if (fd >= 0)
		close(fd);
	return read_some && starts_with(text, "#!") ? hints_in_text(text) : 0;
}

static uint32_t hints_in_program(const char *name)
{
	const char *folders = strchr(name, '/') ? NULL : getenv("PATH");
	char path[PATH_MAX];

	while (folders && *folders) {
		size_t length = strcspn(folders, ":");

		snprintf(path, sizeof(path), "%.*s/%s", (int)length, folders, name);
		if (!access(path, X_OK))
			return hints_in_script(path);
		folders += length + (folders[length] == ':');
	}
	return hints_in_script(name);
}

uint32_t name_hint__in_command(char *const *argv)
{
	char text[TEXT_MAX];
	uint32_t found = 0;

	for (int i = 0; i < WORDS_MAX && argv[i]; i++) {
		snprintf(text, sizeof(text), "%s", argv[i]);
		found |= hints_in_text(text) | (*argv[i] != '-' ? hints_in_program(argv[i]) : 0);
	}
	return found;
}
