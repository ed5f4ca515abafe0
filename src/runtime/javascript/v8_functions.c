#include "runtime/javascript/v8_functions.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/strings.h"
#include "runtime/script_text.h"

#define ANONYMOUS "(anonymous)"
#define FILE_SCHEME "file://"
#define SHARED_DATA 8
#define FIRST_PATIENCE_NS (100 * NS_PER_MS)
#define PATIENCE_MAX_NS (60000 * NS_PER_MS)

struct v8_script {
	uint64_t address;
	int32_t id;
	uint32_t tid;
	bool is_read;
	struct v8_lines lines;
};

static bool is_same_script(const void *value, const void *wanted)
{
	return !memcmp(value, wanted, offsetof(struct v8_script, is_read));
}

static bool is_same_function(const void *value, const void *wanted)
{
	return !memcmp(value, wanted, offsetof(struct v8_function, tid) + sizeof(uint32_t));
}

/* Adds a copy of @item to @table. */
static void *keep(struct v8_functions *all, struct runtime_sample *sample, struct table *table,
		  uint64_t key, const void *item, size_t size)
{
	void *copy = malloc(size);

	if (!copy || table__add(table, key, copy)) {
		sample->error = -ENOMEM;
		free(copy);
		return NULL;
	}
	all->bytes += size;
	return memcpy(copy, item, size);
}

static const struct v8_lines *find_lines(struct v8_functions *all, struct runtime_sample *sample,
					 uint64_t address, int32_t id)
{
	struct v8_script wanted = {address, id, .tid = sample->event->tid};
	uint64_t key = v8_mix(address, (uint32_t)id);
	struct v8_script *script = table__match(&all->scripts, key, is_same_script, &wanted);

	if (!script && address &&
	    (script = keep(all, sample, &all->scripts, key, &wanted, sizeof(wanted)))) {
		int ret = v8_heap__lines(&all->heap, address, id, &script->lines);

		script->is_read = !ret;
		all->bytes += script->lines.ends.count * sizeof(uint32_t);
		if (ret == -ENOMEM)
			sample->error = ret;
	}
	return script && script->is_read ? &script->lines : NULL;
}

/* Returns whether all of them could be read. */
static bool join_pieces(struct buffer texts[V8_TEXTS], struct byte_reader in)
{
	bool whole = !byte_reader__take(&in, sizeof(struct v8_description)).failed;
	size_t sizes[V8_TEXTS] = {0};
	struct v8_piece piece;

	texts[V8_NAME].size = texts[V8_FILE].size = 0;
	while (byte_reader__copy(&in, &piece, sizeof(piece)) && piece.text < V8_TEXTS) {
		struct buffer *text = &texts[piece.text];

		if (piece.width)
			script_text__append(text, byte_reader__take(&in, piece.size),
					    piece.width == 1 ? TEXT_LATIN1 : TEXT_UTF16);
		byte_reader__take(&in, -piece.size % 8);
		sizes[piece.text] += piece.size;
		if (!piece.width || sizes[piece.text] >= V8_TEXT_MAX)
			buffer__puts(text, text->size ? SCRIPT_TEXT_CUT : SCRIPT_NAME_UNKNOWN);
		whole = whole && piece.width;
	}
	return whole;
}

/* A module is named by a URL. */
static const char *path_of(struct buffer *name)
{
	const char *text = buffer__string(name);
	char *out = name->data;

	if (!starts_with(text, FILE_SCHEME "/"))
		return text;
	for (const char *in = text + strlen(FILE_SCHEME); *in; in++) {
		bool escaped = *in == '%' && isxdigit((uint8_t)in[1]) && isxdigit((uint8_t)in[2]);
		long byte = escaped ? strtol((char[]){in[1], in[2], 0}, NULL, 16) : 0;

		*out++ = (char)(byte ?: *in);
		in += byte ? 2 : 0;
	}
	*out = 0;
	return text;
}

/* ->texts hold the pieces of the description @in. */
static bool name_function(struct v8_functions *all, struct runtime_sample *sample,
			  struct v8_function *function, struct byte_reader in)
{
	struct script_function_info info = {.language = LANGUAGE_JAVASCRIPT};
	struct v8_description description;

