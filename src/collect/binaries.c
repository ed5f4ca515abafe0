#include "collect/binaries.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/macros.h"
#include "base/strings.h"
#include "binary/file_version.h"

static const struct {
	size_t offset;
	const struct collector_part_ops *ops;
} parts[] = {
	{offsetof(struct binaries, identities), &identities__ops},
	{offsetof(struct binaries, moved_text), &moved_text__ops},
	{offsetof(struct binaries, vdsos), &vdsos__ops},
	{offsetof(struct binaries, copies), &copies__ops},
	{offsetof(struct binaries, names), &sampled_names__ops},
	{offsetof(struct binaries, jit_maps), &jit_maps__ops},
};

static struct collector_part *part_at(struct binaries *binaries, size_t i)
{
	return (struct collector_part *)((char *)binaries + parts[i].offset);
}

#define FOR_ALL_PARTS(binaries, op, ...)               \
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) \
		if (parts[i].ops->op)                  \
	parts[i].ops->op(part_at(binaries, i), ##__VA_ARGS__)

/* See jit_log__id(). It only has to differ from that of every other run that shares the cache. */
static uint64_t new_run_id(void)
{
	return hash__mix(clock__read(CLOCK_REALTIME), (uint64_t)getpid() << 32) | 1ULL << 63;
}

static int start(struct binaries *binaries, const struct binaries_config *config)
{
	const uint64_t run_id = config->keep_copies ? new_run_id() : 0;
	const struct image_info anon = {
		.name = IMAGE_NAME_ANON, .kind = IMAGE_ANON, .file.generation = run_id};
	const struct lookup_config lookup = {.cache_dir = config->cache_dir,
					     .debug_dir = config->debug_dir,
					     .memory_limit = config->memory_limit};
	struct collector_state *collector = &binaries->collector;
	struct job_table *jobs = &collector->jobs;

	*collector = (struct collector_state){.notifier = config->notifier,
					      .keeps_copies = config->keep_copies,
					      .streamed = config->streamed};
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		part_at(binaries, i)->collector = collector;
	if (job_table__init(jobs, job_context__new(config->uid, config->gid, config->cache_dir,
						   config->cache_limit)))
		return -ENOMEM;
	pool__stop_waiting_when(jobs->pool, config->stop_waiting, config->stop_context);
	collector->store = binary_store__new(&lookup, jobs->pool, jobs->context);
	binaries->anon = image__get(image_set__intern(&collector->recorded, &anon));
	if (!collector->store || !binaries->anon)
		return -ENOMEM;
	jit_maps__init(&binaries->jit_maps, config->model, run_id,
		       config->keep_copies || config->follow_perf_maps);
	return 0;
}

struct binaries *binaries__new(const struct binaries_config *config, struct error *err)
{
	struct binaries *binaries = calloc(1, sizeof(*binaries));

	if (binaries && !start(binaries, config))
		return binaries;
	binaries__free(binaries);
	error__system(err, -ENOMEM, "cannot keep track of binaries");
	return NULL;
}

/*
 * perf looks in a compiler's map only for anonymous memory. Of the memory that has a name, only a
 * memfd that is mapped as a loader would map it can be a program instead.
 */
static bool is_generated_code(const struct mapping *mapping)
{
	const struct image_info *info = &mapping->image->info;

	if (!(mapping->prot & PROT_EXEC))
		return false;
	if (info->kind == IMAGE_MEMORY_FILE)
		return mapping->flags & MAP_SHARED || !starts_with(info->name, "/memfd:");
	return info->kind == IMAGE_FILE && info->name[1] == 'd' && !strcmp(info->name, "/dev/zero");
}

int binaries__prefetch(struct binaries *binaries, uint32_t pid, const struct mapping *mapping)
{
	if (!(mapping->prot & PROT_EXEC) || !mapping->image ||
	    !image__has_offsets(mapping->image) || is_generated_code(mapping))
		return 0;
	return identities__prefetch(&binaries->identities, pid, mapping);
}

static bool has_high_maps(const struct maps *maps)
{
	const struct mapping *mapping;

	maps__for_each(maps, mapping)
		if (mapping->end > ADDRESSES_32 && image__has_offsets(mapping->image))
			return true;
	return false;
}

static int identify(struct binaries *binaries, uint32_t pid, const struct maps *before,
		    struct mapping *mapping)
{
	const struct image_info *info = &mapping->image->info;
	int ret = 0;

	if (is_generated_code(mapping))
		mapping->image = binaries->anon;
	else if (image__has_offsets(mapping->image))
		ret = identities__resolve(&binaries->identities, pid, mapping);
	else if (info->kind == IMAGE_SPECIAL && !strcmp(info->name, IMAGE_NAME_VDSO))
		ret = vdsos__resolve(&binaries->vdsos, pid, mapping, has_high_maps(before));
	if (mapping->image->info.kind == IMAGE_ANON) {
		mapping->image = binaries->anon;
		mapping->offset = 0;
	}
	return ret;
}

static int identify_moved(struct binaries *binaries, uint32_t pid, struct mapping *mapping,
			  struct mapping *file)
{
	struct image *source = file->image;
	int ret = source->info.build_id.size
			  ? 0
			  : identities__resolve(&binaries->identities, pid, file);

	if (!ret) {
		/* The set keeps it alive until the batch ends. */
		mapping->image =
			image_set__intern(&binaries->collector.recorded, &file->image->info);
		mapping->flags = MAP_PRIVATE;
		ret = mapping->image ? 0 : -ENOMEM;
	}
	image__put(source);
	return ret;
}

int binaries__identify(struct binaries *binaries, uint32_t pid, const struct maps *before,
		       struct mapping *mappings, size_t count)
{
	int ret = 0;

	/* A file's data can come before its code, and is to have the same image. */
	for (size_t i = 0; count > 1 && i < count && !ret; i++)
		ret = binaries__prefetch(binaries, pid, &mappings[i]);
	for (size_t i = 0; i < count && !ret; i++) {
		struct mapping file;

		if (moved_text__could_be(&mappings[i]))
			ret = moved_text__find(&binaries->moved_text, pid, before, mappings, count,
					       i, &file);
		if (ret > 0)
			ret = identify_moved(binaries, pid, &mappings[i], &file);
		else if (!ret)
			ret = identify(binaries, pid, before, &mappings[i]);
	}
	return ret;
}

int binaries__hit(struct binaries *binaries, uint32_t pid, const struct mapping *mapping)
{
	const struct image *image = mapping->image;
	struct binary *binary;
	bool has_id, embedded;
	int ret;

	if (image == binaries->last_hit && pid == binaries->last_pid)
		return 0;
	has_id = file_version__build_id(&image->info).size;
	embedded = !has_id && !image->info.code.layout;
	if ((!has_id && !image->info.code.version) || (embedded && !mapping->offset))
		return 0;
	binary = embedded ? binary_store__get_embedded(binaries->collector.store, mapping)
			  : binary_store__get(binaries->collector.store, mapping->image);
	if (!binary)
		return -ENOMEM;
	has_id |= image->info.code.has_alias && !embedded;
	ret = copies__hit(&binaries->copies, binary, (struct mapping_ref){pid, *mapping});
	if (ret > 0 && has_id && identities__note_listed(&binaries->identities, image))
		return -ENOMEM;
	if (ret >= 0 && !embedded) {
		binaries->last_hit = image;
		binaries->last_pid = pid;
	}
	return has_id || ret < 0 ? ret : 0;
}

void binaries__next_file(struct binaries *binaries)
{
	binaries->last_hit = NULL;
	FOR_ALL_PARTS(binaries, next_file);
}

static void end_batch_of_parts(void *context)
{
	struct binaries *binaries = context;

	binaries->last_hit = NULL;
	job_table__reap(&binaries->collector.jobs);
	FOR_ALL_PARTS(binaries, end_batch);
}

void binaries__end_batch(struct binaries *binaries)
{
	end_batch_of_parts(binaries);
	binary_store__trim(binaries->collector.store);
	image_set__sweep(&binaries->collector.recorded);
}

void binaries__finish(struct binaries *binaries, uint64_t until, struct binaries_stats *stats)
{
	struct collector_state *collector = &binaries->collector;

	collector->ending = true;
	if (collector->keeps_copies)
		end_batch_of_parts(binaries);
	FOR_ALL_PARTS(binaries, finish, until);
	if (collector->keeps_copies)
		job_table__drain(&collector->jobs, until, end_batch_of_parts, binaries);
	if (binaries->copies.given_up)
		notifier__warn(
			collector->notifier, "gave up copying %" PRIu64 " of the binaries: %s",
			binaries->copies.given_up,
			clock__now() >= until
				? "the run has to end, and a file system is slow or not answering"
				: "a file system is not answering");
	*stats = (struct binaries_stats){
		.identified = binaries->identities.identified,
		.unreachable = binaries->identities.unreachable,
		.copied = binaries->copies.copied,
		.copied_bytes = binaries->copies.copied_bytes,
		.not_copied = binaries->copies.not_copied,
	};
}

void binaries__free(struct binaries *binaries)
{
	if (!binaries)
		return;
	FOR_ALL_PARTS(binaries, release);
	binary_store__free(binaries->collector.store);
	job_table__release(&binaries->collector.jobs);
	image__put(binaries->anon);
	image_set__release(&binaries->collector.recorded);
	free(binaries);
}
