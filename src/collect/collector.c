#include "collect/collector.h"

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
	{offsetof(struct collector, identities), &identities__ops},
	{offsetof(struct collector, moved_text), &moved_text__ops},
	{offsetof(struct collector, vdsos), &vdsos__ops},
	{offsetof(struct collector, copies), &copies__ops},
	{offsetof(struct collector, names), &sampled_names__ops},
	{offsetof(struct collector, jit_maps), &jit_maps__ops},
};

static struct collector_part *part_at(struct collector *collector, size_t i)
{
	return (struct collector_part *)((char *)collector + parts[i].offset);
}

#define FOR_ALL_PARTS(collector, op, ...)              \
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) \
		if (parts[i].ops->op)                  \
	parts[i].ops->op(part_at(collector, i), ##__VA_ARGS__)

/* See jit_log__id(). It only has to differ from that of every other run that shares the cache. */
static uint64_t new_run_id(void)
{
	return hash__mix(clock__read(CLOCK_REALTIME), (uint64_t)getpid() << 32) | 1ULL << 63;
}

static int start(struct collector *collector, const struct collector_config *config)
{
	const uint64_t run_id = config->keep_copies ? new_run_id() : 0;
	const struct image_info anon = {
		.name = IMAGE_NAME_ANON, .kind = IMAGE_ANON, .file.generation = run_id};
	const struct lookup_config lookup = {.cache_dir = config->cache_dir,
					     .debug_dir = config->debug_dir,
					     .memory_limit = config->memory_limit};
	struct collector_state *state = &collector->state;
	struct job_table *jobs = &state->jobs;

	*state = (struct collector_state){.notifier = config->notifier,
					  .keeps_copies = config->keep_copies,
					  .streamed = config->streamed};
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		part_at(collector, i)->collector = state;
	if (job_table__init(jobs, job_context__new(config->uid, config->gid, config->cache_dir,
						   config->cache_limit)))
		return -ENOMEM;
	pool__stop_waiting_when(jobs->pool, config->stop_waiting, config->stop_context);
	state->store = binary_store__new(&lookup, jobs->pool, jobs->context);
	collector->anon = image__get(image_set__intern(&state->recorded, &anon));
	if (!state->store || !collector->anon)
		return -ENOMEM;
	jit_maps__init(&collector->jit_maps, config->model, run_id,
		       config->keep_copies || config->follow_perf_maps);
	return 0;
}

struct collector *collector__new(const struct collector_config *config, struct error *err)
{
	struct collector *collector = calloc(1, sizeof(*collector));

	if (collector && !start(collector, config))
		return collector;
	collector__free(collector);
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

int collector__prefetch(struct collector *collector, uint32_t pid, const struct mapping *mapping)
{
	if (!(mapping->prot & PROT_EXEC) || !mapping->image ||
	    !image__has_offsets(mapping->image) || is_generated_code(mapping))
		return 0;
	return identities__prefetch(&collector->identities, pid, mapping);
}

static bool has_high_maps(const struct maps *maps)
{
	const struct mapping *mapping;

	maps__for_each(maps, mapping)
		if (mapping->end > ADDRESSES_32 && image__has_offsets(mapping->image))
			return true;
	return false;
}

static int identify(struct collector *collector, uint32_t pid, const struct maps *before,
		    struct mapping *mapping)
{
	const struct image_info *info = &mapping->image->info;
	int ret = 0;

	if (is_generated_code(mapping))
		mapping->image = collector->anon;
	else if (image__has_offsets(mapping->image))
		ret = identities__resolve(&collector->identities, pid, mapping);
	else if (info->kind == IMAGE_SPECIAL && !strcmp(info->name, IMAGE_NAME_VDSO))
		ret = vdsos__resolve(&collector->vdsos, pid, mapping, has_high_maps(before));
	if (mapping->image->info.kind == IMAGE_ANON) {
		mapping->image = collector->anon;
		mapping->offset = 0;
	}
	return ret;
}

static int identify_moved(struct collector *collector, uint32_t pid, struct mapping *mapping,
			  struct mapping *file)
{
	struct image *source = file->image;
	int ret = source->info.build_id.size
			  ? 0
			  : identities__resolve(&collector->identities, pid, file);

	if (!ret) {
		/* The set keeps it alive until the batch ends. */
		mapping->image = image_set__intern(&collector->state.recorded, &file->image->info);
		mapping->flags = MAP_PRIVATE;
		ret = mapping->image ? 0 : -ENOMEM;
	}
	image__put(source);
	return ret;
}

int collector__identify(struct collector *collector, uint32_t pid, const struct maps *before,
			struct mapping *mappings, size_t count)
{
	int ret = 0;

	/* A file's data can come before its code, and is to have the same image. */
	for (size_t i = 0; count > 1 && i < count && !ret; i++)
		ret = collector__prefetch(collector, pid, &mappings[i]);
	for (size_t i = 0; i < count && !ret; i++) {
		struct mapping file;

		if (moved_text__could_be(&mappings[i]))
			ret = moved_text__find(&collector->moved_text, pid, before, mappings, count,
					       i, &file);
		if (ret > 0)
			ret = identify_moved(collector, pid, &mappings[i], &file);
		else if (!ret)
			ret = identify(collector, pid, before, &mappings[i]);
	}
	return ret;
}

int collector__hit(struct collector *collector, uint32_t pid, const struct mapping *mapping)
{
	const struct image *image = mapping->image;
	struct binary *binary;
	bool has_id, embedded;
	int ret;

	if (image == collector->last_hit && pid == collector->last_pid)
		return 0;
	has_id = file_version__build_id(&image->info).size;
	embedded = !has_id && !image->info.code.layout;
	if ((!has_id && !image->info.code.version) || (embedded && !mapping->offset))
		return 0;
	binary = embedded ? binary_store__get_embedded(collector->state.store, mapping)
			  : binary_store__get(collector->state.store, mapping->image);
	if (!binary)
		return -ENOMEM;
	has_id |= image->info.code.has_alias && !embedded;
	ret = copies__hit(&collector->copies, binary, (struct mapping_ref){pid, *mapping});
	if (ret > 0 && has_id && identities__note_listed(&collector->identities, image))
		return -ENOMEM;
	if (ret >= 0 && !embedded) {
		collector->last_hit = image;
		collector->last_pid = pid;
	}
	return has_id || ret < 0 ? ret : 0;
}

void collector__next_file(struct collector *collector)
{
	collector->last_hit = NULL;
	FOR_ALL_PARTS(collector, next_file);
}

static void end_batch_of_parts(void *context)
{
	struct collector *collector = context;

	collector->last_hit = NULL;
	job_table__reap(&collector->state.jobs);
	FOR_ALL_PARTS(collector, end_batch);
}

void collector__end_batch(struct collector *collector)
{
	end_batch_of_parts(collector);
	binary_store__trim(collector->state.store);
	image_set__sweep(&collector->state.recorded);
}

void collector__finish(struct collector *collector, uint64_t until, struct collector_stats *stats)
{
	struct collector_state *state = &collector->state;

	state->ending = true;
	if (state->keeps_copies)
		end_batch_of_parts(collector);
	FOR_ALL_PARTS(collector, finish, until);
	if (state->keeps_copies)
		job_table__drain(&state->jobs, until, end_batch_of_parts, collector);
	if (collector->copies.given_up)
		notifier__warn(
			state->notifier, "gave up copying %" PRIu64 " of the binaries: %s",
			collector->copies.given_up,
			clock__now() >= until
				? "the run has to end, and a file system is slow or not answering"
				: "a file system is not answering");
	*stats = (struct collector_stats){
		.identified = collector->identities.identified,
		.unreachable = collector->identities.unreachable,
		.copied = collector->copies.copied,
		.copied_bytes = collector->copies.copied_bytes,
		.not_copied = collector->copies.not_copied,
	};
}

void collector__free(struct collector *collector)
{
	if (!collector)
		return;
	FOR_ALL_PARTS(collector, release);
	binary_store__free(collector->state.store);
	job_table__release(&collector->state.jobs);
	image__put(collector->anon);
	image_set__release(&collector->state.recorded);
	free(collector);
}
