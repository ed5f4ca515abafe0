#include "elf/aliases.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/strings.h"

/* Names are compared no further, so that a file cannot make many symbols share one huge name. */
#define NAME_COMPARED 16384
/* Nobody spells a function in more ways, or at such length. Folded ones come in thousands. */
#define SPELLINGS_MAX 16
#define SPELLING_SIZE 128

enum name_class {
	NAME_ORDINARY,
	NAME_VARIANT, /* see find_variant() */
	NAME_OBSOLETE,
	NAME_RESERVED, /* begins with an underscore, which C keeps for the implementation */
	NAME_INTERNAL, /* is never the only name of a function */
};

static bool is_mangled(const char *name)
{
	return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

/* Without its version. */
static size_t length_of(const char *name)
{
	const char *at = memchr(name, '@', strnlen(name, NAME_COMPARED));

	return at ? (size_t)(at - name) : strnlen(name, NAME_COMPARED);
}

static bool is_internal(const char *name)
{
	/* glibc's and the kernel's second names, and the bounds of the kernel's sections. */
	static const char *const prefixes[] = {"__GI_",	  "__EI_",     "_IO_new_", "__pi_",
					       "__ia32_", "__do_sys_", "__se_sys_"};
	static const char *const bounds[] = {"text_start", "text_end", "_text", "_stext",
					     "_sinittext"};

	if (*name != '_' || is_mangled(name) || strnlen(name, SPELLING_SIZE) == SPELLING_SIZE)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (starts_with(name, prefixes[i]))
			return true;
	for (size_t i = 0; i < ARRAY_SIZE(bounds); i++)
		if (*bounds[i] == '_' ? !strcmp(name, bounds[i]) : ends_with(name, bounds[i]))
			return true;
	return false;
}

/* Where a name has the C library's mark of a second spelling, as lseek64 and expf32x do. */
static const char *find_variant(const char *name, size_t *size)
{
	static const char *const marks[] = {"f32x", "f64x", "f128", "f32",
					    "f64",  "64v",  "64",   "_ifunc"};
	const char *found = NULL;

	for (size_t i = 0; !found && !is_mangled(name) && i < ARRAY_SIZE(marks); i++)
		found = memmem(name, strnlen(name, SPELLING_SIZE), marks[i],
			       *size = strlen(marks[i]));
	return found;
}

static enum name_class class_of(const struct alias *alias)
{
	const char *name = alias->name, *version = name + length_of(name);

	if (is_internal(name))
		return NAME_INTERNAL;
	/* Programs call the C library's clock_gettime(), which calls this one. */
	if (starts_with(name, "__vdso_"))
		return NAME_ORDINARY;
	if (name[0] == '_' && !is_mangled(name))
		return NAME_RESERVED;
	if (alias->binding == SYMBOL_OBSOLETE || (version[0] == '@' && version[1] != '@'))
		return NAME_OBSOLETE;
	return find_variant(name, &(size_t){0}) ? NAME_VARIANT : NAME_ORDINARY;
}

/* C++ makes inline functions weak. In C it is how a library gives a function a further name. */
static bool is_weak_alias(const struct alias *alias)
{
	return alias->binding == SYMBOL_WEAK && !is_mangled(alias->name);
}

static int compare_aliases(const void *left, const void *right)
{
	const struct alias *a = left, *b = right;
	int order =
		COMPARE(class_of(a), class_of(b)) ?: COMPARE(is_weak_alias(a), is_weak_alias(b));

	order = order ?: COMPARE(length_of(a->name), length_of(b->name));
	return order ?: strncmp(a->name, b->name, NAME_COMPARED) ?: COMPARE(a->number, b->number);
}

/* The same name, or C++'s variants of one constructor or destructor: C1 and C2, or D1 and D2. */
static bool is_repeat(const char *a, const char *b)
{
	const size_t length = length_of(a);
	size_t at = 0;

	if (length != length_of(b))
		return false;
	while (at < length && a[at] == b[at])
		at++;
	return at == length ||
	       (at > 2 && is_mangled(a) && strchr("CDI", a[at - 1]) && isdigit((uint8_t)a[at]) &&
		strchr("EIBN", a[at + 1]) && !memcmp(a + at + 1, b + at + 1, length - at - 1));
}

/* Without its mark, it is the other name, or that but for the letter of a type, as in strtod. */
static bool is_variant_of(const struct alias *alias, const struct alias *other)
{
	const char *name = alias->name, *mark;
	size_t size, before, after, length = length_of(other->name);

	mark = find_variant(name, &size);
	if (!mark || mark + size > name + length_of(name))
		return false;
	before = (size_t)(mark - name);
	after = length_of(name) - before - size;
	/* A program's own sum() and sum64() are two functions. */
	if (*mark == '6' && alias->binding == SYMBOL_LOCAL && *name != '_')
		return false;
	return (length == before + after || (*mark == 'f' && length == before + after + 1)) &&
	       !memcmp(name, other->name, before) &&
	       !memcmp(mark + size, other->name + length - after, after);
}

/* @better comes before @alias in the order of preference. */
static bool is_spelling_of(const struct alias *alias, const struct alias *better)
{
	const enum name_class class = class_of(alias), best = class_of(better);
	size_t length = length_of(alias->name), stem_length = length_of(better->name);
	const char *stem = better->name;

	if (class == NAME_INTERNAL || is_variant_of(alias, better))
		return true;
	if (best < NAME_OBSOLETE && !is_mangled(stem) &&
	    (class == NAME_OBSOLETE || is_weak_alias(alias)))
		return true;
	/* As in work.localalias. */
	if (length > stem_length && alias->name[stem_length] == '.' &&
	    !memcmp(alias->name, stem, stem_length))
		return true;
	if (class != NAME_RESERVED || length > SPELLING_SIZE)
		return false;
	for (; stem_length > 1 && *stem == '_'; stem++)
		stem_length--;
	return memmem(alias->name, length, stem, stem_length);
}

size_t aliases__choose(struct alias *aliases, size_t count)
{
	struct alias best[SPELLINGS_MAX], previous;
	size_t kept = 1;

	if (count < 2)
		return count;
	qsort(aliases, count, sizeof(*aliases), compare_aliases);
	memcpy(best, aliases, MIN(count, SPELLINGS_MAX) * sizeof(*best));
	previous = aliases[0];
	for (size_t i = 1; i < count; i++) {
		bool spelling = is_repeat(aliases[i].name, previous.name);

		for (size_t j = 0; !spelling && j < MIN(i, SPELLINGS_MAX); j++)
			spelling = is_spelling_of(&aliases[i], &best[j]);
		previous = aliases[i];
		if (!spelling)
			aliases[kept++] = previous;
	}
	return kept;
}

void aliases__join(const struct alias *aliases, size_t count, struct buffer *out)
{
	for (size_t i = 0; i < count; i++) {
		buffer__puts(out, i ? SHARED_NAMES_SEPARATOR : "");
		buffer__append(out, aliases[i].name, strnlen(aliases[i].name, NAME_COMPARED));
	}
}

char *aliases__split(char **names)
{
	char *first = *names, *end = first ? strstr(first, SHARED_NAMES_SEPARATOR) : NULL;

	*names = end ? end + strlen(SHARED_NAMES_SEPARATOR) : NULL;
	if (end)
		*end = '\0';
	return first;
}
