#include "runtime/java/java_method.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/macros.h"
#include "runtime/java/java_names.h"
#include "runtime/java/vm_numbers.h"

#define HAS_LINE_TABLE 1
#define LINE_TABLE_MAX (256U << 10)
#define LONG_LINE_STEP 0xff
#define SYMBOL_MAX 1024 /* a longer one is cut */

/* The structs that lead from a method to its names. */
struct method_parts {
	uint64_t const_method_at, pool_at, klass_at;
	struct jvm_struct const_method, pool, klass;
};

static bool read_parts(const struct jvm *jvm, uint64_t address, struct method_parts *parts)
{
	const struct jvm_memory *memory = &jvm->memory;
	const struct vm_structs *s = &jvm->structs;

	parts->const_method_at = jvm_memory__pointer(memory, address + s->method.const_method);
	jvm_struct__read(&parts->const_method, memory, parts->const_method_at,
			 s->const_method.size);
	parts->pool_at = jvm_struct__field(&parts->const_method, s->const_method.pool, 8);
	jvm_struct__read(&parts->pool, memory, parts->pool_at, s->pool.size);
	parts->klass_at = jvm_struct__field(&parts->pool, s->pool.holder, 8);
	return jvm_struct__read(&parts->klass, memory, parts->klass_at, s->klass.size);
}

/*
 * A class that is loaded again may get all the same addresses. But a Klass holds a serial number
 * for the flight recorder, and a constant pool one for each redefinition. The tables have neither,
 * so the whole structs are hashed. A change to another field only costs the proof.
 */
static uint64_t identify(const struct jvm *jvm, struct method_parts *parts)
{
	uint64_t hash = parts->const_method_at, cache = jvm->structs.klass.super_cache;

	if (jvm_struct__field(&parts->klass, cache, 8))
		memset(parts->klass.bytes + cache, 0, 8);
	hash = hash__bytes(hash, parts->const_method.bytes, parts->const_method.size);
	hash = hash__bytes(hash, parts->pool.bytes, parts->pool.size);
	return hash__bytes(hash, parts->klass.bytes, parts->klass.size);
}

static bool read_symbol(const struct jvm *jvm, uint64_t address, char *text)
{
	const struct vm_structs *s = &jvm->structs;
	uint64_t length = jvm_memory__number(&jvm->memory, address + s->symbol.length, 2);

	length = MIN(length, SYMBOL_MAX);
	if (!address || !jvm_memory__read(&jvm->memory, address + s->symbol.body, text, length))
		length = 0;
	text[length] = 0;
	return *text;
}

static bool read_pool_symbol(const struct jvm *jvm, const struct method_parts *parts,
			     uint64_t index, char *text)
{
	const struct vm_structs *s = &jvm->structs;
	uint64_t entry = parts->pool_at + s->pool.size + 8 * index;

	*text = 0;
	/* JDK 8 may keep a flag in the lowest bit. */
	return index && index < jvm_struct__field(&parts->pool, s->pool.length, 4) &&
	       read_symbol(jvm, jvm_memory__pointer(&jvm->memory, entry) & ~1ULL, text);
}

static uint64_t source_file_index(const struct jvm *jvm, const struct method_parts *parts)
{
	const struct vm_structs *s = &jvm->structs;

	if (s->klass.source_file == VM_ABSENT)
		return jvm_struct__field(&parts->pool, s->pool.source_file, 2);
	return jvm_memory__number(&jvm->memory, parts->klass_at + s->klass.source_file, 2);
}

static const struct script_function *read_names(struct jvm *jvm, const struct method_parts *parts,
						uint32_t first_line)
{
	char class_name[SYMBOL_MAX + 1], name[SYMBOL_MAX + 1], other[SYMBOL_MAX + 1];
	struct buffer method = {0}, signature = {0}, file = {0};
	const struct vm_structs *s = &jvm->structs;
	struct script_function_info names = {.first_line = first_line};
	const struct script_function *function = NULL;

	if (!read_symbol(jvm, jvm_struct__field(&parts->klass, s->klass.name, 8), class_name) ||
	    !read_pool_symbol(jvm, parts,
			      jvm_struct__field(&parts->const_method, s->const_method.name, 2),
			      name) ||
	    !read_pool_symbol(jvm, parts,
			      jvm_struct__field(&parts->const_method, s->const_method.signature, 2),
			      other))
		return NULL;
	java_names__method(&method, class_name, name);
	names.name = buffer__string(&method);
	java_names__parameters(&signature, other);
	names.signature = buffer__string(&signature);
	read_pool_symbol(jvm, parts, source_file_index(jvm, parts), other);
	java_names__file(&file, class_name, other);
	names.file = buffer__string(&file);
	if (method.failed || signature.failed || file.failed)
		jvm->error = -ENOMEM;
	else
		function = jvm__function(jvm, names);
	buffer__release(&method);
	buffer__release(&signature);
	buffer__release(&file);
	return function;
}