	if (!byte_reader__copy(&in, &description, sizeof(description)))
		return false;
	function->lines = find_lines(all, sample, description.script, function->identity.script_id);
	info.first_line = v8_lines__find(function->lines, description.start);
	info.name = all->texts[V8_NAME].size ? buffer__string(&all->texts[V8_NAME]) : ANONYMOUS;
	info.file = path_of(&all->texts[V8_FILE]);
	if (all->texts[V8_NAME].failed || all->texts[V8_FILE].failed)
		sample->error = -ENOMEM;
	else
		function->named = runtime_sample__function(sample, &info);
	all->bytes += all->texts[V8_NAME].size + all->texts[V8_FILE].size;
	return function->named;
}

struct v8_function *v8_functions__find(struct v8_functions *all, struct runtime_sample *sample,
				       const struct v8_identity *identity,
				       struct byte_reader description)
{
	struct v8_function wanted = {*identity, .tid = sample->event->tid}, *function;
	uint64_t key = v8_identity_hash(identity, wanted.tid);

	function = table__match(&all->functions, key, is_same_function, &wanted);
	if (function)
		return function;
	/* The hook cannot bring in a page that is absent. */
	if (!join_pieces(all->texts, description) &&
	    v8_heap__describe(&all->heap, identity, &all->description)) {
		description = byte_reader__at(all->description.data, all->description.size, 0);
		join_pieces(all->texts, description);
	}
	if (!name_function(all, sample, &wanted, description))
		return NULL;
	function = keep(all, sample, &all->functions, key, &wanted, sizeof(wanted));
	if (function)
		script_function__get(function->named);
	return function;
}

static void read_positions(struct v8_functions *all, struct runtime_sample *sample,
			   struct v8_function *function)
{
	const struct v8_heap *heap = &all->heap;
	uint64_t bytecode = v8_heap__bytecode(
		heap, v8_heap__field(heap, function->identity.shared, SHARED_DATA));
	uint64_t table = v8_heap__field(heap, bytecode, heap->build->bytecode_positions);
	int ret = v8_positions__read(&function->positions, heap, table);
	struct v8_identity now;

	if (ret == -ENOMEM)
		sample->error = ret;
	v8_heap__refresh(heap);
	all->bytes += function->positions.list.count * sizeof(struct v8_position);
	if (ret || !v8_heap__identify(heap, function->identity.shared, &now) ||
	    memcmp(&now, &function->identity, sizeof(now)) != 0)
		function->positions.list.count = 0;
	function->bytecode = bytecode;
	if (function->patience < PATIENCE_MAX_NS)
		function->patience = 4 * function->patience ?: FIRST_PATIENCE_NS;
	function->look_again = sample->event->time + function->patience;
}

uint32_t v8_functions__bytecode_line(struct v8_functions *all, struct runtime_sample *sample,
				     struct v8_function *function, uint64_t bytecode,
				     int64_t offset)
{
	if (!function || !function->lines || !V8_IS_POINTER(bytecode) || offset < 0)
		return 0;
	if ((bytecode != function->bytecode || !function->positions.list.count) &&
	    sample->event->time >= function->look_again)
		read_positions(all, sample, function);
	if (bytecode != function->bytecode)
		return 0;
	return v8_lines__find(function->lines,
			      v8_positions__find(&function->positions, (uint32_t)offset).source);
}

void v8_functions__release(struct v8_functions *all)
{
	struct v8_function *function;
	struct v8_script *script;

	table__for_each(&all->functions, function) {
		script_function__put(function->named);
		free(function->positions.list.items);
	}
	table__for_each(&all->scripts, script)
		free(script->lines.ends.items);
	table__free_all(&all->functions);
	table__free_all(&all->scripts);
	buffer__release(&all->description);
	for (int i = 0; i < V8_TEXTS; i++)
		buffer__release(&all->texts[i]);
	*all = (struct v8_functions){.heap = all->heap};
}
