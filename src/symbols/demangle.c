/* C++ and Rust names as people write them: without parameters, hashes or versions, or in full. */
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include "symbols/llvm_demangle.h"
#include "symbols/symbolizer.h"
#include "symbols/symtab.h"

/* The C++ demangler takes about 80 bytes of stack for each byte of the name. */
#define MANGLED_MAX 16384
/* Back-references let a short name spell out an endless one. */
#define DEMANGLED_MAX (256U << 10)
#define SHARERS_SHOWN 3

typedef int (*demangler_fn)(const char *mangled, int options, demangle_callbackref take,
			    void *context);

struct spelling {
	struct buffer *text;
	jmp_buf too_long;
};

/* No demangler can be told to stop, and none holds memory while it calls this. */
static void take(const char *bytes, size_t size, void *context)
{
	struct spelling *spelling = context;

	if (spelling->text->failed || spelling->text->size + size > DEMANGLED_MAX)
		longjmp(spelling->too_long, 1);
	buffer__append(spelling->text, bytes, size);
}

static bool spell(demangler_fn demangler, int options, const char *mangled, struct buffer *text)
{
	struct spelling spelling = {.text = text};

	text->size = 0;
	if (setjmp(spelling.too_long))
		return false;
	return demangler(mangled, options, take, &spelling) && text->size;
}

/* libiberty spells names as perf and gdb do. LLVM knows what clang has added to the language since.
 */
static bool spell_cxx(const char *mangled, bool in_full, struct buffer *text)
{
	if (spell(cplus_demangle_v3_callback,
		  DMGL_NO_RECURSE_LIMIT | (in_full ? DMGL_PARAMS | DMGL_RET_DROP : 0), mangled,
		  text))
		return true;
	text->size = 0;
	return llvm_demangle(mangled, in_full, text) && text->size <= DEMANGLED_MAX;
}

static bool is_mangled(const char *name)
{
	return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

/* "@@GLIBC_2.34" or "@GLIBC_2.2.5", but not "@plt", nor a path or the like in a JIT's name. */
static bool is_version(const char *suffix)
{
	static const char any[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.";
	const char *allowed = strchr(any, 'A');

	if (*suffix++ != '@')
		return false;
	if (*suffix == '@') {
		allowed = any;
		suffix++;
	}
	return *suffix >= 'A' && !suffix[strspn(suffix, allowed)];
}

/* Replaces @text. */
static const char *demangle_one(char *name, bool in_full, struct buffer *text)
{
	char *suffix = strchrnul(name, '@'); /* "@plt", or a version */
	const char first = *suffix;

	*suffix = '\0';
	/* Rust's older names are valid C++ too, so Rust goes first. */
	if (!is_mangled(name) || suffix - name > MANGLED_MAX ||
	    !(spell(rust_demangle_callback, in_full ? DMGL_VERBOSE : DMGL_NO_OPTS, name, text) ||
	      spell_cxx(name, in_full, text))) {
		text->size = 0;
		buffer__puts(text, name);
	}
	*suffix = first;
	if (in_full || suffix == name || !is_version(suffix))
		buffer__puts(text, suffix);
	return buffer__string(text);
}

/* Overloads and the instances of a generic function have one name, which is given once. */
static void demangle_all(char *names, bool in_full, struct buffer *out)
{
	struct buffer shown[SHARERS_SHOWN + 1] = {0};
	size_t count = 0, more = 0;

	for (char *name; (name = aliases__split(&names));) {
		size_t same = 0;

		demangle_one(name, in_full, &shown[count]);
		while (strcmp(buffer__string(&shown[same]), buffer__string(&shown[count])) != 0 &&
		       same < count)
			same++;
		if (same == count && count == SHARERS_SHOWN)
			more++;
		else if (same == count)
			count++;
	}
	for (size_t i = 0; i < ARRAY_SIZE(shown); i++) {
		if (i < count)
			buffer__printf(out, "%s%s", i ? SHARED_NAMES_SEPARATOR : "",
				       buffer__string(&shown[i]));
		out->failed |= shown[i].failed;
		buffer__release(&shown[i]);
	}
	if (more)
		buffer__printf(out, SHARED_NAMES_SEPARATOR "%zu more", more);
}

static char *demangle(const char *raw_name, bool shared, bool in_full)
{
	char *names = strdup(raw_name), *result;
	struct buffer text = {.failed = !names};

	if (shared)
		demangle_all(names, in_full, &text);
	else if (names)
		demangle_one(names, in_full, &text);
	buffer__string(&text);
	result = text.failed ? NULL : strdup(text.data);
	buffer__release(&text);
	free(names);
	return result;
}

const char *symbol__name(struct symbol *symbol)
{
	const char *raw = symbol__raw_name(symbol);
	char *name, *other = NULL;

	if (!is_mangled(raw) && !strchr(raw, '@') && !symbol->shared)
		return *raw ? raw : "[unnamed]";
	name = atomic_load(&symbol->demangled);
	if (name)
		return name;
	name = demangle(raw, symbol->shared, false);
	if (!name || atomic_compare_exchange_strong(&symbol->demangled, &other, name))
		return name;
	free(name);
	return other;
}

char *symbol__signature(const char *raw_name)
{
	return demangle(raw_name, true, true);
}

bool symbol__is_shared_by(const char *raw_name, const char *name)
{
	char *names = strstr(raw_name, SHARED_NAMES_SEPARATOR) ? strdup(raw_name) : NULL;
	struct buffer text = {0};
	bool found = false;

	for (char *rest = names, *one; !found && (one = aliases__split(&rest));)
		found = !strcmp(demangle_one(one, false, &text), name) ||
			!strcmp(demangle_one(one, true, &text), name);
	buffer__release(&text);
	free(names);
	return found;
}