/* Each entry is a step from the last. Returns how many there are; @lines may be NULL. */
static uint32_t decode_lines(struct byte_reader in, unsigned int version,
			     struct bytecode_line *lines)
{
	uint32_t count = 0, index = 0, line = 0;

	for (uint8_t byte; (byte = byte_reader__byte(&in)); count++) {
		index += byte == LONG_LINE_STEP ? vm_number__signed(&in, version) : byte >> 3U;
		line += byte == LONG_LINE_STEP ? vm_number__signed(&in, version) : byte & 7U;
		if (lines)
			lines[count] = (struct bytecode_line){(uint16_t)index, (uint16_t)line};
	}
	return in.failed ? 0 : count;
}

/* The bytecodes follow the ConstMethod, and the table of lines follows them. */
static struct java_method *read_method(struct jvm *jvm, const struct method_parts *parts)
{
	const struct vm_structs *s = &jvm->structs;
	const struct jvm_struct *header = &parts->const_method;
	uint64_t count = jvm_struct__field(header, s->const_method.code_size, 2);
	uint64_t bytecodes = parts->const_method_at + s->const_method.size;
	uint64_t size = 8 * jvm_struct__field(header, s->const_method.words, 4) -
			s->const_method.size - count;
	struct byte_reader table = {.failed = true};
	struct java_method *method;
	uint8_t *bytes = NULL;
	uint32_t lines;

	if (jvm_struct__field(header, s->const_method.flags, 2) & HAS_LINE_TABLE) {
		size = MIN(size, LINE_TABLE_MAX);
		bytes = jvm__allocate(jvm, size + 1);
		if (bytes && jvm_memory__read(&jvm->memory, bytecodes + count, bytes, size))
			table = byte_reader__at(bytes, size, 0);
	}
	lines = decode_lines(table, jvm->version, NULL);
	method = jvm__allocate(jvm, sizeof(*method) + lines * sizeof(*method->lines));
	if (method) {
		method->bytecodes = bytecodes;
		method->bytecode_count = (uint32_t)count;
		method->line_count = lines ? decode_lines(table, jvm->version, method->lines) : 0;
		method->function = read_names(jvm, parts, java_method__line(method, 0));
	}
	jvm__free(jvm, bytes);
	return method;
}

static struct java_method *replace_method(struct jvm *jvm, uint64_t address,
					  const struct method_parts *parts, uint64_t identity)
{
	struct java_method *method = read_method(jvm, parts);

	jvm__free(jvm, table__remove(&jvm->methods, address));
	if (method && method->function) {
		method->identity = identity;
		if (!table__put(&jvm->methods, address, method))
			return method;
		jvm->error = -ENOMEM;
	}
	jvm__free(jvm, method);
	return NULL;
}

const struct java_method *java_method__find(struct jvm *jvm, uint64_t address, uint64_t time)
{
	struct java_method *method = table__get(&jvm->methods, address);
	struct method_parts parts;
	uint64_t read_at, identity;
	bool first;

	if (method && validity__covers(&method->validity, &jvm->method_watch, time))
		return method;
	if (method && !validity__may_grow(&method->validity, &jvm->method_watch, time))
		return NULL;
	read_at = jvm->memory.now(jvm->memory.context);
	if (!address || address % 8 || !read_parts(jvm, address, &parts))
		return NULL;
	identity = identify(jvm, &parts);
	first = !method || method->identity != identity;
	if (first)
		method = replace_method(jvm, address, &parts, identity);
	if (!method)
		return NULL;
	validity__note(&method->validity, &jvm->method_watch, &jvm->memory, first, read_at, time);
	return validity__covers(&method->validity, &jvm->method_watch, time) ? method : NULL;
}

uint32_t java_method__line(const struct java_method *method, uint64_t index)
{
	const struct bytecode_line *best = NULL;

	if (index >= method->bytecode_count)
		return 0;
	for (uint32_t i = 0; i < method->line_count; i++) {
		const struct bytecode_line *entry = &method->lines[i];

		if (entry->index == index)
			return entry->line;
		if (entry->index < index && (!best || entry->index >= best->index))
			best = entry;
	}
	return best ? best->line : 0;
}
