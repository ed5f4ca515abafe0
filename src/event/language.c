#include "event/language.h"

#include <string.h>

#define LANGUAGE_INFO(constant, key, ...) [LANGUAGE_##constant] = {#key, __VA_ARGS__},

const struct language_info languages[LANGUAGES] = {[LANGUAGE_OTHER] = {"script", "Script", 300, 1},
						   FOR_EACH_LANGUAGE(LANGUAGE_INFO)};

enum language language__find(const char *key)
{
	enum language language = LANGUAGES - 1;

	while (language && strcmp(languages[language].key, key) != 0)
		language--;
	return language;
}
