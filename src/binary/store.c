#include "binary/store.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "binary/file_version.h"
#include "binary/load_job.h"

#define RECENT_SLOTS 4096
#define SWEEP_EVERY 128 /* new binaries */
#define DEFAULT_MEMORY_LIMIT ((size_t)256 << 20)
#define RETRY_NS NS_PER_SEC

struct binary_store {
	struct lookup_config config;
	struct buffer default_caches[LOOKUP_CACHES_MAX];
	struct digest_set digests;

	pthread_mutex_t lock;
	struct table binaries; /* by binary__hash() */
	uint64_t serials;
	_Atomic(struct binary *) recent[RECENT_SLOTS]; /* by an image's serial; needs no lock */

	uint64_t batch;
	uint64_t swept_batch, swept_serials; /* as they were at the last sweep */
	atomic_bool grown; /* a part may have been loaded in this batch */

	pthread_mutex_t live_lock; /* for the budgets, and the jobs of all parts */
	struct pool *pool;
	struct job_context *jobs;
	struct file_waits waits;
};

/* ~/.debug may have copies from before buildid.dir was set. False without memory. */
static bool add_default_caches(struct binary_store *store, uid_t uid, const char *home)
{
	struct lookup_places *places = &store->config.places;
	struct buffer *dir = &store->default_caches[places->cache_count];

	cache_layout__configured_dir(uid, home, dir);
	if (dir->size && !dir->failed)
		lookup_places__add_cache(places, buffer__string(dir++));
	buffer__printf(dir, "%s/" CACHE_HOME_NAME, home && *home ? home : ".");
	lookup_places__add_cache(places, buffer__string(dir));
	for (size_t i = 0; i < places->cache_count; i++)
		if (store->default_caches[i].failed)
			return false;
	return true;
}

struct binary_store *binary_store__new(const struct lookup_config *config, struct pool *pool,
				       struct job_context *jobs)
{
	struct binary_store *store = calloc(1, sizeof(*store));

	if (!store)
		return NULL;
	store->config = *config;
	store->config.debug_dir = config->debug_dir ?: DEFAULT_DEBUG_DIR;
	store->config.system_root = config->system_root ?: "";
	store->config.memory_limit = config->memory_limit ?: DEFAULT_MEMORY_LIMIT;
	store->config.live = pool;
	store->batch = 1;
	if (config->places.cache_count) /* it is that of another store, which outlives this one */
		return store;
	store->config.digests = pool ? NULL : &store->digests;
	store->pool = pool;
	store->jobs = jobs;
	store->waits = FILE_WAITS;
	if (config->cache_dir)
		lookup_places__add_cache(&store->config.places, config->cache_dir);
	/* A live run reads no file in this thread: its jobs find the cache. */
	if (config->cache_dir || pool ||
	    (add_default_caches(store, geteuid(), getenv("HOME")) &&
	     (!config->caller_home ||
	      add_default_caches(store, config->caller_uid, config->caller_home))))
		return store;
	binary_store__free(store);
	return NULL;
}

static void unload(struct binary_store *store, struct binary *binary)
{
	for (size_t i = 0; i < PART_KINDS; i++)
		pool__drop(store->pool, binary->parts[i].job);
	binary__unload(binary);
}

void binary_store__unload(struct binary_store *store)
{
	struct binary *binary;

	table__for_each(&store->binaries, binary)
		unload(store, binary);
}

void binary_store__free(struct binary_store *store)
{
	struct binary *binary;

	if (!store)
		return;
	binary_store__unload(store);
	table__for_each(&store->binaries, binary)
		binary__free(binary);
	table__release(&store->binaries);
	digest_set__release(&store->digests);
	for (size_t i = 0; i < LOOKUP_CACHES_MAX; i++)
		buffer__release(&store->default_caches[i]);
	free(store);
}

struct lookup_config *binary_store__config(struct binary_store *store)
{
	return &store->config;
}

bool image__is_binary(const struct image *image)
{
	const struct image_info *info = &image->info;

	if (info->code.version || build_id__is_unreached(&info->build_id))
		return info->code.version;
	return info->kind == IMAGE_FILE ||
	       (info->kind == IMAGE_MEMORY_FILE && info->build_id.size) ||
	       (info->kind == IMAGE_SPECIAL && !strcmp(info->name, IMAGE_NAME_VDSO));
}

