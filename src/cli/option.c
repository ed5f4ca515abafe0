#include "cli/option.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/ids.h"
#include "base/parse.h"
#include "base/strings.h"
#include "cli/help.h"
#include "cli/message.h"
#include "profile/frame_pattern.h"

#define FIRST_LONG_KEY 256

/* An option of the subcommand that is being parsed. */
struct bound_option {
	const struct option_spec *spec;
	char *values; /* its group's struct */
	int key; /* what getopt_long() returns for it */
	const char *last; /* the value that it was last given */
};

struct option_parser {
	ARRAY(struct bound_option) options;
	ARRAY(struct option) names;
	struct buffer letters;
};

const struct option_spec help_option = {'h', "help", .help = "print the options, with examples"};

int option__set(void *field, const char *text, const struct option_spec *spec)
{
	*(bool *)field = true;
	return 0;
}

int option__clear(void *field, const char *text, const struct option_spec *spec)
{
	*(bool *)field = false;
	return 0;
}

int option__text(void *field, const char *text, const struct option_spec *spec)
{
	*(const char **)field = text;
	return 0;
}

int option__path(void *field, const char *text, const struct option_spec *spec)
{
	return *text ? option__text(field, text, spec) : -EINVAL;
}

int option__number(void *field, const char *text, const struct option_spec *spec)
{
	uint64_t number;

	if (!parse__number(text, spec->min, spec->max, &number))
		return -EINVAL;
	if (spec->size == sizeof(uint32_t))
		*(uint32_t *)field = (uint32_t)number;
	else
		*(uint64_t *)field = number;
	return 0;
}

int option__size(void *field, const char *text, const struct option_spec *spec)
{
	uint64_t *size = field;

	return parse__size(text, size) && *size >= spec->min && *size <= spec->max ? 0 : -EINVAL;
}

int option__seconds(void *field, const char *text, const struct option_spec *spec)
{
	uint64_t *ns = field;

	return parse__seconds(text, ns) && *ns >= spec->min && *ns <= (spec->max ?: UINT64_MAX)
		       ? 0
		       : -EINVAL;
}

int option__choice(void *field, const char *text, const struct option_spec *spec)
{
	unsigned int *index = field;

	*index = 0;
	for (const char *at = spec->choices; *at; ++*index) {
		size_t length = strcspn(at, "|");

		if (strlen(text) == length && !strncmp(at, text, length))
			return 0;
		at += length + (at[length] != '\0');
	}
	return -EINVAL;
}

int option__ids(void *field, const char *text, const struct option_spec *spec)
{
	return ids__parse(field, text, (uint32_t)spec->min);
}

int option__pattern(void *field, const char *text, const struct option_spec *spec)
{
	struct error err = {0};
	int ret = frame_patterns__add(field, text, &err);

	return ret == -EINVAL ? message__usage("--%s '%s' is no regular expression: %s", spec->name,
					       text, err.text)
			      : ret;
}

static int reject(const struct option_spec *spec, const char *spelling, const char *text)
{
	const char *expected = spec->expected ?: spec->choices;
	char range[80];

	snprintf(range, sizeof(range), "a whole number from %" PRIu64 " to %" PRIu64, spec->min,
		 spec->max);
	if (!expected)
		expected = spec->take == option__path	   ? "a path"
			   : spec->take == option__seconds ? "seconds, such as 5 or 0.5"
			   : spec->take == option__ids	   ? "IDs such as 123 or 123,456"
							   : range;
	return message__usage("bad value '%s' for %s: expected %s", text, spelling, expected);
}

static int take(struct bound_option *option, const char *text)
{
	const struct option_spec *spec = option->spec;
	bool differs = option->last && strcmp(option->last, text) != 0;
	char spelling[64] = {'-', spec->letter};
	int ret;

	if (!spec->letter)
		snprintf(spelling, sizeof(spelling), "--%s", spec->name);
	if (differs && spec->repeat == REPEAT_REFUSED)
		return message__usage("%s can be given only once; '%s' is a second", spelling,
				      text);
	if (differs && spec->repeat == REPEAT_NOTED)
		message__print("%s takes one value, so '%s' replaces '%s'", spelling, text,
			       option->last);
	option->last = text;
	if (spec->given)
		*(bool *)(option->values + spec->given - 1) = true;
	ret = spec->take(option->values + spec->offset, text, spec);
	return ret == -EINVAL ? reject(spec, spelling, text) : ret;
}

