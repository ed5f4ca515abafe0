#include "collect/identities.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/macros.h"
#include "base/strings.h"
#include "base/io.h"
#include "binary/file_version.h"
#include "collect/inspect.h"
#include "runtime/jit/jitdump.h"
#include "collect/missing_caps.h"
#include "elf/build_id.h"
#include "procfs/task.h"

#define SWEEP_AT_LEAST 1024
#define NON_ELF_MAX 4096
#define WORTH_TRYING_NS (20 * NS_PER_MS)
#define FIRSTS_MAX 65536
#define FORKS_MAX 16
#define TICK_SLACK_NS (20 * NS_PER_MS)
#define REPEATED_BUDGET ((struct wait_budget){.most = 300 * NS_PER_MS, .percent = 3})

struct identity {
	struct image *source;
	uint64_t view; /* part of the key; 0 unless the numbers are shared */
	struct image *recorded; /* NULL until it is first asked for */
	struct inspection *inspection; /* until its finding is taken */
	uint64_t only_in_view; /* as in struct inspection */
	int64_t copied_up_by; /* the ctime of a scan's file on an overlay; else 0 */
	uint32_t tried_pid;
	bool final, counted, used;
	bool repeated; /* this inode has been looked at in vain before */
};

struct identity_key {
	const struct image *source;
	uint64_t view;
};

static bool has_key(const void *value, const void *wanted)
{
	const struct identity *identity = value;
	const struct identity_key *key = wanted;

	return identity->view == key->view &&
	       (identity->source == key->source ||
		image_info__equal(&identity->source->info, &key->source->info));
}

static struct table *table_of(struct identities *all, const struct image *source)
{
	return source->info.file.ctime ? &all->known : &all->scanned;
}

static struct identity *find(struct identities *all, struct identity_key key)
{
	if (!all->last || all->last->source != key.source || all->last->view != key.view)
		all->last = table__match(table_of(all, key.source), key.source->hash + key.view,
					 has_key, &key);
	return all->last;
}

static uint64_t hash_inode(const struct image_info *info)
{
	return hash__mix(hash__mix(hash__string(0, info->name), info->file.inode),
			 (uint64_t)info->file.major << 32 | info->file.minor);
}

/*
 * A file that is written all the time has new stamps at each mapping, and one that is out of reach
 * is asked for by each process. Such inodes share a small allowance, and beyond it stay unknown.
 */
static int inspect(struct identities *all, struct identity *identity, uint32_t pid,
		   const struct mapping *mapping)
{
	struct collector_state *collector = all->part.collector;

	if (!all->repeated.most)
		all->repeated = REPEATED_BUDGET;
	identity->repeated = table__get(&all->non_elf, hash_inode(&mapping->image->info));
	if (job_table__hangs(&collector->jobs, &mapping->image->info.file) ||
	    (identity->repeated && wait_budget__left(&all->repeated) < WORTH_TRYING_NS))
		return 0;
	identity->inspection = inspection__new((struct mapping_ref){pid, *mapping},
					       collector->keeps_copies && !all->cache_is_slow);
	if (!identity->inspection)
		return -ENOMEM;
	identity->tried_pid = pid;
	job_table__start(&collector->jobs, &identity->inspection->file);
	return 0;
}

static struct identity *find_or_start(struct identities *all, uint32_t pid,
				      const struct mapping *mapping, uint64_t view)
{
	struct identity *identity = find(all, (struct identity_key){mapping->image, view});

	if (identity)
		return identity;
	identity = calloc(1, sizeof(*identity));
	if (!identity ||
	    table__add(table_of(all, mapping->image), mapping->image->hash + view, identity)) {
		free(identity);
		return NULL;
	}
	identity->source = image__get(mapping->image);
	identity->view = view;
	identity->used = true;
	return inspect(all, identity, pid, mapping) ? NULL : identity;
}

int identities__prefetch(struct identities *all, uint32_t pid, const struct mapping *mapping)
{
	return find_or_start(all, pid, mapping, 0) ? 0 : -ENOMEM;
}

/* Without the stamps, so that every source gives one image for one file. */
static struct image_info plain(const struct image *source)
{
	const struct image_info *info = &source->info;

