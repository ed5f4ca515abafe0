#include "binaries/moved_text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "binaries/elf_file.h"
#include "binaries/remote.h"
#include "binaries/verify.h"
#include "procfs/seed.h"

#define HUGE_PAGE_MIN (2ULL << 20)
#define BLOCK_SIZE (64U << 10)
#define BLOCKS_MAX 512 /* of longer text, this many are compared, evenly spread */
#define MISSES_MAX 4
#define FORGIVE_NS (10 * NS_PER_SEC)
#define PATIENCE ((struct patience){.most = 2 * NS_PER_SEC, .percent = 5})

struct comparison {
	struct job job;
	struct reach *reach;
	struct mapping range; /* without an image */
	struct sighting anchor; /* a mapping of the file in question, with a reference */
	bool same;
};

bool moved_text__could_be(const struct mapping *mapping)
{
	const struct image_info *info = &mapping->image->info;

	/* libhugetlbfs uses an unlinked file for its pages. */
	return mapping->prot & PROT_EXEC &&
	       (info->kind == IMAGE_ANON ||
		(mapping->flags & MAP_HUGETLB && (info->deleted || info->kind != IMAGE_FILE)));
}

/* A loader rounds to its page size, and either copies what lies around the text or leaves zeros. */
static bool same_block(const struct target *target, int fd, const struct elf_text *text,
		       uint64_t address, size_t size)
{
	char mapped[BLOCK_SIZE], stored[BLOCK_SIZE];
	ssize_t count = pread(fd, stored, size, (off_t)(text->offset + address - text->start));

	if (count < 0 || !target__read(target, address, mapped, size))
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

static bool same_text(const struct target *target, int fd, const struct elf_text *text,
		      const struct mapping *range)
{
	uint64_t blocks = (range->end - range->start + BLOCK_SIZE - 1) / BLOCK_SIZE;
	uint64_t stride = (blocks + BLOCKS_MAX - 1) / BLOCKS_MAX * BLOCK_SIZE;

	if (range->start + text->offset < text->start || range->end > text->end + HUGE_PAGE_MIN)
		return false;
	for (uint64_t at = range->start; at < range->end; at += stride)
		if (!same_block(target, fd, text, at, MIN(BLOCK_SIZE, range->end - at)))
			return false;
	return true;
}

static bool compare_with(const struct candidate *candidate, void *context)
{
	struct comparison *self = context;
	int fd = verify__open(&self->anchor, candidate, &(bool){false});
	struct elf_text texts[4];
	size_t count;

	if (fd < 0)
		return false;
	count = elf_file__find_text(fd, &self->anchor.mapping, &self->range, texts,
				    ARRAY_SIZE(texts));
	for (size_t i = 0; i < count && !self->same; i++) {
		self->same = same_text(candidate->target, fd, &texts[i], &self->range);
		self->range.offset = texts[i].offset + self->range.start - texts[i].start;
	}
	close(fd);
	return true;
}

static void search(void *context)
{
	struct comparison *self = context;

	reach__search(self->reach, &self->anchor, compare_with, self);
}

static void try_anchor(struct comparison *self, const struct mapping *anchor)
{
	if (self->same || !anchor)
		return;
	image__put(self->anchor.mapping.image);
	self->anchor.mapping = *anchor;
	image__get(anchor->image);
	remote__call(&anchor->image->info.file, search, self);
}

/* The rest of a file stays mapped around its text, but a recording of code does not show it. */
static bool run(struct job *job)
{
	struct comparison *self = CONTAINER_OF(job, struct comparison, job);
	const struct scan_request request = {&self->anchor.pid, 1, true, 1};
	const struct mapping *below = NULL, *above = NULL;
	struct scan scan = {0};

	if (procfs__scan(&request, &scan, NULL) || !scan.processes.count) {
		scan__release(&scan);
		return false;
	}
	for (size_t i = 0; i < scan.processes.items->maps.count && !above; i++) {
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
	return false;
}

static void free_comparison(struct job *job)
{
	struct comparison *self = CONTAINER_OF(job, struct comparison, job);

	image__put(self->anchor.mapping.image);
	free(self);
}

static bool is_file_text(const struct mapping *mapping)
{
	return mapping && mapping->prot & PROT_EXEC && image__has_offsets(mapping->image);
}

static bool is_likely(const struct maps *before, const struct mapping *mappings, size_t count,
		      size_t at)
{
	const struct mapping *range = &mappings[at], *lowest = maps__next(before, 0);
	const struct mapping *below = at ? range - 1 : NULL;
	const struct mapping *above = at + 1 < count ? range + 1 : NULL;

	if (range->flags & MAP_HUGETLB ||
	    (!(range->prot & PROT_WRITE) && !((range->start | range->end) % HUGE_PAGE_MIN)))
		return true;
	/* It takes the place of a file's text, or continues it. */
	if (is_file_text(maps__find(before, range->start)) ||
	    is_file_text(maps__find(before, range->start - 1)) ||
	    is_file_text(maps__find(before, range->end)) ||
	    (is_file_text(below) && below->end == range->start) ||
	    (is_file_text(above) && above->start == range->end))
		return true;
	/* No code lies below it, though the program's own usually comes first. */
	if (lowest && lowest->start < range->start && lowest->prot & PROT_EXEC)
		return false;
	while (at--)
		if (mappings[at].prot & PROT_EXEC)
			return false;
	return true;
}

/* /proc names files from our root, so the name that the process had for it is the better one. */
static void keep_name(const struct maps *before, const struct mapping *range, struct mapping *file)
{
	const struct mapping *old = maps__find(before, range->start);
	struct image_info info = file->image->info;
	struct image *renamed;

	if (!old || old->image->info.file.inode != info.file.inode ||
	    old->image->info.file.major != info.file.major ||
	    old->image->info.file.minor != info.file.minor)
		return;
	info.name = old->image->info.name;
	renamed = image__new(&info);
	if (!renamed)
		return;
	image__put(file->image);
	file->image = renamed;
}

int moved_text__find(struct moved_text *self, uint32_t pid, const struct maps *before,
		     struct mapping *mappings, size_t count, size_t at, struct mapping *file)
{
	uintptr_t misses = (uintptr_t)table__get(&self->misses, pid);
	struct mapping *range = &mappings[at];
	struct comparison *comparison;
	bool same;

	if (misses >= MISSES_MAX || !is_likely(before, mappings, count, at))
		return 0;
	comparison = malloc(sizeof(*comparison));
	if (!comparison)
		return -ENOMEM;
	*comparison = (struct comparison){
		.job = {.run = run, .free = free_comparison, .lane = lane__of(LANE_MEMORY, 0, 0)},
		.reach = self->reach,
		.range = {.start = range->start, .end = range->end},
		.anchor.pid = pid,
	};
	if (!self->patience.most)
		self->patience = PATIENCE;
	workers__submit(self->workers, &comparison->job);
	same = workers__wait_patiently(self->workers, &comparison->job, &self->patience) &&
	       comparison->same;
	if (same) {
		range->offset = comparison->range.offset;
		*file = comparison->anchor.mapping;
		file->prot |= PROT_EXEC;
		image__get(file->image);
		keep_name(before, range, file);
	}
	workers__drop(self->workers, &comparison->job);
	return same ? 1 : table__put(&self->misses, pid, (void *)(misses + 1));
}

void moved_text__tidy(struct moved_text *self)
{
	if (!self->misses.count || clock__now() - self->forgiven < FORGIVE_NS)
		return;
	table__release(&self->misses);
	self->forgiven = clock__now();
}

void moved_text__release(struct moved_text *self)
{
	table__release(&self->misses);
}
