#include "collect/sampled_names.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/macros.h"
#include "collect/kept_names.h"
#include "collect/kernel_names.h"
#include "symbols/binary_symbols.h"
#include "symbols/symtab.h"

#define PAUSE_MAX_NS (8 * NS_PER_SEC)
#define SEEN_MAX (1 << 20)

struct naming_job {
	struct file_job file;
	name_hits_list hits;
};

static void release_hits(struct name_hits *hits)
{
	image__put(hits->ref.mapping.image);
	free(hits->offsets.items);
	buffer__release(&hits->lines);
}

static void release_list(name_hits_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		release_hits(&list->items[i]);
	free(list->items);
}

static struct name_hits *pending_in(struct sampled_names *names, const struct mapping *mapping)
{
	name_hits_list *list = &names->pending;

	for (size_t i = list->count; i--;) {
		const struct mapping *other = &list->items[i].ref.mapping;

		if (other->image == mapping->image && other->offset == mapping->offset)
			return &list->items[i];
	}
	if (array__push(list, ((struct name_hits){0})))
		return NULL;
	image__get(mapping->image);
	return &list->items[list->count - 1];
}

/* Until its copy has been tried, a file may turn out to be closed to the owner. */
static bool may_be_private(const struct binary *binary)
{
	return binary && (binary->copy || binary->copy_private);
}

int sampled_names__hit(struct sampled_names *names, uint32_t pid, const struct mapping *mapping,
		       uint64_t address)
{
	struct image *image = mapping->image;
	uint64_t offset = address - mapping->start;
	uint64_t key = hash__mix(image->hash, mapping->offset + offset);
	struct name_hits *hits;

	if (pid == KERNEL_PID
		    ? !image->info.build_id.size
		    : !image->info.code.layout || !may_be_private(binary_store__get(
							  names->part.collector->store, image)))
		return 0;
	if (table__get(&names->seen, key))
		return 0;
	hits = pending_in(names, mapping);
	if (!hits)
		return -ENOMEM;
	/* The latest process is the likeliest still to lead to the file. */
	hits->ref = (struct mapping_ref){pid, *mapping};
	return array__push(&hits->offsets, offset) ?: table__put(&names->seen, key, names);
}

/* Turns offsets into lines, but for those whose symbols are still being read. */
static void name_in_file(struct collector_state *collector, struct name_hits *hits)
{
	const struct mapping *mapping = &hits->ref.mapping;
	struct binary *binary = binary_store__get(collector->store, mapping->image);

	if (!may_be_private(binary))
		hits->offsets.count = 0;
	while (hits->offsets.count && binary->copy_private) {
		uint64_t offset = hits->offsets.items[hits->offsets.count - 1];
		struct location location = {0};

		if (binary_symbols__resolve(collector->store, hits->ref.pid, clock__now(), mapping,
					    mapping->start + offset, &location) ||
		    (!location.symbol && binary->parts[PART_SYMBOLS].job))
			return;
		hits->offsets.count--;
		if (location.symbol)
			kept_names__format(&hits->lines, mapping->offset + offset - location.offset,
					   MAX(location.symbol->end - location.symbol->start,
					       location.offset + 1),
					   symbol__raw_name(location.symbol));
	}
}

/* A failure only leaves frames unknown. The copies of binaries warn of a cache that is unusable. */
static bool write_names(struct job *job)
{
	struct naming_job *self = CONTAINER_OF(job, struct naming_job, file.job);

	kernel_names__look_up(self->file.jobs, &self->hits);
	for (size_t i = 0; i < self->hits.count; i++)
		kept_names__add(self->file.jobs, self->hits.items[i].ref.mapping.image,
				&self->hits.items[i].lines);
	return false;
}

static void release_job(void *job)
{
	release_list(&((struct naming_job *)job)->hits);
}

static void end_writing(void *names, void *job, bool done)
{
	((struct sampled_names *)names)->writing = false;
}

static bool is_ready(const struct name_hits *hits)
{
	return hits->ref.pid == KERNEL_PID || !hits->offsets.count;
}

static void start_writing(struct sampled_names *names, const struct name_hits *first)
{
	struct naming_job *job =
		file_job__new(sizeof(*job), NULL, LANE_NAMES, first->ref, NULL, release_job);
	name_hits_list *list = &names->pending;

	if (!job)
		return;
	job->file.job.run = write_names;
	for (size_t i = list->count; i--;)
		if (is_ready(&list->items[i]) && !array__push(&job->hits, list->items[i]))
			list->items[i] = list->items[--list->count];
	/* A pass over kallsyms takes the kernel tens of milliseconds, so they get rarer. */
	names->next_write = clock__now() + MAX(names->pause, NS_PER_SEC);
	names->pause = MIN(names->pause + NS_PER_SEC / 2, PAUSE_MAX_NS);
	names->writing = !job_table__start_background(&names->part.collector->jobs, &job->file,
						      end_writing, names);
}

static void forget_hits(struct collector_part *part)
{
	table__release(&((struct sampled_names *)part)->seen);
}

static void end_batch(struct collector_part *part)
{
	struct sampled_names *names = (struct sampled_names *)part;
	name_hits_list *list = &names->pending;

	/* At once, since a container takes its files with it. */
	for (size_t i = list->count; i--;) {
		struct name_hits *hits = &list->items[i];

		if (!is_ready(hits))
			name_in_file(part->collector, hits);
		if (hits->offsets.count || hits->lines.size)
			continue;
		release_hits(hits);
		*hits = list->items[--list->count];
	}
	if (names->seen.count > SEEN_MAX)
		forget_hits(part);
	if (!list->count || names->writing ||
	    (!part->collector->ending && clock__now() < names->next_write))
		return;
	for (size_t i = 0; i < list->count; i++)
		if (is_ready(&list->items[i])) {
			start_writing(names, &list->items[i]);
			return;
		}
}

static void release(struct collector_part *part)
{
	release_list(&((struct sampled_names *)part)->pending);
	forget_hits(part);
}

const struct collector_part_ops sampled_names__ops = {end_batch, forget_hits, .release = release};
