/*
 * generate man|bash|zsh <TEMPLATE
 * Copies the template, and puts what the tables of options say in place of its line with MARKER.
 */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "cli/commands.h"

#define MARKER "@SUBCOMMANDS@"

typedef void option_fn(const struct subcommand *subcommand, const struct option_spec *spec);

static void for_each_option(const struct subcommand *subcommand, option_fn *print)
{
	for (const struct option_use *use = subcommand->uses; use->group; use++)
		for (size_t i = 0; i < use->group->count; i++)
			print(subcommand, &use->group->specs[i]);
	print(subcommand, &help_option);
}

/* Prints @text with @replacement in place of each of the characters in @special. */
static void print_replacing(const char *text, const char *special, const char *replacement)
{
	for (; *text; text++)
		if (strchr(special, *text))
			fputs(replacement, stdout);
		else
			putchar(*text);
}

/* The PIDs of running processes are of use only where those are the targets. */
static bool takes_live_pids(const struct option_spec *spec)
{
	for (size_t i = 0; i < target_options.count; i++)
		if (spec == &target_options.specs[i])
			return spec->letter == 'p';
	return false;
}

/* In roff each sentence starts a line, and an indented line is set as it is. */
static void man_text(const char *text)
{
	bool starts_line = true;

	for (const char *at = text; *at; at++) {
		bool ends_sentence = at > text && at[-1] == '.' && *at == ' ';

		if (starts_line && strchr(".'", *at))
			fputs("\\&", stdout);
		starts_line = ends_sentence || *at == '\n';
		if (*at == '\\')
			fputs("\\e", stdout);
		else
			putchar(ends_sentence ? '\n' : *at);
	}
}

static void man_sentence(const char *phrase)
{
	putchar(toupper(*phrase));
	man_text(phrase + 1);
	puts(".");
}

static void man_option(const struct option_spec *spec)
{
	fputs(".It", stdout);
	if (spec->letter)
		printf(" Fl %c%s", spec->letter, spec->name ? " ," : "");
	if (spec->name)
		printf(" Fl -%s", spec->name);
	if (spec->value)
		printf("%s Ar %s", option__value_is_optional(spec) ? " Ns" : "", spec->value);
	putchar('\n');
	man_sentence(spec->help);
	if (spec->manual) {
		man_text(spec->manual);
		putchar('\n');
	}
}

static void man_section(const struct subcommand *subcommand)
{
	printf(".Ss %s\n.\\\" options of: %s\n", subcommand->name, subcommand->name);
	printf(".Nm\n.Cm %s\n%s\n.Pp\n", subcommand->name, subcommand->usage);
	man_sentence(subcommand->job);
	if (subcommand->notes)
		man_text(subcommand->notes);
	if (subcommand->examples)
		printf(".Bd -literal\n%s.Ed\n", subcommand->examples);
	for (const struct option_use *use = subcommand->uses; use->group; use++) {
		if (use->group->title)
			printf("%s.Pp\n.Sy %s\n.Bl -tag -width Ds\n",
			       use == subcommand->uses ? "" : ".El\n", use->group->title);
		for (size_t i = 0; i < use->group->count; i++)
			man_option(&use->group->specs[i]);
	}
	man_option(&help_option);
	puts(".El");
}

static void bash_spellings(const struct subcommand *subcommand, const struct option_spec *spec)
{
	if (spec->letter)
		printf(" -%c", spec->letter);
	if (spec->name)
		printf(" --%s", spec->name);
}

static void bash_values(const struct subcommand *subcommand, const struct option_spec *spec)
{
	if (!spec->choices && !takes_live_pids(spec))
		return;
	putchar('\t');
	if (spec->letter)
		printf("%s:-%c%s", subcommand->name, spec->letter, spec->name ? " | " : "");
	if (spec->name)
		printf("%s:--%s", subcommand->name, spec->name);
	fputs(spec->choices ? ") echo " : ") (cd /proc && echo [0-9]*)", stdout);
	print_replacing(spec->choices ?: "", "|", " ");
	puts(" ;;");
}

