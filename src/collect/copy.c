#include "collect/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/disk.h"
#include "base/io.h"
#include "base/macros.h"
#include "base/regular_file.h"
#include "base/strings.h"
#include "cache/cache.h"
#include "binary/debug_file.h"
#include "binary/file_version.h"
#include "elf/code_digest.h"
#include "elf/id_note.h"
#include "procfs/kallsyms.h"

#define BIG_SIZE (32 << 20)
#define STEP_SIZE (4 << 20)
#define BLOCK_SIZE (64 << 10)

/* The source is at fault, not the cache. */
#define SOURCE_CHANGED (-ESTALE)

struct copy_attempt {
	struct copy *copy;
	struct cache cache;
	struct cache_entry entry;
	const struct candidate *candidate;
	struct image_info image; /* with the digest, if that is known */
	bool any_version; /* the mapped file is gone, so another with the same ID will do */
	struct elf_file source;
	uint64_t digest; /* of ->source */
	int source_fd; /* of what is being copied: ->source, or its debug file */
	FILE *kallsyms;
	bool keep, postponed, has_alias;
};

/* Bytes copied, 0 at the end, or a negative errno. */
static ssize_t copy_step(int from, int to, off_t offset, size_t most)
{
	ssize_t count = copy_file_range(from, &(off_t){offset}, to, NULL, MIN(most, STEP_SIZE), 0);
	char block[BLOCK_SIZE];

	if (count > 0)
		return count;
	count = pread(from, block, MIN(most, sizeof(block)), offset);
	if (count < 0)
		return SOURCE_CHANGED;
	return io__write_all(to, block, (size_t)count, NULL) ?: count;
}

static int fill_from_file(int fd, void *context)
{
	struct copy_attempt *attempt = context;
	struct stat before, after;
	ssize_t count;

	if (fstat(attempt->source_fd, &before))
		return SOURCE_CHANGED;
	if ((uint64_t)before.st_size > attempt->cache.limit)
		return -E2BIG;
	for (off_t done = 0; done < before.st_size; done += count) {
		/* At each step, as other copies and the recording take room meanwhile. */
		if (!disk__can_spare(fd, (uint64_t)(before.st_size - done)))
			return -ENOSPC;
		count = copy_step(attempt->source_fd, fd, done, (size_t)(before.st_size - done));
		if (count <= 0)
			return count ? (int)count : SOURCE_CHANGED;
		atomic_fetch_add(&attempt->copy->file.jobs->progress, 1);
	}
	/* A write during the copy could leave one build's id on another's code. */
	if (fstat(attempt->source_fd, &after) || after.st_size != before.st_size ||
	    clock__stamp(after.st_mtim) != clock__stamp(before.st_mtim) ||
	    (clock__stamp(after.st_ctim) != clock__stamp(before.st_ctim) &&
	     after.st_nlink == before.st_nlink) ||
	    !elf_file__is_build(fd, attempt->entry.file_id ?: &attempt->entry.id))
		return SOURCE_CHANGED;
	attempt->copy->bytes += (uint64_t)before.st_size;
	return 0;
}

static int fill_from_memory(int fd, void *context)
{
	struct copy *copy = ((struct copy_attempt *)context)->copy;

	if (!disk__can_spare(fd, copy->memory.size))
		return -ENOSPC;
	copy->bytes = copy->memory.size;
	return io__write_all(fd, copy->memory.data, copy->memory.size, NULL);
}

/*
 * The kernel's own symbols, which a reader can relocate to any boot. Those of modules and BPF
 * programs follow, and would name the wrong code after the next one.
 */
static int fill_from_kallsyms(int fd, void *context)
{
	struct copy_attempt *attempt = context;
	struct kallsyms symbols = {.file = attempt->kallsyms};
	const struct kallsyms_entry *entry = &symbols.entry;
	struct buffer text = {0};
	int ret = 0;

	for (bool more = true; more && !ret; text.size = 0) {
		while (text.size < BLOCK_SIZE && !ret &&
		       (more = kallsyms__next(&symbols) && !*entry->module)) {
			buffer__printf(&text, "%016" PRIx64 " %c %s\n", entry->address, entry->type,
				       entry->name);
			ret = entry->type == 'T' && !entry->address ? -EPERM
								    : buffer__status(&text);
		}
		if (!ret && !disk__can_spare(fd, text.size))
			ret = -ENOSPC;
		ret = ret ?: io__write_all(fd, text.data, text.size, NULL);
		attempt->copy->bytes += ret ? 0 : text.size;
		atomic_fetch_add(&attempt->copy->file.jobs->progress, 1);
	}
	buffer__release(&text);
	return ferror(symbols.file) ? SOURCE_CHANGED : ret;
}

