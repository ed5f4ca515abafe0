/* Any bytes as a jitdump that grows, as a perf map, and as a JIT log from the cache. */
#include <stdlib.h>
#include <sys/mman.h>

#include "base/io.h"
#include "base/macros.h"
#include "runtime/jit/jit_log.h"
#include "runtime/jit/jitdump.h"
#include "runtime/jit/jit_names.h"
#include "symbols/symtab.h"

#define ENTRIES_TRIED 16

static void search(const struct jit_names *names, const struct jit_table *table)
{
	for (size_t i = 0; i < MIN(table->entries.count, ENTRIES_TRIED); i++) {
		const struct symbol *entry = (const struct symbol *)table->entries.items[i];
		const uint64_t times[] = {0, entry->start, UINT64_MAX}, address = entry->end - 1;

		for (size_t t = 0; t < ARRAY_SIZE(times); t++) {
			struct symbol *found = jit_names__find(names, address, times[t]).symbol;

			if (found && (address < found->start || address >= found->end ||
				      !symbol__name(found)))
				abort();
		}
	}
}

static void read_as_log(const void *log, size_t size)
{
	struct jit_names names = {0};

	if (!jit_names__add(&names, log, size)) {
		search(&names, &names.map);
		search(&names, &names.dump);
	}
	jit_names__release(&names);
}

/* Reading it in two parts must give what reading it at once does. */
static void read_as_dump(const uint8_t *data, size_t size)
{
	struct buffer grown = {0}, whole = {0};
	int fd = memfd_create("dump", 0);
	struct jitdump dump = {0};

	io__write_all(fd, data, size / 2, NULL);
	jitdump__read(&dump, fd, &grown, SIZE_MAX);
	io__write_all(fd, data + size / 2, size - size / 2, NULL);
	jitdump__read(&dump, fd, &grown, SIZE_MAX);
	jitdump__read(&(struct jitdump){0}, fd, &whole, SIZE_MAX);
	if (grown.size != whole.size ||
	    (whole.size && __builtin_memcmp(grown.data, whole.data, whole.size)))
		abort();
	read_as_log(whole.data, whole.size);
	buffer__release(&grown);
	buffer__release(&whole);
	close(fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct buffer log = {0};

	read_as_dump(data, size);
	read_as_log(data, size);
	jit_log__append(&log, (struct jit_record){JIT_LINES, (uint32_t)size, .to = 1}, data);
	read_as_log(log.data, log.size);
	buffer__release(&log);
	return 0;
}
