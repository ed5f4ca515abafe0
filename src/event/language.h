/*
 * The languages whose frames stand among the native ones. The options, the JSON fields, the colours
 * and the table of runtimes all come from these rows. BPF programs include this too.
 */
#pragma once

/*
 * A constant, the key that users and files know, the title, a hue for flame graphs, and whether a
 * function's label needs its file.
 */
/* clang-format off */
#define FOR_EACH_LANGUAGE(row) \
	row(PYTHON, python, "Python", 265, 1) \
	row(JAVA, java, "Java", 150, 0) \
	row(RUBY, ruby, "Ruby", 330, 1) \
	row(PHP, php, "PHP", 235, 1) \
	row(JAVASCRIPT, javascript, "JavaScript", 95, 1)
/* clang-format on */

enum language {
	LANGUAGE_OTHER, /* of a later version's recording */
#define LANGUAGE_CONSTANT(constant, ...) LANGUAGE_##constant,
	FOR_EACH_LANGUAGE(LANGUAGE_CONSTANT) LANGUAGES
};

struct language_info {
	const char *key, *title;
	int hue;
	_Bool label_has_file;
};

extern const struct language_info languages[LANGUAGES];

enum language language__find(const char *key);