static bool is_shown_by(const void *binary, const void *image)
{
	return binary__is_shown_by(binary, image);
}

/* Whether a file was found whose use depends on nothing else that its recording says. */
static bool is_proven(const struct binary *binary)
{
	const struct binary_layout *layout = &binary->layout;

	return binary->code.digest && layout->segments.count && !layout->unusable &&
	       !layout->presumed && !layout->changed_at && !layout->debug_only;
}

void binary_store__take_parts(struct binary_store *store, struct binary_store *from)
{
	struct binary *binary, *read;

	table__for_each(&store->binaries, binary) {
		read = table__match(&from->binaries, binary__hash(binary->image), is_shown_by,
				    binary->image);
		if (!read || !is_proven(read) ||
		    memcmp(&read->code, &binary->code, sizeof(read->code)) != 0)
			continue;
		binary__unload(binary);
		binary->reading_layout = read->reading_layout;
		binary->layout = read->layout;
		memcpy(binary->parts, read->parts, sizeof(binary->parts));
		memset(read->parts, 0, sizeof(read->parts));
		read->layout = (struct binary_layout){0};
	}
}

static struct binary *find_or_add(struct binary_store *store, struct image *image)
{
	uint64_t hash = binary__hash(image);
	struct binary *binary = table__match(&store->binaries, hash, is_shown_by, image);

	if (binary)
		return binary;
	binary = binary__new(image);
	if (!binary || table__add(&store->binaries, hash, binary)) {
		binary__free(binary);
		return NULL;
	}
	binary->serial = ++store->serials;
	return binary;
}

struct binary *binary_store__get(struct binary_store *store, struct image *image)
{
	_Atomic(struct binary *) *slot = &store->recent[image->serial % RECENT_SLOTS];
	struct binary *binary = atomic_load(slot);

	if (!binary || !binary__is_shown_by(binary, image)) {
		pthread_mutex_lock(&store->lock);
		binary = find_or_add(store, image);
		pthread_mutex_unlock(&store->lock);
		atomic_store(slot, binary);
	}
	/* Reading first leaves the cache line shared among the threads. */
	if (binary && atomic_load(&binary->used) != store->batch)
		atomic_store(&binary->used, store->batch);
	return binary;
}

struct binary *binary_store__get_embedded(struct binary_store *store, const struct mapping *mapping)
{
	struct image_info info = mapping->image->info;
	struct binary *binary;
	struct image *image;

	info.code.embedded_at = mapping->offset;
	image = image__new(&info);
	binary = image ? binary_store__get(store, image) : NULL;
	image__put(image);
	return binary;
}

int binary_store__set_digest(struct binary_store *store, struct image *image)
{
	struct binary *binary = binary_store__get(store, image);

	if (!binary)
		return -ENOMEM;
	/* A stream gives it after the first samples, for which other files may have been tried. */
	if (!binary->code.digest && (binary->layout.presumed || binary->layout.unusable))
		unload(store, binary);
	binary->code = image->info.code;
	return 0;
}

/* With ->live_lock held. Leaves the part loaded, or says in *@unknown why it is not. */
static int load_live(struct binary_store *store, struct binary *binary,
		     const struct part_loader *loader, struct mapping_ref ref,
		     enum unknown_reason *unknown)
{
	struct binary_part *part = &binary->parts[loader->kind];
	int ret;

	if (once__is_done(&part->loading))
		return 0;
	if (!part->job) {
		*unknown = UNKNOWN_MISSING;
		if (clock__now() < binary->retry_at)
			return 0;
		part->job = load_job__new(store->jobs, binary, loader, &store->config, ref);
		if (!part->job)
			return -ENOMEM;
		pool__submit(store->pool, part->job);
		file_job__wait(store->pool, part->job, &store->waits);
	}
	*unknown = UNKNOWN_UNREADABLE;
	if (!job__done(part->job))
		return 0;
	ret = load_job__collect(part->job, binary, unknown);
	pool__drop(store->pool, part->job);
	part->job = NULL;
	if (*unknown)
		binary->retry_at = clock__now() + RETRY_NS;
	return ret;
}

