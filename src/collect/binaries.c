#include "collect/binaries.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/strings.h"
#include "cache/cache.h"
#include "collect/copies.h"
#include "binary/file_version.h"
#include "collect/identities.h"
#include "binary/jit_maps.h"
#include "collect/kernel_names.h"
#include "collect/moved_text.h"
#include "collect/vdso.h"
#include "elf/build_id.h"

#define IO_THREADS 24

struct binaries {
	struct pool *pool;
	struct binary_store *store;
	struct image_set recorded;
	struct image *anon;
	const struct image *settled; /* the last image that was hit and needs nothing more */
	uint32_t settled_pid;
	bool follow_perf_maps;

	struct identities identities;
	struct no_build_id no_build_id;
	struct moved_text moved_text;
	struct vdsos vdsos;
	struct copies copies;
	struct jit_maps jit_maps;
	struct kernel_names kernel_names;
};

static void free_job_context(void *context)
{
	struct job_context *jobs = context;

	owner__release(&jobs->owner);
	free(jobs->cache_dir);
	free(jobs);
}

static struct job_context *new_job_context(const struct binaries_config *config)
{
	struct job_context *jobs = calloc(1, sizeof(*jobs));

	if (!jobs)
		return NULL;
	file_locator__init(&jobs->locator);
	jobs->cache_limit = config->cache_limit ?: CACHE_DEFAULT_LIMIT;
	jobs->cache_dir = config->cache_dir ? strdup(config->cache_dir) : NULL;
	if (!owner__init(&jobs->owner, config->uid, config->gid) &&
	    (jobs->cache_dir || !config->cache_dir))
		return jobs;
	free_job_context(jobs);
	return NULL;
}

/* See jit_log__id(). It only has to differ from that of every other run that shares the cache. */
static uint64_t new_run_id(void)
{
	return hash__mix(clock__read(CLOCK_REALTIME), (uint64_t)getpid() << 32) | 1ULL << 63;
}

struct binaries *binaries__new(const struct binaries_config *config, struct error *err)
{
	const uint64_t run_id = config->keep_copies ? new_run_id() : 0;
	const struct image_info anon = {
		.name = IMAGE_NAME_ANON, .kind = IMAGE_ANON, .file.generation = run_id};
	const struct lookup_config lookup = {.cache_dir = config->cache_dir,
					     .debug_dir = config->debug_dir,
					     .memory_limit = config->memory_limit};
	struct binaries *binaries = calloc(1, sizeof(*binaries));
	struct job_context *jobs = binaries ? new_job_context(config) : NULL;
	struct pool *pool = jobs ? pool__new(1 + IO_THREADS, 0) : NULL;

	if (pool) {
		struct image_set *recorded = &binaries->recorded;
		struct binary_store *store = binary_store__new(&lookup, pool, jobs);

		pool__on_release(pool, free_job_context, jobs);
		pool__stop_waiting_when(pool, config->stop_waiting, config->stop_context);
		*binaries = (struct binaries){
			.pool = pool,
			.store = store,
			.follow_perf_maps = config->keep_copies || config->follow_perf_maps,
			.identities = {pool, jobs, recorded, &binaries->no_build_id,
				       config->notifier, .waits = FILE_WAITS,
				       .repeated = REPEATED_BUDGET},
			.no_build_id = {pool, store, config->notifier, .waits = FILE_WAITS},
			.moved_text = {.pool = pool, .jobs = jobs},
			.vdsos = {.pool = pool, .recorded = recorded, .store = store},
			.copies = {pool, jobs, config->keep_copies, config->notifier, .round = 1},
			.jit_maps = {pool, jobs, run_id, .waits = FILE_WAITS.remote},
			.kernel_names = {.pool = pool,
					 .jobs = config->keep_copies && jobs->owner.other ? jobs
											  : NULL},
		};
		binaries->anon = image__get(image_set__intern(recorded, &anon));
		if (store)
			binary_store__config(store)->jit_maps = &binaries->jit_maps;
		if (binaries->anon && store)
			return binaries;
	} else if (jobs) {
		free_job_context(jobs);
	}
	binaries__free(binaries);
	error__system(err, -ENOMEM, "cannot keep track of binaries");
	return NULL;
}

