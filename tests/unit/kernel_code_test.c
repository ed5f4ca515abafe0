/* The kernel's map, modules and BPF programs, against /proc/kallsyms. */
#include <bpf/bpf.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "capture/kernel_code/kernel_events.h"
#include "model/ksymbols.h"
#include "procfs/kallsyms.h"
#include "procfs/kernel.h"
#include "procfs/modules.h"
#include "support/unit.h"
#include "symbols/kernel_symbols.h"
#include "symbols/text_symbols.h"

struct seen {
	const char *suffix;
	struct event last;
	char name[256];
	int present; /* how many were added and not removed */
};

static uint64_t address_of(const char *name)
{
	struct buffer all = {0};
	uint64_t address = 0;
	char needle[300];

	assert_int_equal(io__read_file(AT_FDCWD, "/proc/kallsyms", &all), 0);
	for (const char *end = "\n\t"; *end && !address; end++) {
		const char *at;

		snprintf(needle, sizeof(needle), " %s%c", name, *end);
		at = strstr(all.data, needle);
		address = at ? strtoull(at - strlen("0123456789abcdef T"), NULL, 16) : 0;
	}
	buffer__release(&all);
	return address;
}

static int keep_first(void *context, const struct event *event)
{
	struct event *first = context;

	if (!first->map.image) {
		*first = *event;
		image__get(first->map.image);
	}
	return 0;
}

static void the_kernels_map_comes_first_and_covers_its_text(void **state)
{
	struct event first = {0};

	if (!address_of("_stext"))
		skip(); /* addresses are hidden from this user */
	assert_int_equal(procfs__kernel_maps(keep_first, &first, NULL), 0);
	assert_int_equal(first.pid, KERNEL_PID);
	assert_int_equal(first.map.offset,
			 address_of(first.map.image->name + strlen("[kernel.kallsyms]")));
	assert_true(first.map.start <= address_of("_stext"));
	assert_true(first.map.end >= address_of("_etext"));
	assert_int_not_equal(first.map.image->info.build_id.size, 0);
	image__put(first.map.image);
}

static void modules_are_sorted_disjoint_and_left_out_when_hidden(void **state)
{
	struct modules modules = {0};

	assert_int_equal(modules__parse(&modules, "late 4096 0 - Live 0xffffffffc0002000 (OE)\n"
						  "hidden 4096 0 - Live 0x0000000000000000\n"
						  "early 65536 1 late, Live 0xffffffffc0000000\n"
						  "early 65536 1 late, Live 0xffffffffc0000000\n"
						  "\ncut 40"),
			 0);
	assert_int_equal(modules.list.count, 2);
	assert_string_equal(modules.list.items[0].name, "early");
	assert_int_equal(modules.list.items[0].map.end, 0xffffffffc0002000);
	assert_int_equal(modules.list.items[1].map.end, 0xffffffffc0003000);
	modules__release(&modules);
}

static int load(const char *name)
{
	const struct bpf_insn code[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
					{.code = BPF_JMP | BPF_EXIT}};
	int fd = bpf_prog_load(BPF_PROG_TYPE_SOCKET_FILTER, name, "GPL", code, 2, NULL);

	if (geteuid() || fd < 0)
		skip(); /* needs root, to load and list programs */
	return fd;
}

static int watch(void *context, const struct event *event)
{
	struct seen *seen = context;

	if (event->type != EVENT_KSYMBOL || !strstr(event->ksymbol.name, seen->suffix))
		return 0;
	seen->last = *event;
	seen->present += event->ksymbol.removed ? -1 : 1;
	snprintf(seen->name, sizeof(seen->name), "%s", event->ksymbol.name);
	return 0;
}

static int poll_into(struct kernel_events *kernel, struct seen *seen)
{
	return kernel_events__poll(kernel)
		       ?: kernel_events__deliver(kernel, UINT64_MAX, watch, seen);
}

static const char *own_name(char name[static 16], char kind)
{
	snprintf(name, 16, "%c%d_", kind, getpid());
	return name;
}

static void programs_are_named_as_the_kernel_names_them_once_each(void **state)
{
	char names[2][16];
	struct seen old = {.suffix = own_name(names[0], 'o')};
	struct seen new = {.suffix = own_name(names[1], 'n')};
	int early = load(old.suffix), between, late;
	struct kernel_events *kernel = kernel_events__new();

	between = load(old.suffix);
	assert_int_equal(poll_into(kernel, &old), 0);
	assert_int_equal(old.present, 2);
	assert_int_equal(old.last.time, SEED_TIME);
	close(between);
	assert_int_equal(old.last.ksymbol.address, address_of(old.name));

	late = load(new.suffix);
	assert_int_equal(poll_into(kernel, &new), 0);
	assert_int_equal(new.present, 1);
	assert_int_not_equal(new.last.time, SEED_TIME);
	assert_int_equal(new.last.ksymbol.address, address_of(new.name));
	close(late);
	assert_int_equal(poll_into(kernel, &new), 0);
	assert_int_equal(new.present, 0);
	close(early);
	kernel_events__free(kernel);
}

static void a_flood_of_programs_leaves_no_stale_name(void **state)
{
	char name[16];
	struct seen seen = {.suffix = own_name(name, 'f')};
	int first = load(name), last;
	struct kernel_events *kernel = kernel_events__new();

	assert_int_equal(poll_into(kernel, &seen), 0);
	for (int i = 0; i < 1000; i++)
		close(load(name));
	close(first);
	last = load(name);
	assert_int_equal(poll_into(kernel, &seen), 0);
	assert_int_equal(seen.present, 1);
	assert_int_equal(seen.last.ksymbol.address, address_of(seen.name));
	close(last);
	kernel_events__free(kernel);
}