static int locate_in(struct binary_store *store, struct binary *binary,
		     const struct part_loader *loader, uint32_t pid, uint64_t time,
		     const struct mapping *mapping, uint64_t address, struct binary_address *found)
{
	struct binary_part *part = binary ? &binary->parts[loader->kind] : NULL;
	int ret = binary ? 0 : -ENOMEM;

	*found = (struct binary_address){.binary = binary, .address = address, .transient = true};
	if (!ret && !once__is_done(&part->loading)) {
		if (!loader->load) {
			found->unknown = UNKNOWN_UNREADABLE;
			return 0;
		}
		if (store->pool) {
			pthread_mutex_lock(&store->live_lock);
			ret = load_live(store, binary, loader, (struct mapping_ref){pid, *mapping},
					&found->unknown);
			pthread_mutex_unlock(&store->live_lock);
		} else {
			ret = binary__load(binary, loader, &store->config, NULL);
		}
		atomic_store(&store->grown, true);
	}
	if (ret || found->unknown || (ret = part->loading.result))
		return ret;
	found->transient = binary__is_transient(binary, &store->config);
	found->unknown = binary__translate(binary, &store->config, time, mapping, &found->address);
	if (!found->unknown && !part->data)
		found->unknown =
			UNKNOWN_OTHER_BUILD; /* it changed between the reading of two parts */
	found->part = found->unknown ? NULL : part->data;
	return 0;
}

int binary_store__locate(struct binary_store *store, const struct part_loader *loader, uint32_t pid,
			 uint64_t time, const struct mapping *mapping, uint64_t address,
			 struct binary_address *found)
{
	const struct image_info *info = &mapping->image->info;
	struct binary_address inside;
	int ret = locate_in(store, binary_store__get(store, mapping->image), loader, pid, time,
			    mapping, address, found);

	/* Only a file that is not ELF, or no longer there to tell, is searched for one that is. */
	if (ret || !found->unknown || found->unknown == UNKNOWN_NO_SYMBOL || !mapping->offset ||
	    info->code.layout || file_version__build_id(info).size)
		return ret;
	ret = locate_in(store, binary_store__get_embedded(store, mapping), loader, pid, time,
			mapping, address, &inside);
	if (!ret && !inside.unknown)
		*found = inside;
	return ret;
}

static int compare_use(const void *a, const void *b)
{
	return COMPARE((*(struct binary *const *)a)->used, (*(struct binary *const *)b)->used);
}

/* What this batch used stays, or a working set above the limit would be read again and again. */
static void evict(struct binary_store *store)
{
	ARRAY(struct binary *) idle = {0};
	struct binary *binary;
	size_t bytes = 0;

	table__for_each(&store->binaries, binary) {
		bytes += binary__bytes(binary);
		/* Without memory for the list, the order is given up. */
		if (binary->used != store->batch && binary__bytes(binary) &&
		    array__push(&idle, binary))
			unload(store, binary);
	}
	if (bytes > store->config.memory_limit && idle.count)
		qsort(idle.items, idle.count, sizeof(struct binary *), compare_use);
	for (size_t i = 0; i < idle.count && bytes > store->config.memory_limit; i++) {
		bytes -= binary__bytes(idle.items[i]);
		unload(store, idle.items[i]);
	}
	free(idle.items);
}

/* Where binaries come and go, this keeps memory flat long before the limit is reached. */
static bool drop_if_idle(void *value, void *context)
{
	struct binary_store *store = context;
	struct binary *binary = value;

	if (binary->used > store->swept_batch)
		return false;
	unload(store, binary);
	/* The two references are the binary's and that of the set which the image came from. */
	if (binary->pins || atomic_load(&binary->image->refs) > 2)
		return false;
	binary__free(binary);
	return true;
}

void binary_store__trim(struct binary_store *store)
{
	if (atomic_exchange(&store->grown, false))
		evict(store);
	if (store->serials >= store->swept_serials + SWEEP_EVERY) {
		memset(store->recent, 0, sizeof(store->recent));
		table__sweep(&store->binaries, drop_if_idle, store);
		/* Each thread that loaded a part would keep the most memory that it ever had. */
		if (store->pool)
			malloc_trim(0);
		store->swept_serials = store->serials;
		store->swept_batch = store->batch;
	}
	store->batch++;
}
