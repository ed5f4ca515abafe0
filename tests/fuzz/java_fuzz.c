/*
 * A stored JVM whose memory is damaged. The input picks a JVM, then the tables or what the walks
 * read, and then says where in that to put which bytes.
 */
#include <glob.h>
#include <stdlib.h>

#include "base/macros.h"
#include "support/stored_jvm.h"

#define JVMS_MAX 16
#define STRIDE 17
#define CHANGES_MAX 64

struct fuzzed_jvm {
	struct buffer file;
	struct stored_jvm stored;
	struct jvm opened;
	size_t table_lines, lines; /* in ->stored.used: those of opening, and of walking too */
};

static struct fuzzed_jvm jvms[JVMS_MAX];
static size_t count;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	glob_t paths;

	if (glob(STORED_JVMS, 0, NULL, &paths))
		abort();
	for (; count < MIN(paths.gl_pathc, JVMS_MAX); count++) {
		struct fuzzed_jvm *jvm = &jvms[count];

		jvm->file = stored_jvm__load(paths.gl_pathv[count]);
		stored_jvm__take(&jvm->stored, &jvm->file);
		if (stored_jvm__open(&jvm->stored, (const void *)jvm->file.data))
			abort();
		jvm->opened = jvm->stored.jvm;
		jvm->table_lines = jvm->stored.used.count;
		stored_jvm__walk_all(&jvm->stored, &jvm->file, STRIDE, 1);
		jvm->lines = jvm->stored.used.count;
	}
	globfree(&paths);
	return 0;
}

/* A second call undoes the first. */
static void damage(struct fuzzed_jvm *jvm, struct byte_reader in, size_t first, size_t end)
{
	for (int i = 0; i < CHANGES_MAX && !in.failed; i++) {
		char *line = jvm->stored.used
				     .items[first + byte_reader__unsigned(&in, 2) % (end - first)];
		size_t at = byte_reader__byte(&in);

		for (size_t left = 1U << at / STORED_LINE_SIZE * 2; left; left--, at++)
			line[at % STORED_LINE_SIZE] ^= (char)byte_reader__byte(&in);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct byte_reader in = byte_reader__at(data, size, 0);
	struct fuzzed_jvm *jvm = &jvms[byte_reader__byte(&in) % count];
	bool in_tables = byte_reader__byte(&in) % 8 == 7;
	size_t first = in_tables ? 0 : jvm->table_lines;
	size_t end = in_tables ? jvm->table_lines : jvm->lines;

	damage(jvm, in, first, end);
	jvm__release(&jvm->stored.jvm);
	jvm->stored.jvm = jvm->opened;
	if (!in_tables || !stored_jvm__open(&jvm->stored, (const void *)jvm->file.data))
		stored_jvm__walk_all(&jvm->stored, &jvm->file, STRIDE, 1);
	damage(jvm, in, first, end);
	jvm->stored.used.count = jvm->lines;
	script_function_set__sweep(&jvm->stored.functions);
	return 0;
}
