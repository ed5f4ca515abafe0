#include "collect/moved_text.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "binary/verify.h"
#include "elf/elf_file.h"
#include "procfs/seed.h"

#define HUGE_PAGE_MIN (2ULL << 20)
#define BLOCK_SIZE (64U << 10)
#define BLOCKS_MAX 512 /* of longer text, this many are compared, evenly spread */
#define MISSES_MAX 4
#define CLEAR_MISSES_NS (10 * NS_PER_SEC)
#define HUGE_BUDGET ((struct wait_budget){.most = 2 * NS_PER_SEC, .percent = 2})
#define SMALL_BUDGET ((struct wait_budget){.most = 200 * NS_PER_MS, .percent = 1})
#define WORTH_TRYING_NS (20 * NS_PER_MS)

struct text_comparison {
	struct file_job anchor; /* for a mapping of the file in question */
	struct mapping range; /* without an image */
	bool same;
};

static bool has_no_file(const struct mapping *mapping)
{
	const struct image_info *info = &mapping->image->info;

	/* libhugetlbfs uses an unlinked file for its pages. */
	return info->kind == IMAGE_ANON ||
	       (mapping->flags & MAP_HUGETLB && (info->deleted || info->kind != IMAGE_FILE));
}

bool moved_text__could_be(const struct mapping *mapping)
{
	return mapping->prot & PROT_EXEC && has_no_file(mapping);
}

/* A loader rounds to its page size, and either copies what lies around the text or leaves zeros. */
static bool same_block(const struct proc_dir *process, int fd, const struct elf_text *text,
		       uint64_t address, size_t size)
{
	char mapped[BLOCK_SIZE], stored[BLOCK_SIZE];
	ssize_t count = pread(fd, stored, size, (off_t)(text->offset + address - text->start));

	if (count < 0 || !proc_dir__read(process, address, mapped, size))
		return false;
	memset(stored + count, 0, size - (size_t)count);
	if (!memcmp(mapped, stored, size))
		return true;
	for (size_t i = 0; i < size; i++)
		if (mapped[i] != stored[i] &&
		    (mapped[i] || (address + i >= text->start && address + i < text->end)))
			return false;
	return true;
}

static bool same_text(const struct proc_dir *process, int fd, const struct elf_text *text,
		      const struct mapping *range)
{
	uint64_t blocks = (range->end - range->start + BLOCK_SIZE - 1) / BLOCK_SIZE;
	uint64_t stride = (blocks + BLOCKS_MAX - 1) / BLOCKS_MAX * BLOCK_SIZE;

	if (range->start + text->offset < text->start || range->end > text->end + HUGE_PAGE_MIN)
		return false;
	for (uint64_t at = range->start; at < range->end; at += stride)
		if (!same_block(process, fd, text, at, MIN(BLOCK_SIZE, range->end - at)))
			return false;
	return true;
}

static bool compare_with(const struct candidate *candidate, void *context)
{
	struct text_comparison *self = context;
	int fd = verify__open(&self->anchor.ref, candidate, &(bool){false});
	struct elf_text texts[4];
	size_t count;

	if (fd < 0)
		return false;
	count = elf_file__find_text(fd, &self->anchor.ref.mapping, &self->range, texts,
				    ARRAY_SIZE(texts));
	for (size_t i = 0; i < count && !self->same; i++) {
		self->same = same_text(candidate->process, fd, &texts[i], &self->range);
		self->range.offset = texts[i].offset + self->range.start - texts[i].start;
	}
	close(fd);
	return true;
}

static void search(void *context)
{
	struct text_comparison *self = context;

	file_locator__search(&self->anchor.jobs->locator, &self->anchor.ref, compare_with, self);
}

static void try_anchor(struct text_comparison *self, const struct mapping *anchor)
{
	if (self->same || !anchor)
		return;
	image__put(self->anchor.ref.mapping.image);
	self->anchor.ref.mapping = *anchor;
	image__get(anchor->image);
	remote__call(&anchor->image->info.file, search, self);
}

/* All of the process's mappings as they are now, into @scan. Returns how many. */
static size_t read_maps(const struct text_comparison *self, struct scan *scan)
{
	const struct scan_request request = {
		.pids = &self->anchor.ref.pid, .pid_count = 1, .data_maps = true, .workers = 1};

	return !procfs__scan(&request, scan, NULL) && scan->processes.count
		       ? scan->processes.items->maps.count
		       : 0;
}

/* The rest of a file stays mapped around its text, but a recording of code does not show it. */
static void try_neighbours(struct text_comparison *self)
{
	const struct mapping *below = NULL, *above = NULL;
	struct scan scan = {0};
	size_t count = read_maps(self, &scan);

	for (size_t i = 0; i < count && !above; i++) {
		const struct mapping *mapping = &scan.processes.items->maps.items[i];

		if (!image__has_offsets(mapping->image) || mapping->flags & MAP_HUGETLB)
			continue;
		if (mapping->end <= self->range.start)
			below = mapping;
		else if (mapping->start >= self->range.end)
			above = mapping;
	}
	try_anchor(self, below);
	try_anchor(self, above);
	scan__release(&scan);
}