	return (struct image_info){
		.name = info->name,
		.kind = info->kind,
		.file = {.major = info->file.major,
			 .minor = info->file.minor,
			 .inode = info->file.inode},
	};
}

/* The first value that was given for @key. One that cannot be remembered is the first again. */
static uint64_t first_value(struct table *table, uint64_t key, uint64_t value)
{
	uint64_t first = (uintptr_t)table__get(table, key);

	if (first || !value)
		return first;
	if (table->count >= FIRSTS_MAX)
		table__release(table);
	table__put(table, key, (void *)(uintptr_t)value);
	return value;
}

/* Whether the build ID stands for other code: the cache's, or else the first in this run. */
static bool shares_build_id(struct identities *all, const struct inspection *result,
			    uint64_t cached_start)
{
	uint64_t key = hash__bytes(0, result->build_id.bytes, result->build_id.size);
	uint64_t first = first_value(&all->builds, key, cached_start ?: result->code_start);

	return result->code_start && result->code_start != (cached_start ?: first);
}

/* A build ID tells an overwrite, unless it is the same. So a file seen again goes by its ctime. */
static struct image_code code_of(struct identities *all, const char *name,
				 const struct inspection *result)
{
	const uint64_t ctime = (uint64_t)clock__stamp(result->status.st_ctim);
	struct image_code code = {.layout = result->layout};
	uint64_t key;

	file_version__set(&code, &result->status, !result->build_id.size);
	key = hash__string(hash__mix(code.stamps, result->status.st_dev), name);
	if (result->build_id.size && first_value(&all->ctimes, key, ctime) != ctime)
		file_version__set(&code, &result->status, true);
	return code;
}

/*
 * perf finds an alias only in the cache. Without one, the path is the best that it can have, as in
 * its own recordings.
 */
static bool needs_alias(struct identities *all, const struct image_info *info,
			struct inspection *result)
{
	bool answered = result->asks_cache && job__done(&result->file.job);

	if (answered && !result->has_cache)
		return false;
	if (info->build_id.size)
		return shares_build_id(all, result, answered ? result->cached_start : 0);
	return info->code.version && all->part.collector->keeps_copies;
}

static struct image_info describe(struct identities *all, const struct mapping *mapping,
				  struct inspection *result)
{
	struct image_info info = plain(mapping->image);

	if (result->finding >= FOUND_ELF)
		info.code = code_of(all, info.name, result);
	/* A compiler may write to such a file all the time, and each version is another image. */
	if (result->finding == FOUND_OTHER &&
	    (mapping->flags & MAP_SHARED || jitdump__has_name(info.name)))
		info.code = (struct image_code){0};
	if (result->finding == FOUND_OTHER && info.kind == IMAGE_MEMORY_FILE)
		return (struct image_info){.name = IMAGE_NAME_ANON, .kind = IMAGE_ANON};
	if (result->finding == FOUND_ELF)
		info.build_id = result->build_id;
	/* perf never looks for the file of a hugetlb mapping that has no id. */
	if (!info.build_id.size && (mapping->flags & MAP_HUGETLB || jitdump__has_name(info.name)))
		return info;
	info.code.has_alias = needs_alias(all, &info, result);
	if (!info.build_id.size && !info.code.has_alias &&
	    (!result->here || table__get(&all->named, hash__string(0, info.name))))
		info.build_id = build_id__unreached();
	return info;
}

static int record_as(struct identities *all, struct identity *identity,
		     const struct mapping *mapping, struct inspection *result)
{
	struct image_info info = describe(all, mapping, result);
	struct image *image = image_set__intern(&all->part.collector->recorded, &info);

	if (!image)
		return -ENOMEM;
	image__get(image);
	image__put(identity->recorded);
	identity->recorded = image;
	identity->final = result->finding != FOUND_NOTHING;
	identity->only_in_view = result->view;
	identity->copied_up_by = result->on_overlay ? clock__stamp(result->status.st_ctim) : 0;
	all->identified += result->finding == FOUND_ELF && result->build_id.size;
	/* One that a later process led us to still left earlier mappings unknown. */
	if (result->finding < FOUND_ELF && !identity->counted && info.build_id.size) {
		identity->counted = true;
		all->unreachable++;
	}
	if (result->denied && info.build_id.size && !all->warned) {
		all->warned = true;
		missing_caps__warn(all->part.collector->notifier, &result->file.ref,
				   result->denied);
	}
	return 0;
}

