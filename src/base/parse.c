#include "base/parse.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/macros.h"

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static bool take_digits(const char **text, uint64_t *value)
{
	if (!is_digit(**text))
		return false;
	for (*value = 0; is_digit(**text); (*text)++)
		if (__builtin_mul_overflow(*value, 10, value) ||
		    __builtin_add_overflow(*value, **text - '0', value))
			return false;
	return true;
}

/* A decimal with an optional fraction, in billionths. Further digits are dropped. */
static bool take_decimal(const char **text, unsigned __int128 *billionths)
{
	uint64_t whole = 0, place = NS_PER_SEC;

	if (!((*text)[0] == '.' && is_digit((*text)[1])) && !take_digits(text, &whole))
		return false;
	*billionths = (unsigned __int128)whole * NS_PER_SEC;
	if (**text != '.')
		return true;
	for ((*text)++; is_digit(**text); (*text)++) {
		place /= 10;
		*billionths += (unsigned __int128)place * (uint64_t)(**text - '0');
	}
	return true;
}

static bool scale(unsigned __int128 billionths, uint64_t unit, uint64_t *value)
{
	if (__builtin_mul_overflow(billionths, unit, &billionths) ||
	    billionths / NS_PER_SEC > INT64_MAX)
		return false;
	*value = (uint64_t)(billionths / NS_PER_SEC);
	return true;
}

bool parse__number(const char *text, uint64_t min, uint64_t max, uint64_t *value)
{
	return take_digits(&text, value) && !*text && *value >= min && *value <= max;
}

bool parse__size(const char *text, uint64_t *bytes)
{
	static const char prefixes[] = "KMG";
	unsigned __int128 number;
	const char *prefix;
	uint64_t unit = 1;

	if (!take_decimal(&text, &number))
		return false;
	prefix = *text ? strchr(prefixes, toupper((unsigned char)*text)) : NULL;
	if (prefix) {
		unit <<= 10 * (prefix - prefixes + 1);
		text += strcasecmp(text + 1, "iB") ? 1 : 2;
	}
	return (!*text || !strcasecmp(text, "B")) && scale(number, unit, bytes);
}

bool parse__seconds(const char *text, uint64_t *ns)
{
	static const struct {
		const char *name;
		uint64_t ns;
	} units[] = {
		{"", NS_PER_SEC},	{"ms", NS_PER_MS},	  {"s", NS_PER_SEC},
		{"m", 60 * NS_PER_SEC}, {"h", 3600 * NS_PER_SEC}, {"d", 86400 * NS_PER_SEC},
	};
	unsigned __int128 number;

	if (!take_decimal(&text, &number))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		if (!strcmp(text, units[i].name))
			return scale(number, units[i].ns, ns);
	return false;
}