/* A long option may be cut short, as long as only one starts so. */
static int refuse_long(const struct option_parser *parser, const char *word)
{
	size_t length = strcspn(word + 2, "="), count = 0;
	struct buffer names = {0};
	int ret;

	for (const struct option *option = parser->names.items; length && option->name; option++)
		if (!strncmp(option->name, word + 2, length))
			buffer__printf(&names, "%s--%s", count++ ? " or " : "", option->name);
	ret = count > 1 && !optopt ? message__usage("option '%s' is ambiguous; write %s", word,
						    buffer__string(&names))
				   : message__usage("unknown option '%s'; see --help", word);
	buffer__release(&names);
	return ret;
}

static int refuse(const struct option_parser *parser, int key, char *const *argv)
{
	const char *word = argv[optind - 1];
	char letter[] = {'-', (char)optopt, '\0'};

	if (optopt > 0 && optopt < FIRST_LONG_KEY && !starts_with(word, "--"))
		word = letter;
	if (key == ':')
		return message__usage("option '%s' needs a value", word);
	if (starts_with(word, "--"))
		return refuse_long(parser, word);
	return message__usage("unknown option '%s'; see --help", word);
}

static int add_option(struct option_parser *parser, const struct option_spec *spec, void *values)
{
	int key = spec->letter ?: FIRST_LONG_KEY + (int)parser->options.count;
	int argument = option__value_is_optional(spec) ? optional_argument : !!spec->value;

	if (spec->letter)
		buffer__printf(&parser->letters, "%c%s", spec->letter, spec->value ? ":" : "");
	if (spec->name &&
	    array__push(&parser->names, ((struct option){spec->name, argument, NULL, key})))
		return -ENOMEM;
	return array__push(&parser->options, ((struct bound_option){spec, values, key, NULL}));
}

static int prepare(struct option_parser *parser, const struct subcommand *subcommand, char *values)
{
	int ret;

	buffer__puts(&parser->letters, subcommand->operands == OPERANDS_COMMAND ? "+:" : ":");
	ret = add_option(parser, &help_option, NULL);
	for (const struct option_use *use = subcommand->uses; use->group; use++)
		for (size_t i = 0; !ret && i < use->group->count; i++)
			ret = add_option(parser, &use->group->specs[i], values + use->offset);
	buffer__string(&parser->letters);
	ret = ret ?: buffer__status(&parser->letters);
	return ret ?: array__push(&parser->names, (struct option){0});
}

static struct bound_option *find_option(struct option_parser *parser, int key)
{
	for (size_t i = 0; i < parser->options.count; i++)
		if (parser->options.items[i].key == key)
			return &parser->options.items[i];
	return NULL;
}

/*
 * The further IDs of an unquoted -p $(pidof NAME). Where operands are files, a number is one only
 * if there is such a file.
 */
static bool is_further_id(const struct subcommand *subcommand, const char *word)
{
	return *word && !word[strspn(word, "0123456789")] &&
	       (subcommand->operands != OPERANDS_WORDS || access(word, F_OK) != 0);
}

int options__parse(const struct subcommand *subcommand, void *values, int argc, char **argv)
{
	struct option_parser parser = {0};
	int key, ret = prepare(&parser, subcommand, values);

	while (!ret && (key = getopt_long(argc, argv, parser.letters.data, parser.names.items,
					  NULL)) != -1) {
		struct bound_option *option = find_option(&parser, key);

		if (key == help_option.letter)
			ret = help__print(subcommand);
		else
			ret = option ? take(option, optarg ?: "") : refuse(&parser, key, argv);
		while (!ret && option && option->spec->take == option__ids && optind < argc &&
		       is_further_id(subcommand, argv[optind]))
			ret = take(option, argv[optind++]);
	}
	if (!ret && optind < argc && subcommand->operands == OPERANDS_NONE)
		ret = message__usage("unexpected argument '%s'; %s", argv[optind],
				     find_option(&parser, 'i') ? "a recording is named with -i"
							       : "see --help");
	free(parser.names.items);
	free(parser.options.items);
	buffer__release(&parser.letters);
	return ret == -ENOMEM ? message__failure(&(struct error){0}, ret) : ret;
}