static void bash_cases(const struct subcommand *subcommand)
{
	printf("\t%s:options) echo", subcommand->name);
	for_each_option(subcommand, bash_spellings);
	puts(" ;;");
	for_each_option(subcommand, bash_values);
}

static void bash_names(void)
{
	fputs("\t:subcommands) echo", stdout);
	for (const struct subcommand *const *each = subcommands; *each; each++)
		printf(" %s", (*each)->name);
	puts(" ;;");
}

/* For between single quotes, in a spec of _arguments or _describe. */
static void zsh_text(const char *text)
{
	for (; *text; text++)
		if (*text == '\'')
			fputs("'\\''", stdout);
		else
			printf("%s%c", strchr("[]:\\", *text) ? "\\" : "", *text);
}

static const char *zsh_action(const struct option_spec *spec)
{
	static const char *const actions[][2] = {
		{"FILE", "_files"},
		{"OUT", "_files"},
		{"DIR", "_files -/"},
		{"USER", "_users"},
		{"CGROUP", "_files -/ -W /sys/fs/cgroup"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(actions); i++)
		if (!strcmp(spec->value, actions[i][0]))
			return actions[i][1];
	return takes_live_pids(spec) ? "_sequence _pids" : "";
}

static void zsh_spelling(const struct option_spec *spec, const char *dashes, const char *name,
			 const char *joint)
{
	bool repeats = spec->value && spec->repeat == REPEAT_TAKEN;

	printf("\t'%s%s%s%s[", repeats ? "*" : "", dashes, name, spec->value ? joint : "");
	zsh_text(spec->help);
	putchar(']');
	if (spec->value) {
		putchar(':');
		zsh_text(spec->value);
		printf(":%s", spec->choices ? "(" : zsh_action(spec));
		print_replacing(spec->choices ?: "", "|", " ");
	}
	puts(spec->choices ? ")'" : "'");
}

static void zsh_option(const struct subcommand *subcommand, const struct option_spec *spec)
{
	if (spec->letter)
		zsh_spelling(spec, "-", (char[]){spec->letter, '\0'}, "+");
	if (spec->name)
		zsh_spelling(spec, "--", spec->name, option__value_is_optional(spec) ? "=-" : "=");
}

static void zsh_arrays(const struct subcommand *subcommand)
{
	printf("subcommands+=('%s:", subcommand->name);
	print_replacing(subcommand->job, "'", "'\\''");
	printf("')\nlocal -a specs_");
	print_replacing(subcommand->name, "-", "_");
	puts("=(");
	for_each_option(subcommand, zsh_option);
	if (subcommand->operands != OPERANDS_NONE)
		puts(subcommand->operands == OPERANDS_COMMAND ? "\t'*::command:_normal'"
							      : "\t'*:argument:_default'");
	puts(")");
}

int main(int argc, char **argv)
{
	const char *kind = argc == 2 ? argv[1] : "";
	void (*print)(const struct subcommand *) = !strcmp(kind, "man")	   ? man_section
						   : !strcmp(kind, "bash") ? bash_cases
						   : !strcmp(kind, "zsh")  ? zsh_arrays
									   : NULL;
	char *line = NULL;
	size_t size;

	if (!print) {
		fputs("usage: generate man|bash|zsh <TEMPLATE\n", stderr);
		return 2;
	}
	while (getline(&line, &size, stdin) > 0) {
		if (!strstr(line, MARKER)) {
			fputs(line, stdout);
			continue;
		}
		if (print == bash_cases)
			bash_names();
		for (const struct subcommand *const *each = subcommands; *each; each++)
			print(*each);
	}
	free(line);
	return fflush(stdout) || ferror(stdout) || ferror(stdin);
}
