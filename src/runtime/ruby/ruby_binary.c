#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "elf/function_starts.h"
#include "runtime/probe.h"
#include "runtime/ruby/ruby.h"
#include "runtime/tls_probe.h"

/* How many symbols a Ruby has built in. */
#define BUILT_IN_SYMBOLS_MIN 230
#define BUILT_IN_SYMBOLS_MAX 255
#define CALLEES_MAX 1024

struct ruby_probe {
	struct ruby_binary *ruby;
	const struct elf_file *file;
	struct function_starts starts;
	uint32_t version[2];
	struct loop_range iseq_eval, vm_exec, core;
	ARRAY(struct loop_range) callees;
};

static int note_symbol(void *context, const char *name, const GElf_Sym *symbol)
{
	const struct loop_range range = {symbol->st_value, symbol->st_value + symbol->st_size,
					 false};
	struct ruby_probe *probe = context;

	if (!strcmp(name, "ruby_api_version"))
		probe__read(probe->file, symbol->st_value, probe->version, sizeof(probe->version));
	else if (!strcmp(name, "rb_iseq_eval"))
		probe->iseq_eval = range;
	else if (!strcmp(name, "rb_vm_exec"))
		probe->vm_exec = range;
	else if (!strcmp(name, "vm_exec_core"))
		probe->core = range;
	else if (!strcmp(name, "ruby_global_symbols"))
		probe->ruby->entry.symbols = symbol->st_value;
	return 0;
}

/* Where the bytes at @address lead, if they are a direct call or jump; else 0. */
static uint64_t branch_target(const struct elf_file *file, const uint8_t *code, uint64_t address)
{
	uint32_t word;

	if (file->header.e_machine == EM_AARCH64) {
		memcpy(&word, code, sizeof(word));
		if (address % 4 || (word >> 26 & 0x1f) != 5)
			return 0;
		return address + (uint64_t)((int32_t)(word << 6) >> 4);
	}
	memcpy(&word, code + 1, sizeof(word));
	return *code == 0xe8 || *code == 0xe9 ? address + 5 + (uint64_t)(int32_t)word : 0;
}

static int add_callee(struct ruby_probe *probe, struct loop_range callee)
{
	for (size_t i = 0; i < probe->callees.count; i++)
		if (probe->callees.items[i].start == callee.start)
			return 0;
	return probe->callees.count < CALLEES_MAX ? array__push(&probe->callees, callee) : 0;
}

/* Adds the functions that @caller branches to. Sets *@largest to one of them, unless it is set. */
static int find_callees(struct ruby_probe *probe, struct loop_range caller,
			struct loop_range *largest)
{
	const bool wanted = !largest->start;
	size_t size;
	uint8_t *code = loop_range__read(caller, probe->file, &size);
	int ret = code ? 0 : -ENOMEM;

	for (size_t at = 0; !ret && at < size; at++) {
		struct loop_range callee = {
			.start = branch_target(probe->file, code + at, caller.start + at)};

		if (!callee.start ||
		    function_starts__next(&probe->starts, callee.start - 1) != callee.start)
			continue;
		callee.end = function_starts__next(&probe->starts, callee.start);
		if (callee.end - callee.start > LOOP_SIZE_MAX)
			continue;
		if (wanted && callee.end - callee.start > largest->end - largest->start)
			*largest = callee;
		ret = add_callee(probe, callee);
	}
	free(code);
	return ret;
}

/*
 * From 3.3 a stripped build names neither part of the loop. Each is the largest function that its
 * caller uses. Compiled code is entered from them, or from a function that they call.
 */
static int find_loop(struct ruby_probe *probe)
{
	struct eval_loop *loop = &probe->ruby->loop;
	int ret = find_callees(probe, probe->iseq_eval, &probe->vm_exec);

	ret = ret ?: add_callee(probe, probe->vm_exec);
	ret = ret ?: find_callees(probe, probe->vm_exec, &probe->core);
	ret = ret ?: find_callees(probe, probe->core, &probe->core);
	probe->core.is_handler = true;
	loop->starts_late = true;
	ret = ret ?: array__push(&loop->ranges, probe->vm_exec);
	ret = ret ?: array__push(&loop->ranges, probe->core);
	/* On arm64, compiled code keeps frame pointers. */
	if (probe->file->header.e_machine != EM_X86_64)
		return ret;
	for (size_t i = 0; !ret && i < probe->callees.count; i++)
		ret = eval_loop__note_calls(loop, probe->file, probe->callees.items[i], 0);
	return ret;
}

/* It starts as their number and then null pointers. The hook checks what it finds there later. */
static int find_symbol_table(const struct elf_file *file, __u64 *address)
{
	struct buffer data = {0};
	uint64_t words[3];
	GElf_Shdr section;
	int ret = elf_file__section(file, ".data", &section) ? elf_file__copy(file, &section, &data)
							     : 0;

	for (size_t at = 0; !*address && at + sizeof(words) <= data.size; at += sizeof(*words)) {
		memcpy(words, data.data + at, sizeof(words));
		if (words[0] >= BUILT_IN_SYMBOLS_MIN && words[0] <= BUILT_IN_SYMBOLS_MAX &&
		    !words[1] && !words[2])
			*address = section.sh_addr + at;
	}
	buffer__release(&data);
	return ret;
}

static int read_literals(const struct elf_file *file, struct ruby_binary *ruby)
{
	GElf_Shdr section;

	if (!elf_file__section(file, ".rodata", &section))
		return 0;
	ruby->literals_at = section.sh_addr;
	return elf_file__copy(file, &section, &ruby->literals);
}

/* What it is, if it cannot be read; else NULL. */
static const char *unsupported(const struct ruby_probe *probe)
{
	if (elf_file__word_size(probe->file) != 8)
		return "a 32-bit Ruby";
	if (!probe->ruby->entry.layout.version)
		return "an unknown version of Ruby";
	return probe->ruby->entry.locals.size ? NULL : "a Ruby without thread-local variables";
}

int ruby_binary__probe(const struct build_files *files, struct runtime_build *build)
{
	struct ruby_binary *ruby = build->data = calloc(1, sizeof(*ruby));
	struct ruby_probe probe = {ruby, &files->main,
				   .starts = function_starts__find(&files->main)};
	int ret = ruby ? probe__symbols(&files->main, SHT_DYNSYM, note_symbol, &probe) : -ENOMEM;

	ret = ret ?: probe__symbols(&files->main, SHT_SYMTAB, note_symbol, &probe);
	if (ret)
		return ret;
	for (size_t i = 0; i < ARRAY_SIZE(ruby_layouts); i++)
		if (ruby_layouts[i].version / 10 == probe.version[0] &&
		    ruby_layouts[i].version % 10 == probe.version[1])
			ruby->entry.layout = ruby_layouts[i];
	ruby->entry.locals = tls_probe__read(&files->main);
	if (unsupported(&probe))
		snprintf(
			build->refusal, sizeof(build->refusal),
			"runs %s, so it gets native stacks only; Ruby frames need CRuby 3.1 to 3.4, or 4.0",
			unsupported(&probe));
	else
		ret = find_symbol_table(&files->main, &ruby->entry.symbols) ?: read_literals(&files->main, ruby) ?: find_loop(&probe);
	free(probe.callees.items);
	return ret;
}

void ruby_binary__free(void *binary)
{
	eval_loop__release(&((struct ruby_binary *)binary)->loop);
	buffer__release(&((struct ruby_binary *)binary)->literals);
	free(binary);
}
