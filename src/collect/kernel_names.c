#include "collect/kernel_names.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/io.h"
#include "base/macros.h"
#include "cache/cache.h"
#include "procfs/kallsyms.h"
#include "procfs/modules.h"

#define FINISH_NS (5 * NS_PER_SEC)
#define PAUSE_MAX_NS (8 * NS_PER_SEC)
#define KEPT_SIZE_MAX (64 << 20)

struct naming_job {
	struct job job;
	struct job_context *jobs;
	kernel_hits_list hits;
	struct buffer cache_dir;
	ARRAY(struct kallsyms_query) queries; /* by address */
};

/* The reading or writing of one build's file in the cache: a line "OFFSET SIZE NAME" a function. */
struct update {
	struct cache cache;
	struct cache_entry entry;
	struct kernel_hits *hits;
	const struct naming_job *job;
	struct buffer text;
};

static void clear_hits(kernel_hits_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		image__put(list->items[i].mapping.image);
		free(list->items[i].offsets.items);
	}
	free(list->items);
	*list = (kernel_hits_list){0};
}

static int find_cache(void *context)
{
	struct naming_job *job = context;

	return job_context__cache_dir(job->jobs, &job->cache_dir);
}

/* For offsets, and for queries, which begin with their address. */
static int by_address(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Reads the file, and leaves only the hits that it has no name for. They stay in order. */
static int read_kept(void *context)
{
	struct update *update = context;
	struct kernel_hits *hits = update->hits;
	uint64_t *offsets = hits->offsets.items;
	struct stat status;
	char *line;
	int fd, ret;

	if (!cache__use(&update->cache, &update->entry, &status))
		return 0;
	if (status.st_size > KEPT_SIZE_MAX)
		return -EFBIG;
	fd = cache_layout__open(update->cache.dir, &update->entry.id, CACHE_SAMPLED);
	ret = fd < 0 ? fd : io__read_all(fd, &update->text);
	io__close(&fd);
	for (line = (char *)buffer__string(&update->text); !ret && *line; line += *line == '\n') {
		uint64_t start = strtoull(line, &line, 16), size = strtoull(line, &line, 16);
		size_t kept = 0;

		for (size_t i = 0; i < hits->offsets.count; i++)
			if (offsets[i] - start >= size)
				offsets[kept++] = offsets[i];
		hits->offsets.count = kept;
		line = strchrnul(line, '\n');
	}
	return ret ?: buffer__status(&update->text);
}

static void append_names(struct update *update)
{
	const struct kernel_hits *hits = update->hits;
	char module[MODULE_NAME_SIZE];
	uint64_t end = 0;

	modules__name_of(hits->mapping.image->name, module);
	for (size_t i = 0; i < hits->offsets.count; i++) {
		uint64_t address = hits->start + hits->offsets.items[i];
		const struct kallsyms_query *query =
			bsearch(&address, update->job->queries.items, update->job->queries.count,
				sizeof(*query), by_address);
		const struct kallsyms_entry *symbol = query ? &query->at_or_below : NULL;

		if (address < end || !symbol || symbol->address < hits->start ||
		    strcmp(symbol->module, module) != 0)
			continue;
		end = kallsyms_entry__end(symbol, query->above.name ? &query->above : NULL);
		if (address < end)
			buffer__printf(&update->text, "%" PRIx64 " %" PRIx64 " %s\n",
				       symbol->address - hits->start, end - symbol->address,
				       symbol->name);
	}
}

static int fill(int fd, void *context)
{
	const struct buffer *text = context;

	return buffer__status(text) ?: io__write_all(fd, text->data, text->size, NULL);
}

/* The lock keeps two tracers from dropping each other's names. */
static int add_names(void *context)
{
	struct update *update = context;
	int lock_fd = cache__lock(&update->cache);
	int ret = lock_fd < 0 ? lock_fd : read_kept(update);
	size_t old_size = update->text.size;

	if (!ret)
		append_names(update);
	if (update->text.size > old_size)
		ret = cache__store(&update->cache, &update->entry, fill, &update->text);
	/* Closing is not enough while a forked child still has the descriptor. */
	if (lock_fd >= 0)
		flock(lock_fd, LOCK_UN);
	io__close(&lock_fd);
	return ret;
}

static int as_owner(struct naming_job *job, struct kernel_hits *hits, int (*work)(void *update))
{
	struct update update = {
		.cache = {buffer__string(&job->cache_dir), job->jobs->cache_limit},
		.entry = {CACHE_NAME_SAMPLED, cache_layout__sampled_id(&hits->mapping.image->info),
			  .item = CACHE_SAMPLED},
		.hits = hits,
		.job = job,
	};
	int ret = owner__call(&job->jobs->owner, work, &update);

	buffer__release(&update.text);
	return ret;
}

/* Where the build that @mapping shows is now, or 0. A module may have been loaded again. */
static uint64_t running_start(const struct mapping *mapping)
{
	char module[MODULE_NAME_SIZE];
	uint64_t start = mapping->start;
	struct build_id id;

	modules__name_of(mapping->image->name, module);
	if (*module && (modules__locate("", module, &start) || modules__build_id("", module, &id) ||
			!build_id__equal(&id, &mapping->image->info.build_id)))
		return 0;
	return start;
}

/* Makes a query for each hit that the cache has no name for. */
static int make_queries(struct naming_job *job, struct kernel_hits *hits)
{
	if (!hits->offsets.count)
		return 0;
	qsort(hits->offsets.items, hits->offsets.count, sizeof(uint64_t), by_address);
	if (as_owner(job, hits, read_kept) || !hits->offsets.count)
		return 0;
	hits->start = running_start(&hits->mapping);
	for (size_t i = 0; hits->start && i < hits->offsets.count; i++) {
		struct kallsyms_query query = {.address = hits->start + hits->offsets.items[i]};

		if (array__push(&job->queries, query))
			return -ENOMEM;
	}
	return 0;
}

static int answer_queries(struct naming_job *job)
{
	struct kallsyms symbols = {.file = fopen(KALLSYMS_PATH, "re")};
	int ret;

	if (!symbols.file)
		return -errno;
	qsort(job->queries.items, job->queries.count, sizeof(*job->queries.items), by_address);
	ret = kallsyms__find(&symbols, job->queries.items, job->queries.count);
	/* With only a part of the list, functions would seem longer than they are. */
	if (ferror(symbols.file))
		ret = -EIO;
	fclose(symbols.file);
	return ret;
}

/* A failure only leaves frames unknown. The copies of binaries warn of a cache that is unusable. */
static bool run(struct job *generic)
{
	struct naming_job *job = CONTAINER_OF(generic, struct naming_job, job);
	int ret;

	owner__look_up(&job->jobs->owner);
	ret = owner__call(&job->jobs->owner, find_cache, job);
	for (size_t i = 0; i < job->hits.count && !ret; i++)
		ret = make_queries(job, &job->hits.items[i]);
	if (!ret && job->queries.count)
		ret = answer_queries(job);
	for (size_t i = 0; i < job->hits.count && !ret; i++) {
		struct kernel_hits *hits = &job->hits.items[i];

		/* Only a module that stayed in its place while kallsyms was read. */
		if (hits->start && hits->start == running_start(&hits->mapping))
			as_owner(job, hits, add_names);
	}
	while (job->queries.count)
		kallsyms_query__release(&job->queries.items[--job->queries.count]);
	return false;
}

static void free_job(struct job *generic)
{
	struct naming_job *job = CONTAINER_OF(generic, struct naming_job, job);

	clear_hits(&job->hits);
	buffer__release(&job->cache_dir);
	free(job->queries.items);
	free(job);
}

static struct kernel_hits *pending_in(struct kernel_names *names, const struct mapping *mapping)
{
	kernel_hits_list *list = &names->pending;

	for (size_t i = 0; i < list->count; i++)
		if (list->items[i].mapping.image == mapping->image &&
		    list->items[i].mapping.start == mapping->start)
			return &list->items[i];
	if (array__push(list, ((struct kernel_hits){.mapping = *mapping})))
		return NULL;
	image__get(mapping->image);
	return &list->items[list->count - 1];
}

int kernel_names__hit(struct kernel_names *names, const struct mapping *mapping, uint64_t address,
		      bool return_address)
{
	uint64_t offset = address - mapping->start;
	uint64_t key = hash__mix(mapping->image->hash, offset * 2 + return_address);
	struct kernel_hits *hits;

	if (!names->jobs || table__get(&names->seen, key) || !mapping->image->info.build_id.size)
		return 0;
	hits = pending_in(names, mapping);
	if (!hits || array__push(&hits->offsets, offset) ||
	    (return_address && offset && array__push(&hits->offsets, offset - 1)))
		return -ENOMEM;
	return table__put(&names->seen, key, names);
}

void kernel_names__forget_hits(struct kernel_names *names)
{
	table__release(&names->seen);
}

static void start_job(struct kernel_names *names)
{
	struct naming_job *job = names->job;

	if (!names->pending.count || (job && !job__done(&job->job)))
		return;
	if (!job) {
		job = names->job = malloc(sizeof(*job));
		if (!job)
			return;
		*job = (struct naming_job){
			.job = {.run = run,
				.free = free_job,
				.lane = lane__of(LANE_KERNEL_NAMES, 0, 0)},
			.jobs = names->jobs,
		};
	}
	clear_hits(&job->hits);
	job->hits = names->pending;
	names->pending = (kernel_hits_list){0};
	/* A pass over kallsyms takes the kernel tens of milliseconds, so they get rarer. */
	names->next_job = clock__now() + MAX(names->pause, NS_PER_SEC);
	names->pause = MIN(names->pause + NS_PER_SEC / 2, PAUSE_MAX_NS);
	pool__submit(names->pool, &job->job);
}

void kernel_names__tidy(struct kernel_names *names)
{
	if (names->pending.count && clock__now() >= names->next_job)
		start_job(names);
}

void kernel_names__finish(struct kernel_names *names, uint64_t until)
{
	uint64_t now = clock__now();
	struct wait_budget budget = {.most = MIN(FINISH_NS, until - MIN(until, now))};

	if (names->job)
		pool__wait_within(names->pool, &names->job->job, &budget);
	start_job(names);
	if (names->job)
		pool__wait_within(names->pool, &names->job->job, &budget);
}

void kernel_names__release(struct kernel_names *names)
{
	if (names->job)
		pool__drop(names->pool, &names->job->job);
	clear_hits(&names->pending);
	table__release(&names->seen);
}