static void change(struct ksymbols *store, uint64_t time, uint64_t address, const char *name)
{
	struct event event = {
		.type = EVENT_KSYMBOL, .time = time, .ksymbol = {address, 64, 1, !name, name}};

	assert_int_equal(ksymbols__apply(store, &event, NULL, NULL), 0);
}

static void a_live_store_keeps_only_recent_history(void **state)
{
	struct ksymbols store = {.keeps_history = true};
	char name[32];

	change(&store, SEED_TIME, 0x1000, "lasting");
	for (uint64_t time = 100; time < 100000; time += 10) {
		snprintf(name, sizeof(name), "at_%" PRIu64, time);
		change(&store, time, 0x2000, name);
		change(&store, time + 5, 0x2000, NULL);
		ksymbols__forget(&store, time - 100);
		assert_in_range(store.symbols.count, 2, 30);
		assert_in_range(store.versions.count, 2, 60);
	}
	assert_string_equal(ksymbols__find(&store, 99890, 0x103f)->name, "lasting");
	assert_string_equal(ksymbols__find(&store, 99894, 0x2000)->name, "at_99890");
	assert_null(ksymbols__find(&store, 99895, 0x2000));
	assert_null(ksymbols__find(&store, 100, 0x2000));
	ksymbols__release(&store);
}

static void one_pass_over_kallsyms_names_what_the_whole_table_does(void **state)
{
	char text[] =
		"0 T hidden\n1000 T first\n1000 T folded\n1000 T __first\n1400 t second\n3800 D data\n"
		"9400 t late\t[b]\n9000 t early\t[b]\n7000 t other\t[a]\n";
	struct kallsyms symbols = {.file = fmemopen(text, strlen(text), "r")};
	struct kallsyms_query queries[0xb0] = {0};
	const size_t count = sizeof(queries) / sizeof(*queries);
	struct symtab table = {0};
	size_t named = 0;
	bool conflict;

	buffer__puts(&table.names, text);
	assert_int_equal(text_symbols__parse_kallsyms(&table), 0);
	for (size_t i = 0; i < count; i++)
		queries[i].address = i * 0x100;
	assert_int_equal(kallsyms__find(&symbols, queries, count), 0);
	for (struct kallsyms_query *query = queries; query < queries + count; query++) {
		const struct symbol *symbol = symtab__find(&table, query->address, &conflict);
		uint64_t end = kallsyms_entry__end(&query->at_or_below,
						   query->above.name ? &query->above : NULL);

		assert_int_equal(query->address < end, symbol != NULL);
		if (symbol) {
			assert_string_equal(query->at_or_below.name, symbol__raw_name(symbol));
			assert_int_equal(end, symbol->end);
			named++;
		}
		kallsyms_query__release(query);
	}
	assert_int_equal(named, 3 * 16); /* the pages at 0x1000, 0x7000 and 0x9000 */
	symtab__release(&table);
	fclose(symbols.file);
}

static void write_below(const char *root, const char *name, const void *bytes, size_t size)
{
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "%s/%s", root, name);
	for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(path, 0700);
	}
	fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	assert_int_equal(io__write_all(fd, bytes, size, NULL), 0);
	close(fd);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *where)
{
	return remove(path);
}

static void each_build_of_a_module_has_its_own_names_until_forgotten(void **state)
{
	static const char modules[] = "mod 4096 0 - Live 0x5000\n";
	char root[] = "/tmp/kernel_code_XXXXXX", name[16], line[64];
	struct lookup_config config = {.system_root = mkdtemp(root), .debug_dir = root};
	struct kernel_symbols *kernel = kernel_symbols__new(&config);

	write_below(root, "proc/modules", modules, strlen(modules));
	for (uint8_t build = 1; build <= 3; build++) {
		const uint8_t note[36] = {4, [4] = 20, [8] = 3, [12] = 'G', 'N', 'U', 0, build};
		struct image_info info = {"[mod]", IMAGE_KERNEL, .build_id = {20, {build}}};
		struct mapping map = {0x5000, 0x6000, .image = image__new(&info)};
		uint64_t time = build * 100ULL;
		struct event load = {EVENT_MAP, .pid = KERNEL_PID, .time = time, .map = map};
		struct event unload = {EVENT_UNMAP, .time = time + 50, .unmap.now = map};
		struct location location = {0};

		snprintf(name, sizeof(name), "build_%u", build);
		snprintf(line, sizeof(line), "5000 t %s\t[mod]\n", name);
		write_below(root, "proc/kallsyms", line, strlen(line));
		write_below(root, "sys/module/mod/notes/.note.gnu.build-id", note, sizeof(note));
		assert_int_equal(kernel_symbols__observe(kernel, &load), 0);
		assert_int_equal(kernel_symbols__observe(kernel, &unload), 0);
		kernel_symbols__forget(kernel, time + 49);
		assert_int_equal(kernel_symbols__resolve(kernel, time, &map, 0x5010, &location), 0);
		assert_non_null(location.symbol);
		assert_string_equal(location.symbol->raw_name, name);
		kernel_symbols__forget(kernel, time + 50);
		assert_int_equal(map.image->refs, 1);
		image__put(map.image);
	}
	kernel_symbols__free(kernel);
	nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_kernels_map_comes_first_and_covers_its_text),
		cmocka_unit_test(modules_are_sorted_disjoint_and_left_out_when_hidden),
		cmocka_unit_test(programs_are_named_as_the_kernel_names_them_once_each),
		cmocka_unit_test(a_live_store_keeps_only_recent_history),
		cmocka_unit_test(one_pass_over_kallsyms_names_what_the_whole_table_does),
		cmocka_unit_test(each_build_of_a_module_has_its_own_names_until_forgotten),
		cmocka_unit_test(a_flood_of_programs_leaves_no_stale_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