struct binary_store *binaries__store(struct binaries *binaries)
{
	return binaries->store;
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
		/* The set keeps it alive until the next tidying. */
		mapping->image = image_set__intern(&binaries->recorded, &file->image->info);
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

int binaries__observe(struct binaries *binaries, const struct event *event)
{
	return binaries->follow_perf_maps ? jit_maps__observe(&binaries->jit_maps, event) : 0;
}

int binaries__hit(struct binaries *binaries, uint32_t pid, const struct mapping *mapping)
{
	const struct image *image = mapping->image;
	struct binary *binary;
	bool has_id, embedded;
	int ret;

	if (image == binaries->settled && pid == binaries->settled_pid)
		return 0;
	if (mapping__may_hold_jit_code(mapping) && jit_maps__hit(&binaries->jit_maps, pid))
		return -ENOMEM;
	has_id = file_version__build_id(&image->info).size;
	embedded = !has_id && !image->info.code.layout;
	if ((!has_id && !image->info.code.version) || (embedded && !mapping->offset))
		return 0;
	binary = embedded ? binary_store__get_embedded(binaries->store, mapping)
			  : binary_store__get(binaries->store, mapping->image);
	if (!binary || no_build_id__hit(&binaries->no_build_id, binary))
		return -ENOMEM;
	ret = copies__hit(&binaries->copies, binary, (struct mapping_ref){pid, *mapping});
	if (ret > 0 && has_id && identities__note_listed(&binaries->identities, image))
		return -ENOMEM;
	if (ret >= 0 && !embedded) {
		binaries->settled = image;
		binaries->settled_pid = pid;
	}
	return has_id || ret < 0 ? ret : 0;
}

int binaries__hit_kernel(struct binaries *binaries, const struct mapping *mapping, uint64_t address,
			 bool return_address)
{
	return kernel_names__hit(&binaries->kernel_names, mapping, address, return_address);
}

int binaries__list_changed(struct binaries *binaries,
			   int (*list)(void *context, struct image *image), void *context)
{
	return no_build_id__list_changed(&binaries->no_build_id, list, context);
}

int binaries__list_digests(struct binaries *binaries, bool wait,
			   int (*list)(void *context, struct image *image), void *context)
{
	return copies__list_digests(&binaries->copies, wait, list, context);
}

void binaries__forget_hits(struct binaries *binaries)
{
	binaries->copies.round++;
	binaries->settled = NULL;
	identities__forget_listed(&binaries->identities);
	jit_maps__switch_file(&binaries->jit_maps);
	kernel_names__forget_hits(&binaries->kernel_names);
}

void binaries__tidy(struct binaries *binaries)
{
	binaries->settled = NULL;
	identities__tidy(&binaries->identities);
	moved_text__tidy(&binaries->moved_text);
	copies__tidy(&binaries->copies);
	jit_maps__tidy(&binaries->jit_maps);
	kernel_names__tidy(&binaries->kernel_names);
	binary_store__trim(binaries->store);
	image_set__sweep(&binaries->recorded);
}

void binaries__finish(struct binaries *binaries, uint64_t until, struct binaries_stats *stats)
{
	kernel_names__finish(&binaries->kernel_names, until);
	jit_maps__finish(&binaries->jit_maps, until);
	copies__finish(&binaries->copies, until);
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
	identities__release(&binaries->identities);
	no_build_id__release(&binaries->no_build_id);
	moved_text__release(&binaries->moved_text);
	copies__release(&binaries->copies);
	jit_maps__release(&binaries->jit_maps);
	kernel_names__release(&binaries->kernel_names);
	binary_store__free(binaries->store);
	pool__free(binaries->pool);
	image__put(binaries->anon);
	image_set__release(&binaries->recorded);
	free(binaries);
}