static bool await(struct identities *all, struct identity *identity)
{
	struct job_table *jobs = &all->part.collector->jobs;
	struct inspection *inspection = identity->inspection;
	bool examined = atomic_load(&inspection->examined);

	if (examined && all->cache_is_slow)
		return true;
	if (identity->repeated && job_table__hangs(jobs, &identity->source->info.file))
		return examined;
	if (job_table__wait(jobs, &inspection->file, identity->repeated ? &all->repeated : NULL))
		return true;
	examined = atomic_load(&inspection->examined);
	/* A wait that was cut short for the queue's sake leaves most of the allowance. */
	all->cache_is_slow |= examined && wait_budget__left(&jobs->waits.local) < WORTH_TRYING_NS;
	return examined;
}

static int record_unread(struct identities *all, struct identity *identity,
			 const struct mapping *mapping)
{
	const struct image_info *info = &identity->source->info;
	/* A memfd that held a compiler's code has hardly become a program. */
	bool compiled = info->kind == IMAGE_MEMORY_FILE &&
			(uintptr_t)table__get(&all->non_elf, hash_inode(info)) == FOUND_OTHER + 1;

	return record_as(all, identity, mapping,
			 &(struct inspection){.finding = compiled ? FOUND_OTHER : FOUND_NOTHING});
}

static int note_finding(struct identities *all, const struct image *source, enum finding finding)
{
	if (finding == FOUND_ELF) {
		table__remove(&all->non_elf, hash_inode(&source->info));
		return 0;
	}
	if (all->non_elf.count >= NON_ELF_MAX)
		table__release(&all->non_elf);
	return table__put(&all->non_elf, hash_inode(&source->info),
			  (void *)((uintptr_t)finding + 1));
}

/* Leaves ->recorded set. */
static int await_result(struct identities *all, struct identity *identity,
			const struct mapping *mapping)
{
	int ret;

	identity->used = true;
	if (!identity->inspection || !await(all, identity))
		return identity->recorded ? 0 : record_unread(all, identity, mapping);
	ret = record_as(all, identity, mapping, identity->inspection)
		      ?: note_finding(all, identity->source, identity->inspection->finding);
	job_table__drop(&all->part.collector->jobs, &identity->inspection->file);
	identity->inspection = NULL;
	return ret;
}

static int await_for_process(struct identities *all, struct identity *identity, uint32_t pid,
			     const struct mapping *mapping)
{
	int ret = await_result(all, identity, mapping);

	/* The last process to map it had gone. This one may still be there. */
	if (ret || identity->final || identity->inspection || identity->tried_pid == pid ||
	    !(mapping->prot & PROT_EXEC))
		return ret;
	identity->tried_pid = pid;
	if (kill((pid_t)pid, 0) && errno == ESRCH)
		return 0;
	ret = inspect(all, identity, pid, mapping);
	return ret ? ret : await_result(all, identity, mapping);
}

/* Real views are odd. */
static uint64_t own_view(uint32_t pid)
{
	return ((uint64_t)pid + 1) << 1;
}

/* A fork inherits its parent's files, so this is the start of the ancestor that ran the program. */
static int64_t oldest_mapping(struct identities *all, uint32_t pid)
{
	int64_t date = (intptr_t)table__get(&all->starts, pid);
	struct task_stat task = {.ppid = pid, .never_execed = true};
	int proc_fd;

	if (date)
		return date;
	proc_fd = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
	for (int i = 0; i < FORKS_MAX && !date && !procfs__stat(proc_fd, task.ppid, &task); i++)
		if (!task.never_execed)
			date = (int64_t)clock__of_start(task.start_ticks) + clock__wall_offset();
	io__close(&proc_fd);
	return (int64_t)first_value(&all->starts, pid, (uint64_t)date ?: 1);
}

