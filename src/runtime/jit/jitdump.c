#include "runtime/jit/jitdump.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/strings.h"
#include "runtime/jit/jit_log.h"

#define JITDUMP_MAGIC 0x4a695444
#define JITDUMP_ARCH_TIMESTAMP 1
#define JITDUMP_NAME_MAX 4096 /* a longer name is cut */

enum {
	JITDUMP_CODE_LOAD,
	JITDUMP_CODE_MOVE,
};

struct jitdump_header {
	uint32_t magic, version, size, machine, padding, pid;
	uint64_t time, flags;
};

struct jitdump_prefix {
	uint32_t type, size;
	uint64_t time;
};

/* The start of a record. A load goes on with the code itself, which is not needed. */
struct jitdump_record {
	struct jitdump_prefix prefix;
	uint32_t pid, tid;
	uint64_t vma;
	union {
		struct {
			struct jit_code code;
			char name[JITDUMP_NAME_MAX];
		} load;
		struct {
			uint64_t old_start;
			struct jit_code code;
		} move;
	};
};

bool jitdump__has_name(const char *path)
{
	const char *base = strrchr(path, '/');

	return base && starts_with(base, "/jit-") &&
	       !strcmp(base + 5 + strspn(base + 5, "0123456789"), ".dump");
}

static int read_header(struct jitdump *dump, int fd)
{
	struct jitdump_header header;

	if (pread(fd, &header, sizeof(header), 0) != sizeof(header))
		return 0;
	if (header.magic != JITDUMP_MAGIC || header.size < sizeof(header))
		return -EBADMSG;
	dump->untimed |= header.flags & JITDUMP_ARCH_TIMESTAMP;
	dump->at = header.size;
	return 0;
}

/* @size is how much of the record was read. */
static void convert(struct jitdump *dump, const struct jitdump_record *record, size_t size,
		    struct buffer *log)
{
	const size_t name_at = offsetof(struct jitdump_record, load.name);
	const size_t move_size = offsetof(struct jitdump_record, move) + sizeof(record->move);
	struct jit_record out = {.from = dump->untimed ? 0 : record->prefix.time,
				 .size = sizeof(struct jit_code),
				 .to = dump->untimed ? UINT64_MAX : record->prefix.time};

	if (record->prefix.type == JITDUMP_CODE_LOAD && size > name_at) {
		out.type = JIT_LOADED;
		out.size += (uint32_t)strnlen(record->load.name, size - name_at);
		jit_log__append(log, out, &record->load);
	} else if (record->prefix.type == JITDUMP_CODE_MOVE && size >= move_size) {
		out.type = JIT_MOVED;
		jit_log__append(log, out, &record->move.code);
	}
	dump->latest = MAX(dump->latest, out.from);
}

int jitdump__read(struct jitdump *dump, int fd, struct buffer *log, size_t limit)
{
	struct jitdump_record record;
	struct stat status;
	uint64_t end = fstat(fd, &status) ? 0 : (uint64_t)status.st_size;
	int ret = dump->at ? 0 : read_header(dump, fd);

	while (dump->at && dump->at < end && log->size < limit && !log->failed) {
		ssize_t got = pread(fd, &record, sizeof(record), (off_t)dump->at);

		if (got < (ssize_t)sizeof(record.prefix) ||
		    record.prefix.size < sizeof(record.prefix) ||
		    record.prefix.size > end - dump->at)
			break;
		convert(dump, &record, MIN((size_t)got, record.prefix.size), log);
		dump->at += record.prefix.size;
	}
	dump->cut = dump->at != end;
	return ret;
}