static int store(struct copy_attempt *attempt, int (*fill)(int fd, void *context))
{
	struct copy *copy = attempt->copy;

	copy->error = cache__store(&attempt->cache, &attempt->entry, fill, attempt);
	if (!copy->error)
		copy->outcome = COPY_MADE;
	else if (copy->error == -E2BIG)
		copy->outcome = COPY_TOO_BIG;
	else if (copy->error != SOURCE_CHANGED)
		copy->outcome = COPY_FAILED;
	return copy->error == SOURCE_CHANGED ? SOURCE_CHANGED : 0;
}

static int use_cached(void *context)
{
	struct copy_attempt *attempt = context;

	if (!cache__use(&attempt->cache, &attempt->entry, &(struct stat){0}))
		return -ENOENT;
	attempt->copy->outcome = COPY_NEEDLESS;
	return 0;
}

static void use_own_key(struct copy_attempt *attempt, enum cache_item item)
{
	attempt->entry.id = cache_layout__code_id(
		attempt->digest,
		item == CACHE_DEBUG ? &attempt->source.id : &attempt->image.build_id, item);
	attempt->entry.item = item;
	attempt->entry.file_id = &attempt->source.id;
}

static bool would_lose_names(const struct copy_attempt *attempt)
{
	struct elf_file cached;
	bool named;

	if (elf_file__has_symtab(&attempt->source) ||
	    elf_file__open(&cached,
			   cache_layout__open(attempt->cache.dir, &attempt->entry.id, CACHE_ELF)))
		return false;
	named = elf_file__has_symtab(&cached);
	elf_file__close(&cached);
	return named;
}

static bool cached_will_do(const struct copy_attempt *attempt)
{
	const struct stat *source = &attempt->candidate->status;
	struct stat cached;

	if (!cache__use(&attempt->cache, &attempt->entry, &cached))
		return false;
	if (would_lose_names(attempt))
		return true;
	/* A hard link is overwritten along with its file. */
	if (cached.st_nlink > 1)
		return false;
	/* Stripping keeps the code. But anyone can add names, and must not displace a copy so. */
	return (uint64_t)cached.st_size >= attempt->source.size ||
	       (source->st_uid && source->st_uid != attempt->copy->file.jobs->owner.uid) ||
	       attempt->candidate->foreign;
}

static int keep_source(struct copy_attempt *attempt)
{
	int ret;

	attempt->source_fd = attempt->source.fd;
	attempt->entry.digest = attempt->digest;
	if (!attempt->entry.id.size || attempt->has_alias ||
	    cache__is_taken(&attempt->cache, &attempt->entry))
		use_own_key(attempt, CACHE_ELF);
	if (cached_will_do(attempt)) {
		attempt->copy->outcome = COPY_NEEDLESS;
		return 0;
	}
	ret = store(attempt, fill_from_file);
	if (attempt->copy->error != -EEXIST || attempt->entry.file_id)
		return ret;
	/* Another job took the id meanwhile. */
	attempt->copy->bytes = 0;
	use_own_key(attempt, CACHE_ELF);
	return store(attempt, fill_from_file);
}

/*
 * The host's packages of debug files stay, and a reader finds them. Any other may be gone by then.
 */
static void keep_debug_file(struct copy_attempt *attempt)
{
	const struct candidate *candidate = attempt->candidate;
	struct debug_search search = {&attempt->source, attempt->source.id, attempt->image.name,
				      DEFAULT_DEBUG_DIR,
				      .root = candidate->foreign ? candidate->process : NULL};
	struct elf_file debug;
	GElf_Shdr header;

	if (elf_file__section(&attempt->source, ".debug_info", &header))
		return;
	use_own_key(attempt, CACHE_DEBUG);
	if (cache__use(&attempt->cache, &attempt->entry, &(struct stat){0}) ||
	    !((search.root && debug_file__by_id(&search, &debug)) ||
	      debug_file__by_link(&search, &debug)))
		return;
	attempt->source_fd = debug.fd;
	cache__store(&attempt->cache, &attempt->entry, fill_from_file, attempt);
	elf_file__close(&debug);
}

