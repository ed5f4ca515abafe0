#include "runtime/javascript/v8_build.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "runtime/probe.h"

#define VERSION_PREFIX "_ZN2v88internal7Version6"
#define SIZES_SYMBOL "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"
#define EXPORT_PREFIX "v8dbg_"
#define NO_FRAMES ", so its stacks have no JavaScript frames"

/* V8's exports describe too little, and what they leave out changes. So each version has a row. */
#define LAYOUT(function, name, script, literal_id, flags, locals, start) \
	.layout = {function, name, script, literal_id, flags, locals, .scope_start = (start)}
#define CODE(start, size, flags, data, positions)                                               \
	.code_start = (start), .code_size = (size), .code_flags = (flags), .code_data = (data), \
	.code_positions = (positions)
#define TABLES(literals, function, positions) \
	.data_literals = (literals), .data_function = (function), .bytecode_positions = (positions)

/* Those of Node 18, 20, 22, 24 and 26. */
static const struct v8_build versions[] = {
	{10, 2, LAYOUT(24, 16, 32, 52, 12, 32, 0), CODE(0, 40, 48, 16, 24), TABLES(2, 6, 32)},
	{11, 3, LAYOUT(24, 16, 32, 52, 12, 32, 0), CODE(40, 56, 48, 16, 24), TABLES(2, 6, 32)},
	{12, 4, LAYOUT(32, 16, 32, 52, 12, 32, 0), CODE(40, 52, 48, 8, 16), TABLES(2, 6, 24)},
	{13, 6, LAYOUT(32, 24, 40, 60, 8, 48, 32), CODE(40, 56, 52, 8, 16), TABLES(3, 7, 24)},
	{14, 6, LAYOUT(32, 24, 40, 60, 8, 48, 32), CODE(40, 56, 52, 8, 16), TABLES(3, 7, 24),
	 .has_position_flags = true},
};

#define EXPORT(name, field, since)                            \
	{                                                     \
		name, offsetof(struct v8_build, field), since \
	}
#define OPTIONAL INT32_MAX

/* These depend on how V8 was configured. */
static const struct {
	const char *name;
	size_t offset;
	int32_t needed_since; /* that major version */
} exports[] = {
	EXPORT("type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE", layout.shared_type, 0),
	EXPORT("type_ScopeInfo__SCOPE_INFO_TYPE", layout.scope_type, 0),
	EXPORT("type_Script__SCRIPT_TYPE", layout.script_type, 0),
	EXPORT("type_DebugInfo__DEBUG_INFO_TYPE", layout.debug_info_type, 0),
	EXPORT("type_Code__CODE_TYPE", code_type, 0),
	EXPORT("type_InstructionStream__INSTRUCTION_STREAM_TYPE", stream_type, 11),
	EXPORT("type_SharedFunctionInfoWrapper__SHARED_FUNCTION_INFO_WRAPPER_TYPE", wrapper_type,
	       13),
	EXPORT("type_BytecodeArray__BYTECODE_ARRAY_TYPE", bytecode_type, 0),
	EXPORT("type_InterpreterData__INTERPRETER_DATA_TYPE", interpreter_data_type, 0),
	EXPORT("type_ByteArray__BYTE_ARRAY_TYPE", bytes_type, 0),
	EXPORT("type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE", trusted_bytes_type, 12),
	EXPORT("class_Code__instruction_start__uintptr_t", code_header, OPTIONAL),
	EXPORT("class_BytecodeArray__data__uintptr_t", bytecode_start, 0),
	EXPORT("CodeKindBaseline", baseline_kind, 0),
};

struct exported {
	const struct elf_file *file;
	int32_t major, minor, pointer_size, values[ARRAY_SIZE(exports)];
	GElf_Sym sizes;
};

static int32_t *place_of(struct exported *found, const char *name)
{
	if (!strcmp(name, VERSION_PREFIX "major_E"))
		return &found->major;
	if (!strcmp(name, VERSION_PREFIX "minor_E"))
		return &found->minor;
	if (strncmp(name, EXPORT_PREFIX, strlen(EXPORT_PREFIX)) != 0)
		return NULL;
	name += strlen(EXPORT_PREFIX);
	for (size_t i = 0; i < ARRAY_SIZE(exports); i++)
		if (!strcmp(name, exports[i].name))
			return &found->values[i];
	return strcmp(name, "TaggedSize") ? NULL : &found->pointer_size;
}

static int note_symbol(void *context, const char *name, const GElf_Sym *symbol)
{
	struct exported *found = context;
	int32_t *value;

	if (GELF_ST_TYPE(symbol->st_info) != STT_OBJECT)
		return 0;
	if (!strcmp(name, SIZES_SYMBOL))
		found->sizes = *symbol;
	value = place_of(found, name);
	if (value)
		probe__read(found->file, symbol->st_value, value, sizeof(*value));
	return 0;
}

/* Returns why it cannot be read, or NULL. */
static const char *describe(struct v8_build *v8, const struct exported *found)
{
	unsigned int machine = found->file->header.e_machine;

	for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
		if (versions[i].major == found->major && versions[i].minor == found->minor)
			*v8 = versions[i];
	if (!v8->major)
		return "which is not that of Node 18, 20, 22, 24 or 26";
	if (machine != EM_X86_64 && machine != EM_AARCH64)
		return "built for 32 bits";
	for (size_t i = 0; i < ARRAY_SIZE(exports); i++) {
		uint16_t value = (uint16_t)found->values[i];

		if (!value && v8->major >= exports[i].needed_since)
			return "built without its " EXPORT_PREFIX " symbols";
		memcpy((char *)v8 + exports[i].offset, &value, sizeof(value));
	}
	if (found->sizes.st_size <= sizeof(v8->bytecode_sizes) &&
	    probe__read(found->file, found->sizes.st_value, v8->bytecode_sizes,
			found->sizes.st_size))
		v8->bytecode_count = (uint16_t)(found->sizes.st_size / V8_OPERAND_SCALES);
	return found->pointer_size == sizeof(uint64_t) ? NULL : "built with compressed pointers";
}

int v8_build__probe(const struct build_files *files, struct runtime_build *build)
{
	struct exported found = {.file = &files->main};
	int ret = probe__symbols(found.file, SHT_DYNSYM, note_symbol, &found);
	const char *why;

	/* Some builds hide them. */
	if (!ret && (!found.major || !found.pointer_size || !found.sizes.st_size))
		ret = probe__symbols(found.file, SHT_SYMTAB, note_symbol, &found);
	build->data = ret ? NULL : calloc(1, sizeof(struct v8_build));
	if (!build->data)
		return -ENOMEM;
	why = describe(build->data, &found);
	if (!found.major)
		snprintf(build->refusal, sizeof(build->refusal),
			 "runs a V8 whose symbols do not give its version" NO_FRAMES);
	else if (why)
		snprintf(build->refusal, sizeof(build->refusal), "runs V8 %d.%d, %s" NO_FRAMES,
			 found.major, found.minor, why);
	return 0;
}
