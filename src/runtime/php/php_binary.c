#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "runtime/php/php.h"
#include "runtime/probe.h"

#define MODULE_ENTRY_SIZE 168
#define API_OLDEST 20000000 /* it is a date */
#define API_NEWEST 21000000

static int note_export(void *context, const char *name, const GElf_Sym *symbol)
{
	struct php_binary *php = context;

	if (!strcmp(name, "executor_globals"))
		php->entry.globals = symbol->st_value;
	if (strcmp(name, "execute_ex") != 0 || php->loop.ranges.count)
		return 0;
	return array__push(
		&php->loop.ranges,
		((struct loop_range){symbol->st_value, symbol->st_value + symbol->st_size, false}));
}

/* Each built-in extension has a zend_module_entry, which starts with its size and the API's number.
 */
static int find_layout(const struct elf_file *file, struct php_layout *layout)
{
	struct buffer data = {0};
	uint32_t words[2];
	GElf_Shdr section;
	int ret = elf_file__section(file, ".data", &section) ? elf_file__copy(file, &section, &data)
							     : 0;

	for (size_t at = 0; at + sizeof(words) <= data.size; at += sizeof(words)) {
		memcpy(words, data.data + at, sizeof(words));
		if (words[0] != MODULE_ENTRY_SIZE || words[1] < API_OLDEST || words[1] > API_NEWEST)
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(php_layouts); i++)
			if (php_layouts[i].api == words[1])
				*layout = php_layouts[i];
		break;
	}
	buffer__release(&data);
	return ret;
}

/* Its size, if it is `br`, `jmp *(%r15)`, or the same by way of %rax. */
static size_t dispatch_size(const struct elf_file *file, const uint8_t *code, size_t at)
{
	uint32_t word;

	memcpy(&word, code + at, sizeof(word));
	if (file->header.e_machine == EM_AARCH64)
		return !(at % 4) && (word & ~0x3e0U) == 0xd61f0000 ? 4 : 0;
	if (word == 0xff078b49 && code[at + 4] == 0xe0)
		return 5;
	return (word & 0xffffff) == 0x27ff41 ? 3 : 0;
}

static int find_dispatch(const struct elf_file *file, struct php_binary *php)
{
	const struct loop_range loop = php->loop.ranges.items[0];
	size_t size;
	uint8_t *code = loop_range__read(loop, file, &size);

	if (!code)
		return -ENOMEM;
	for (size_t at = 0; at < size && !php->dispatch; at++)
		if (dispatch_size(file, code, at))
			php->dispatch = loop.start + at + dispatch_size(file, code, at);
	free(code);
	/* Where the loop calls its handlers, it calls compiled code too. */
	if (php->dispatch || file->header.e_machine != EM_X86_64)
		return 0;
	return eval_loop__note_calls(&php->loop, file, loop, 0);
}

/* What it is, if it cannot be read; else NULL. */
static const char *unsupported(const struct php_binary *php, const struct elf_file *file)
{
	if (elf_file__word_size(file) != 8)
		return "a 32-bit PHP";
	if (!php->entry.layout.api || !php->loop.ranges.count)
		return "an unknown version of PHP";
	return php->entry.globals ? NULL : "a thread-safe (ZTS) PHP";
}

int php_binary__probe(const struct build_files *files, struct runtime_build *build)
{
	struct php_binary *php = build->data = calloc(1, sizeof(*php));
	int ret = php ? probe__symbols(&files->main, SHT_DYNSYM, note_export, php) : -ENOMEM;

	ret = ret ?: find_layout(&files->main, &php->entry.layout);
	if (ret)
		return ret;
	php->loop.has_cold_part = php->loop.starts_late = true;
	if (!unsupported(php, &files->main))
		return find_dispatch(&files->main, php);
	snprintf(build->refusal, sizeof(build->refusal),
		 "runs %s, so it gets native stacks only; PHP frames need 8.0 to 8.5, without ZTS",
		 unsupported(php, &files->main));
	return 0;
}

void php_binary__free(void *binary)
{
	eval_loop__release(&((struct php_binary *)binary)->loop);
	free(binary);
}
