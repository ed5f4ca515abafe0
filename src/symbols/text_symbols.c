#include "symbols/text_symbols.h"

#include <string.h>

#include "base/hex.h"
#include "procfs/kallsyms.h"

/* Hex digits and the blanks after them. NULL if there are none of either, or @text is NULL. */
static const char *take_hex(const char *text, uint64_t *value)
{
	size_t digits;

	if (!text)
		return NULL;
	if (text[0] == '0' && (text[1] | 0x20) == 'x')
		text += 2;
	digits = hex__read(text, value);
	text += digits;
	if (!digits || digits > 16 || (*text != ' ' && *text != '\t'))
		return NULL;
	while (*text == ' ' || *text == '\t')
		text++;
	return text;
}

const char *text_symbols__parse_range(const char *line, uint64_t *start, uint64_t *size)
{
	return take_hex(take_hex(line + strspn(line, " \t"), start), size);
}

/* Ends each line with a NUL in turn. A last line without a newline is still being written. */
static char *take_line(struct buffer *text, size_t *at, char **end)
{
	char *line = *at < text->size ? text->data + *at : NULL;

	*end = line ? memchr(line, '\n', text->size - *at) : NULL;
	if (!*end)
		return NULL;
	*at = (size_t)(*end + 1 - text->data);
	*end -= *end > line && (*end)[-1] == '\r';
	**end = '\0';
	return line;
}

int text_symbols__parse_perf_map(struct symtab *symtab)
{
	uint64_t start, size;
	char *line, *end;
	int ret = 0;

	for (size_t at = 0; !ret && (line = take_line(&symtab->names, &at, &end));) {
		const char *name = text_symbols__parse_range(line, &start, &size);

		if (name && *name)
			ret = symtab__add(symtab, start, start + size,
					  (size_t)(name - symtab->names.data), SYMBOL_GLOBAL);
	}
	ret = ret ?: symtab__index(symtab, OVERLAP_CONFLICTS);
	for (size_t i = 0; !ret && i < symtab->symbols.count; i++) {
		struct symbol *symbol = &symtab->symbols.items[i];

		symbol->shared =
			strstr(symbol->raw_name, SHARED_NAMES_SEPARATOR) ? symbol->raw_name : NULL;
	}
	return ret;
}

/* A name keeps its place in its line, "ADDRESS TYPE NAME[\t[MODULE]]". TYPE's blank is reused. */
#define IN_MODULE '\t'

static struct kallsyms_entry entry_of(uint64_t start, char *name)
{
	return (struct kallsyms_entry){start, name[-2], name,
				       name[-1] == IN_MODULE ? strchr(name, '\0') + 2 : ""};
}

const char *kallsyms__module(const struct symbol *symbol)
{
	return entry_of(symbol->start, (char *)symbol->raw_name).module;
}

int text_symbols__parse_kallsyms(struct symtab *symtab)
{
	struct kallsyms_entry entry, next = {0}, above = {0};
	char *line, *end;
	int ret = 0;

	for (size_t at = 0; !ret && (line = take_line(&symtab->names, &at, &end));) {
		if (!kallsyms_entry__parse(&entry, line, end) || !entry.address)
			continue;
		if (*entry.module)
			entry.name[-1] = IN_MODULE;
		ret = symtab__add(symtab, entry.address, entry.address,
				  (size_t)(entry.name - symtab->names.data), SYMBOL_GLOBAL);
	}
	ret = ret ?: symtab__sort(symtab);
	for (size_t i = symtab->symbols.count; !ret && i--; next = entry) {
		struct symbol *symbol = &symtab->symbols.items[i];

		entry = entry_of(symbol->start, symtab->names.data + symbol->name_at);
		above = next.address != entry.address ? next : above;
		symbol->end = kallsyms_entry__end(&entry, above.address ? &above : NULL);
	}
	return ret ?: symtab__index(symtab, OVERLAP_NESTS);
}

uint64_t kallsyms__address_of(const struct symtab *symtab, const char *name)
{
	for (size_t i = 0; i < symtab->symbols.count; i++) {
		const struct symbol *symbol = &symtab->symbols.items[i];

		if (!strcmp(symbol->raw_name, name) && !*kallsyms__module(symbol))
			return symbol->start;
	}
	return 0;
}
