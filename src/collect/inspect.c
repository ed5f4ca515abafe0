#include "collect/inspect.h"

#include <errno.h>
#include <unistd.h>

#include "cache/cache_layout.h"
#include "collect/missing_caps.h"
#include "binary/verify.h"
#include "elf/code_digest.h"

static int read_headers(struct inspection *self, int fd)
{
	struct elf_file file;
	int ret = elf_file__borrow(&file, fd);

	self->build_id = file.id;
	self->layout = ret ? 0 : code_digest__layout(&file);
	if (!ret && file.id.size && self->asks_cache)
		self->code_start = code_digest__of_start(&file);
	elf_file__close(&file);
	return ret;
}

static bool examine(const struct candidate *candidate, void *context)
{
	struct inspection *self = context;
	const struct image_info *info = &self->file.ref.mapping.image->info;
	bool shared_numbers = false, same;
	int fd = verify__open(&self->file.ref, candidate, &shared_numbers);
	int ret;

	self->unreadable |= fd == -EACCES;
	if (fd < 0)
		return false;
	ret = read_headers(self, fd);
	/* A compiler writes to its memfd all the time. */
	same = (ret == -ENOEXEC && info->kind == IMAGE_MEMORY_FILE) ||
	       ((!ret || ret == -ENOEXEC) &&
		verify__unchanged(&self->file.jobs->locator, &self->file.ref, candidate, fd));
	self->on_overlay = !info->file.ctime && verify__is_on_overlay(fd);
	close(fd);
	if (shared_numbers && !info->file.ctime)
		self->view = candidate->process->view;
	if (!same && !shared_numbers && verify__is_rewritten(&info->file, &candidate->status))
		self->finding = FOUND_REWRITTEN;
	if (!same)
		return self->finding == FOUND_REWRITTEN;
	self->finding = ret ? FOUND_OTHER : FOUND_ELF;
	self->status = candidate->status;
	self->here = !self->build_id.size && info->kind == IMAGE_FILE &&
		     verify__is_here(info->name, &candidate->status);
	return true;
}

static void inspect(void *context)
{
	struct inspection *self = context;

	if (!file_locator__search(&self->file.jobs->locator, &self->file.ref, examine, self))
		self->denied = missing_caps__find(&self->file.ref, self->unreadable);
}

static void ask_cache(struct inspection *self)
{
	struct buffer dir = {0};
	struct elf_file cached = {0};
	int ret = job_context__find_cache(self->file.jobs, &dir);

	self->has_cache = ret != CACHE_DISABLED;
	if (!ret &&
	    !elf_file__open(&cached,
			    cache_layout__open(buffer__string(&dir), &self->build_id, CACHE_ELF)) &&
	    elf_file__is_build(cached.fd, &self->build_id))
		self->cached_start = code_digest__of_start(&cached);
	elf_file__close(&cached);
	buffer__release(&dir);
}

/* The cache is asked in a run of its own, so that the file is known even if the cache hangs. */
static bool run(struct job *job)
{
	struct inspection *self = (struct inspection *)job;

	if (atomic_load(&self->examined)) {
		ask_cache(self);
		return false;
	}
	remote__call(&self->file.ref.mapping.image->info.file, inspect, self);
	atomic_store(&self->examined, true);
	if (!self->asks_cache || self->finding < FOUND_ELF)
		return false;
	job->lane = lane__of(LANE_CACHE, 0, 0);
	return true;
}

struct inspection *inspection__new(struct mapping_ref ref, bool asks_cache)
{
	struct inspection *self = file_job__new(sizeof(*self), NULL, LANE_READ, ref, NULL, NULL);

	if (self) {
		self->file.job.run = run;
		self->asks_cache = asks_cache;
	}
	return self;
}
