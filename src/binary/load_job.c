#include "binary/load_job.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/regular_file.h"
#include "binary/file_version.h"

struct load_job {
	struct file_job file;
	const struct part_loader *loader;
	struct lookup_config config;
	struct buffer cache_dir, debug_dir;
	struct binary *binary;
	struct elf_file mapped;
	bool foreign; /* ->mapped was found in another root */
	int result;
};

static bool open_if_mapped(const struct candidate *candidate, void *context)
{
	struct load_job *self = context;
	const struct image_info image = binary__describe(self->binary);

	if (!file_version__is_mapped(&image, candidate))
		return false;
	self->foreign = candidate->foreign;
	if (!file_version__open(&self->mapped, regular_file__reopen(candidate->found_fd), &image,
				&self->binary->code.embedded_start) &&
	    file_version__same_headers(&image, &self->mapped))
		return true;
	elf_file__close(&self->mapped);
	return false;
}

static void load(void *context)
{
	struct load_job *self = context;
	const struct buffer *memory = &self->binary->memory;
	struct proc_dir process = {.dir_fd = -1};

	self->config.debug_dir = buffer__string(&self->debug_dir);
	self->config.hurried = self->loader->kind == PART_UNWIND;
	self->config.places = (struct lookup_places){0};
	if (!job_context__find_cache(self->file.jobs, &self->cache_dir))
		lookup_places__add_cache(&self->config.places, buffer__string(&self->cache_dir));
	if (memory->size)
		elf_file__open_memory(&self->mapped, memory->data, memory->size);
	else if (self->binary->code.version)
		file_locator__search(&self->file.jobs->locator, &self->file.ref, open_if_mapped,
				     self);
	if (self->foreign && proc_dir__open(&process, self->file.ref.pid))
		self->config.container = &process;
	self->result = binary__load(self->binary, self->loader, &self->config, &self->mapped);
	self->config.container = NULL;
	proc_dir__close(&process);
}

static void release(void *context)
{
	struct load_job *self = context;

	binary__free(self->binary);
	buffer__release(&self->cache_dir);
	buffer__release(&self->debug_dir);
}

struct job *load_job__new(struct job_context *jobs, const struct binary *binary,
			  const struct part_loader *loader, const struct lookup_config *config,
			  struct mapping_ref ref)
{
	struct load_job *self = file_job__new(sizeof(*self), jobs, LANE_LOAD, ref, load, release);

	if (!self)
		return NULL;
	self->loader = loader;
	buffer__puts(&self->debug_dir, config->debug_dir);
	self->binary = binary__new(binary->image);
	if (self->binary)
		self->binary->code = binary->code;
	if (self->binary && binary->memory.size)
		buffer__append(&self->binary->memory, binary->memory.data, binary->memory.size);
	if (self->binary && !self->binary->memory.failed && !self->debug_dir.failed)
		return &self->file.job;
	self->file.job.free(&self->file.job);
	return NULL;
}

int load_job__collect(struct job *job, struct binary *binary, enum unknown_reason *unknown)
{
	struct load_job *self = (struct load_job *)job;
	struct binary_layout *layout = &self->binary->layout;
	struct binary_part *from = &self->binary->parts[self->loader->kind];
	struct binary_part *to = &binary->parts[self->loader->kind];

	*unknown = layout->unusable ?: (from->data ? UNKNOWN_NONE : UNKNOWN_UNREADABLE);
	/* The file was not read when it was mapped, so nothing says that this is the same. */
	if (!*unknown && layout->changed_at)
		*unknown = UNKNOWN_OTHER_BUILD;
	/* Descriptors may be free again at the next try. */
	if (self->result || *unknown) {
		*unknown = *unknown ?: UNKNOWN_UNREADABLE;
		return self->result == -ENOMEM ? -ENOMEM : 0;
	}
	if (once__begin(&binary->reading_layout)) {
		binary->layout = *layout;
		*layout = (struct binary_layout){0};
		once__finish(&binary->reading_layout, 0);
	}
	if (once__begin(&to->loading)) {
		to->loader = from->loader;
		to->bytes = from->bytes;
		to->data = from->data;
		from->data = NULL;
		once__finish(&to->loading, 0);
	}
	return 0;
}