/* The bytes were read after the event. If the file has taken the place since, they were its own. */
static bool is_still_a_copy(const struct text_comparison *self)
{
	struct scan scan = {0};
	size_t count = read_maps(self, &scan);
	uint64_t reached = self->range.start;

	for (size_t i = 0; i < count; i++) {
		const struct mapping *mapping = &scan.processes.items->maps.items[i];

		if (mapping__holds(mapping, reached) && has_no_file(mapping))
			reached = mapping->end;
	}
	scan__release(&scan);
	return reached >= self->range.end;
}

static bool run(struct job *job)
{
	struct text_comparison *self = CONTAINER_OF(job, struct text_comparison, anchor.job);

	if (self->anchor.ref.mapping.image)
		remote__call(&self->anchor.ref.mapping.image->info.file, search, self);
	else
		try_neighbours(self);
	self->same = self->same && is_still_a_copy(self);
	return false;
}

/* The text of a file that the range takes the place of, or continues. */
static const struct mapping *find_anchor(const struct maps *before, const struct mapping *mappings,
					 size_t count, size_t at)
{
	const struct mapping *range = &mappings[at];
	const struct mapping *near[] = {
		maps__find(before, range->start),
		at && range[-1].end == range->start ? range - 1 : NULL,
		at + 1 < count && range[1].start == range->end ? range + 1 : NULL,
		maps__find(before, range->start - 1),
		maps__find(before, range->end),
	};

	for (size_t i = 0; i < ARRAY_SIZE(near); i++)
		if (near[i] && near[i]->prot & PROT_EXEC && image__has_offsets(near[i]->image) &&
		    (near[i]->flags & (MAP_HUGETLB | MAP_SHARED)) == 0)
			return near[i];
	return NULL;
}

/* Whether it is worth reading the process's maps to find an anchor. */
static bool is_likely(const struct maps *before, const struct mapping *mappings, size_t at)
{
	const struct mapping *range = &mappings[at];

	if (range->flags & MAP_HUGETLB ||
	    (!(range->prot & PROT_WRITE) && !(range->start % HUGE_PAGE_MIN) &&
	     range->end - range->start >= HUGE_PAGE_MIN))
		return true;
	/* A process that is new to us has no code below it, though its own usually comes first. */
	if (maps__next(before, 0))
		return false;
	while (at--)
		if (mappings[at].prot & PROT_EXEC)
			return false;
	return true;
}

int moved_text__find(struct moved_text *self, uint32_t pid, const struct maps *before,
		     struct mapping *mappings, size_t count, size_t at, struct mapping *file)
{
	uintptr_t misses = (uintptr_t)table__get(&self->misses, pid);
	struct mapping *range = &mappings[at];
	struct wait_budget *budget =
		range->end - range->start >= HUGE_PAGE_MIN ? &self->huge : &self->small;
	struct job_table *jobs = &self->part.collector->jobs;
	struct text_comparison *comparison;
	const struct mapping *anchor;
	bool same;

	if (misses >= MISSES_MAX)
		return 0;
	anchor = find_anchor(before, mappings, count, at);
	if (!anchor && !is_likely(before, mappings, at))
		return 0;
	if (!budget->most) {
		self->huge = HUGE_BUDGET;
		self->small = SMALL_BUDGET;
	}
	if (wait_budget__left(budget) < WORTH_TRYING_NS)
		return 0;
	comparison = file_job__new(
		sizeof(*comparison), NULL, LANE_MEMORY,
		(struct mapping_ref){pid, anchor ? *anchor : (struct mapping){0}}, NULL, NULL);
	if (!comparison)
		return -ENOMEM;
	comparison->anchor.job.run = run;
	comparison->range = (struct mapping){.start = range->start, .end = range->end};
	job_table__start(jobs, &comparison->anchor);
	same = job_table__wait(jobs, &comparison->anchor, budget) && comparison->same;
	if (same) {
		range->offset = comparison->range.offset;
		*file = comparison->anchor.ref.mapping;
		file->prot |= PROT_EXEC;
		image__get(file->image);
	}
	job_table__drop(jobs, &comparison->anchor);
	return same ? 1 : table__put(&self->misses, pid, (void *)(misses + 1));
}

static void end_batch(struct collector_part *part)
{
	struct moved_text *self = (struct moved_text *)part;

	if (!self->misses.count || clock__now() - self->cleared < CLEAR_MISSES_NS)
		return;
	table__release(&self->misses);
	self->cleared = clock__now();
}

static void release(struct collector_part *part)
{
	table__release(&((struct moved_text *)part)->misses);
}

const struct collector_part_ops moved_text__ops = {end_batch, .release = release};