static int fill_for_perf(int fd, void *context)
{
	struct copy_attempt *attempt = context;

	return fill_from_file(fd, attempt) ?: id_note__write(fd, &attempt->entry.id);
}

/* perf takes only a file that has the recorded ID, so it gets a second copy, with the alias in it.
 */
static void keep_for_perf(struct copy_attempt *attempt, const struct cache *cache)
{
	const struct image_info *recorded = &attempt->copy->file.ref.mapping.image->info;
	const struct cache_entry entry = {recorded->name, image_info__perf_id(recorded),
					  .item = CACHE_ELF};

	if (!attempt->has_alias || !recorded->code.layout || !attempt->source.header.e_shnum ||
	    cache__use(cache, &entry, &(struct stat){0}))
		return;
	attempt->source_fd = attempt->source.fd;
	attempt->entry = entry;
	attempt->entry.file_id = &attempt->source.id;
	cache__store(cache, &entry, fill_for_perf, attempt);
}

/* `sudo perf` finds other files by their paths. One with an alias it needs in its own cache. */
static void keep_for_sudo_perf(struct copy_attempt *attempt)
{
	struct buffer dir = {0};

	if (attempt->has_alias && !job_context__root_cache_dir(attempt->copy->file.jobs, &dir))
		keep_for_perf(attempt, &(struct cache){dir.data, attempt->cache.limit});
	buffer__release(&dir);
}

static int keep_candidate(void *context)
{
	struct copy_attempt *attempt = context;
	struct copy *copy = attempt->copy;
	int ret = owner__open(&copy->file.jobs->owner, attempt->candidate, attempt->image.name);

	if (ret == -EACCES)
		copy->outcome = COPY_PRIVATE;
	if (ret < 0)
		return ret;
	close(ret);
	keep_for_perf(attempt, &attempt->cache);
	attempt->entry = (struct cache_entry){attempt->image.name, attempt->image.build_id,
					      .item = CACHE_ELF};
	ret = keep_source(attempt);
	if (!ret && copy->outcome >= COPY_NEEDLESS)
		keep_debug_file(attempt);
	return ret;
}

static int read_digest(void *context)
{
	struct copy_attempt *attempt = context;

	attempt->digest = cache__digest(&attempt->cache, &attempt->source);
	return 0;
}

/* Reads the digest. Returns whether the open ->source has the binary's code. */
static bool examine(struct copy_attempt *attempt, bool mapped, uint64_t start)
{
	struct copy *copy = attempt->copy;
	struct stat now;

	if (!file_version__same_headers(&attempt->image, &attempt->source) ||
	    !elf_file__is_build(attempt->source.fd, &attempt->source.id))
		return false;
	attempt->digest = mapped ? attempt->image.code.digest : 0;
	if (!attempt->digest &&
	    (!attempt->keep || owner__call(&copy->file.jobs->owner, read_digest, attempt)))
		attempt->digest = code_digest__read(&attempt->source);
	atomic_fetch_add(&copy->file.jobs->progress, 1);
	if (!attempt->digest || fstat(attempt->candidate->found_fd, &now) ||
	    clock__stamp(now.st_mtim) != clock__stamp(attempt->candidate->status.st_mtim))
		return false;
	if (attempt->image.code.digest)
		return attempt->digest == attempt->image.code.digest;
	if (mapped) {
		attempt->image.code.digest = attempt->digest;
		attempt->image.code.embedded_start = start;
		copy->code = attempt->image.code;
		atomic_store(&copy->examined, true);
	}
	return true;
}

static bool try_candidate(const struct candidate *candidate, void *context)
{
	struct copy_attempt *attempt = context;
	struct copy *copy = attempt->copy;
	const struct file_id *file = &attempt->image.file;
	uint64_t slow_lane = lane__of(LANE_BIG_COPY, file->major, file->minor), start;
	bool mapped = file_version__is_mapped(&attempt->image, candidate), taken;
	int ret;

	if (!mapped && !attempt->any_version)
		return false;
	/* A small program that is about to be overwritten must not queue behind this. */
	if (candidate->status.st_size > BIG_SIZE && copy->file.job.lane != slow_lane) {
		copy->file.job.lane = slow_lane;
		return attempt->postponed = true;
	}
	attempt->candidate = candidate;
	ret = file_version__open(&attempt->source, regular_file__reopen(candidate->found_fd),
				 &attempt->image, &start);
	if (ret == -EACCES)
		copy->outcome = COPY_PRIVATE;
	if (ret == -ENOEXEC && mapped) {
		copy->outcome = COPY_NEEDLESS;
		return true;
	}
	taken = !ret && examine(attempt, mapped, start);
	if (taken && attempt->keep) {
		keep_for_sudo_perf(attempt);
		taken = !owner__call(&copy->file.jobs->owner, keep_candidate, attempt);
	}
	elf_file__close(&attempt->source);
	return taken;
}

