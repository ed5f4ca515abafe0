/* C++ and Rust names as people write them: without parameters or hashes, as perf shows them. */
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include "symbols/symbolizer.h"
#include "symbols/symtab.h"

/* The C++ demangler takes about 80 bytes of stack for each byte of the name. */
#define MANGLED_MAX 16384
/* Back-references let a short name spell out an endless one. */
#define DEMANGLED_MAX (256U << 10)

typedef int (*demangler_fn)(const char *mangled, int options, demangle_callbackref take,
			    void *context);

struct spelling {
	struct buffer *text;
	jmp_buf too_long;
};

/* Neither demangler can be told to stop, and neither holds memory while it calls this. */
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

static char *demangle(const char *name)
{
	size_t length = strcspn(name, "@"); /* "@plt", or a version */
	char *mangled = strndup(name, length), *result;
	struct buffer text = {0};

	if (!mangled)
		return NULL;
	/* Rust's older names are valid C++ too, so Rust goes first. */
	if (length <= MANGLED_MAX &&
	    (spell(rust_demangle_callback, DMGL_NO_OPTS, mangled, &text) ||
	     spell(cplus_demangle_v3_callback, DMGL_NO_RECURSE_LIMIT, mangled, &text)))
		name += length;
	else
		text.size = 0;
	buffer__puts(&text, name);
	buffer__string(&text);
	result = text.failed ? NULL : strdup(text.data);
	buffer__release(&text);
	free(mangled);
	return result;
}

const char *symbol__name(struct symbol *symbol)
{
	const char *raw = symbol->raw_name;
	char *name, *other = NULL;

	if (raw[0] != '_' || (raw[1] != 'Z' && raw[1] != 'R'))
		return *raw ? raw : "[unnamed]";
	name = atomic_load(&symbol->demangled);
	if (name)
		return name;
	name = demangle(raw);
	if (!name || atomic_compare_exchange_strong(&symbol->demangled, &other, name))
		return name;
	free(name);
	return other;
}
