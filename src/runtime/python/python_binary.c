#include "runtime/python/python_binary.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/strings.h"
#include "runtime/probe.h"
#include "runtime/python/python_generated.h"
#include "runtime/tls_probe.h"

#define LOOP_NAME "_PyEval_EvalFrameDefault"
#define HANDLER_PREFIX "_TAIL_CALL_"
#define LOOP_RANGES_MAX 1024
/* From 3.13, _PyRuntime starts with offsets for debuggers, and has those of an entry here. */
#define INTERPRETER_OFFSETS_AT 64
#define FIRST_THREAD_IN_3_12 72

struct python_probe {
	struct python_binary *python;
	const struct elf_file *file;
	uint64_t runtime;
};

/* Py_Version, which is there from 3.11, holds the minor version in its third byte. */
static unsigned int read_minor(const struct elf_file *file, uint64_t address)
{
	uint8_t minor = 0;

	probe__read(file, address + 2, &minor, 1);
	return minor;
}

static int note_loop(void *context, const char *name, const GElf_Sym *symbol)
{
	struct python_binary *python = ((struct python_probe *)context)->python;
	struct loop_range range = {symbol->st_value, symbol->st_value + symbol->st_size,
				   starts_with(name, HANDLER_PREFIX)};

	if (GELF_ST_TYPE(symbol->st_info) != STT_FUNC ||
	    python->loop.ranges.count == LOOP_RANGES_MAX ||
	    !(range.is_handler || starts_with(name, LOOP_NAME)))
		return 0;
	return array__push(&python->loop.ranges, range);
}

static int note_export(void *context, const char *name, const GElf_Sym *symbol)
{
	struct python_probe *probe = context;
	struct python_binary *python = probe->python;

	if (!strcmp(name, "PyCode_Type"))
		python->code_type = symbol->st_value;
	else if (!strcmp(name, "PyUnicode_Type"))
		python->string_type = symbol->st_value;
	else if (!strcmp(name, "_PyJIT_Entry"))
		python->jit_entry = symbol->st_value;
	else if (!strcmp(name, "_PyRuntime"))
		probe->runtime = symbol->st_value;
	else if (!strcmp(name, "_Py_DecRefShared"))
		python->free_threaded = true;
	else if (!strcmp(name, "Py_Version"))
		python->minor = MAX(python->minor, read_minor(probe->file, symbol->st_value));
	/* The older versions are known by a function that each added. */
	else if (!strcmp(name, "Py_NewRef"))
		python->minor = MAX(python->minor, 10);
	else if (!strcmp(name, "PyFrame_GetCode"))
		python->minor = MAX(python->minor, 9);
	return note_loop(context, name, symbol);
}

static void describe_entry(const struct python_probe *probe)
{
	struct python_binary *python = probe->python;
	uint64_t offsets[2] = {0, python->minor == 12 ? FIRST_THREAD_IN_3_12 : 0};

	if (python->minor > 12)
		probe__read(probe->file, probe->runtime + INTERPRETER_OFFSETS_AT, offsets,
			    sizeof(offsets));
	python->entry.next_interpreter = (uint32_t)offsets[0];
	python->entry.first_thread = (uint32_t)offsets[1];
	if (python->minor >= 15)
		python->entry.locals = tls_probe__read(probe->file);
}

/* What it is, if it cannot be read; else NULL. */
static const char *unsupported(const struct python_binary *python, const struct elf_file *file)
{
	if (elf_file__word_size(file) != 8)
		return "a 32-bit Python";
	if (python->minor < PYTHON_OLDEST)
		return "an older Python";
	return python->minor > (python->free_threaded ? PYTHON_NEWEST_FREE_THREADED : PYTHON_NEWEST)
		       ? "a newer Python"
		       : NULL;
}

int python_binary__probe(const struct build_files *files, struct runtime_build *build)
{
	struct python_binary *python = build->data = calloc(1, sizeof(*python));
	struct python_probe probe = {python, .file = &files->main};
	int ret = python ? probe__symbols(&files->main, SHT_DYNSYM, note_export, &probe) : -ENOMEM;

	if (ret)
		return ret;
	if (unsupported(python, &files->main))
		snprintf(
			build->refusal, sizeof(build->refusal),
			"runs %s, so it gets native stacks only; Python frames need CPython 3.%d to 3.%d, or to 3.%d if it is free-threaded",
			unsupported(python, &files->main), PYTHON_OLDEST, PYTHON_NEWEST,
			PYTHON_NEWEST_FREE_THREADED);
	describe_entry(&probe);
	python->loop.has_cold_part = true;
	return probe__symbols(files->debug.elf ? &files->debug : &files->main, SHT_SYMTAB,
			      note_loop, &probe)
		       ?: python_generated__probe(&files->main, python);
}

void python_binary__free(void *binary)
{
	eval_loop__release(&((struct python_binary *)binary)->loop);
	free(binary);
}