static void keep_file(void *context)
{
	struct copy_attempt *attempt = context;
	struct file_job *job = &attempt->copy->file;
	const struct image_info *image = &attempt->image;

	if (image->code.version &&
	    file_locator__search(&job->jobs->locator, &job->ref, try_candidate, attempt))
		return;
	attempt->any_version = image->build_id.size || image->code.digest;
	if (!attempt->keep || !attempt->any_version ||
	    file_locator__search(&job->jobs->locator, &job->ref, try_candidate, attempt))
		return;
	attempt->entry = (struct cache_entry){image->name, image->build_id, .item = CACHE_ELF};
	if (!attempt->has_alias)
		owner__call(&job->jobs->owner, use_cached, attempt);
}

static int keep_vdso(void *context)
{
	return use_cached(context) ? store(context, fill_from_memory) : 0;
}

static int keep_kallsyms(void *context)
{
	struct copy_attempt *attempt = context;

	if (!use_cached(attempt))
		return 0;
	attempt->kallsyms = fopen(KALLSYMS_PATH, "re");
	if (attempt->kallsyms)
		store(attempt, fill_from_kallsyms);
	if (!attempt->kallsyms || attempt->copy->error == -EPERM)
		attempt->copy->outcome = COPY_PRIVATE;
	if (attempt->kallsyms)
		fclose(attempt->kallsyms);
	return 0;
}

static bool run(struct job *job)
{
	struct copy *copy = CONTAINER_OF(job, struct copy, file.job);
	const struct image_info *info = &copy->file.ref.mapping.image->info;
	struct copy_attempt attempt = {.copy = copy, .image = *info};
	bool of_kernel = info->kind == IMAGE_KERNEL;
	int no_cache = copy->keep ? job_context__find_cache(copy->file.jobs, &copy->cache_dir)
				  : CACHE_DISABLED;

	attempt.keep = !no_cache;
	attempt.has_alias = info->code.has_alias;
	attempt.image.build_id = file_version__build_id(info);
	attempt.image.code = copy->code;
	attempt.cache =
		(struct cache){buffer__string(&copy->cache_dir), copy->file.jobs->cache_limit};
	if (no_cache) {
		if (!copy->memory.size)
			remote__call(&info->file, keep_file, &attempt);
		copy->error = no_cache;
		copy->outcome = no_cache == CACHE_DISABLED ? COPY_NEEDLESS : COPY_FAILED;
	} else if (copy->memory.size) {
		attempt.entry =
			(struct cache_entry){IMAGE_NAME_VDSO, info->build_id, .item = CACHE_VDSO};
		owner__call(&copy->file.jobs->owner, keep_vdso, &attempt);
	} else if (of_kernel && starts_with(info->name, IMAGE_NAME_KERNEL)) {
		attempt.entry = (struct cache_entry){IMAGE_NAME_KERNEL, info->build_id,
						     .item = CACHE_KALLSYMS};
		owner__call(&copy->file.jobs->owner, keep_kallsyms, &attempt);
	} else if (of_kernel && !ends_with(info->name, ".ko")) {
		/* The module has no file that we know of, or a compressed one. */
		copy->outcome = COPY_NEEDLESS;
	} else {
		remote__call(&info->file, keep_file, &attempt);
	}
	return attempt.postponed;
}

static void release(void *context)
{
	struct copy *copy = context;

	image__put(copy->later.mapping.image);
	buffer__release(&copy->memory);
	buffer__release(&copy->cache_dir);
}

struct copy *copy__new(struct binary *binary, struct mapping_ref ref, bool keep)
{
	const struct buffer *memory = &binary->memory;
	struct copy *copy = file_job__new(sizeof(*copy), NULL, LANE_COPY, ref, NULL, release);

	if (!copy)
		return NULL;
	copy->file.job.run = run;
	copy->binary = binary;
	copy->keep = keep;
	copy->code = binary->code;
	if (memory->size)
		buffer__append(&copy->memory, memory->data, memory->size);
	if (!copy->memory.failed)
		return copy;
	copy->file.job.free(&copy->file.job);
	return NULL;
}