static uint64_t view_of(struct identities *all, uint32_t pid)
{
	uint64_t view = (uintptr_t)table__get(&all->views, pid);

	if (view)
		return view;
	/* A process that has gone is given a view of its own. */
	view = proc_dir__view_of(pid) ?: own_view(pid);
	/* If it cannot be remembered, it is looked up again. */
	table__put(&all->views, pid, (void *)(uintptr_t)view);
	return view;
}

static int resolve_in(struct identities *all, uint32_t pid, const struct mapping *mapping,
		      uint64_t view, struct identity **identity)
{
	if (!(mapping->prot & PROT_EXEC)) {
		*identity = find(all, (struct identity_key){mapping->image, view});
		return *identity ? await_result(all, *identity, mapping) : 0;
	}
	*identity = find_or_start(all, pid, mapping, view);
	return *identity ? await_for_process(all, *identity, pid, mapping) : -ENOMEM;
}

int identities__resolve(struct identities *all, uint32_t pid, struct mapping *mapping)
{
	struct identity *identity;
	struct image_info info;
	struct image *image;
	int ret = resolve_in(all, pid, mapping, 0, &identity);

	if (!ret && identity && identity->only_in_view &&
	    identity->only_in_view != view_of(all, pid))
		ret = resolve_in(all, pid, mapping, view_of(all, pid), &identity);
	/* Only its own memory shows whether this process has the file from before the write. */
	if (!ret && identity && identity->copied_up_by &&
	    oldest_mapping(all, pid) <= identity->copied_up_by + (int64_t)TICK_SLACK_NS)
		ret = resolve_in(all, pid, mapping, own_view(pid), &identity);
	if (ret)
		return ret;
	if (identity &&
	    (mapping->prot & PROT_EXEC || identity->recorded->info.kind != IMAGE_ANON)) {
		mapping->image = identity->recorded;
		return 0;
	}
	info = plain(mapping->image);
	image = image_set__intern(&all->part.collector->recorded, &info);
	if (image)
		mapping->image = image;
	return image ? 0 : -ENOMEM;
}

int identities__note_listed(struct identities *all, const struct image *image)
{
	return table__put(&all->named, hash__string(0, image->info.name), all);
}

static void forget_listed(struct collector_part *part)
{
	table__release(&((struct identities *)part)->named);
}

static bool drop(void *value, void *context)
{
	struct identities *all = context;
	struct identity *identity = value;

	if (identity->inspection)
		job_table__drop(&all->part.collector->jobs, &identity->inspection->file);
	image__put(identity->source);
	image__put(identity->recorded);
	free(identity);
	return true;
}

static bool drop_if_idle(void *value, void *context)
{
	struct identity *identity = value;
	bool keep = identity->used ||
		    (identity->inspection && !job__done(&identity->inspection->file.job));

	identity->used = false;
	return !keep && drop(identity, context);
}

/* By the next scan, the same numbers may stand for other contents. */
static bool drop_if_answered(void *value, void *context)
{
	struct identity *identity = value;

	if (identity->recorded)
		identity->used = false;
	return drop_if_idle(identity, context);
}

static void end_batch(struct collector_part *part)
{
	struct identities *all = (struct identities *)part;

	all->last = NULL;
	table__release(&all->views);
	table__release(&all->starts);
	table__sweep(&all->scanned, drop_if_answered, all);
	if (!all->scanned.count)
		table__release(&all->scanned);
	if (all->known.count >= all->swept + SWEEP_AT_LEAST + all->swept / 4) {
		table__sweep(&all->known, drop_if_idle, all);
		all->swept = all->known.count;
	}
}

static void release(struct collector_part *part)
{
	struct identities *all = (struct identities *)part;

	table__sweep(&all->known, drop, all);
	table__sweep(&all->scanned, drop, all);
	table__release(&all->known);
	table__release(&all->scanned);
	table__release(&all->views);
	table__release(&all->starts);
	table__release(&all->named);
	table__release(&all->non_elf);
	table__release(&all->builds);
	table__release(&all->ctimes);
}

const struct collector_part_ops identities__ops = {end_batch, forget_listed, .release = release};
