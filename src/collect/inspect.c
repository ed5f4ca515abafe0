#include "collect/inspect.h"

#include <errno.h>
#include <unistd.h>

#include "binary/file_version.h"
#include "collect/missing_caps.h"
#include "binary/verify.h"
#include "elf/code_digest.h"

static int read_headers(struct inspection *self, int fd)
{
	struct elf_file file;
	int ret = elf_file__borrow(&file, fd);

	self->build_id = file.id;
	self->code.layout = ret ? 0 : code_digest__layout(&file);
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
	close(fd);
	if (shared_numbers && !info->file.ctime)
		self->view = candidate->process->view;
	if (!same && !shared_numbers && verify__is_rewritten(&info->file, &candidate->status))
		self->finding = FOUND_REWRITTEN;
	if (!same)
		return self->finding == FOUND_REWRITTEN;
	self->finding = ret ? FOUND_OTHER : FOUND_ELF;
	self->status = candidate->status;
	file_version__set(&self->code, &self->status, self->build_id.size);
	self->here = !self->build_id.size && info->kind == IMAGE_FILE &&
		     verify__is_here(info->name, &candidate->status);
	return true;
}

void inspection__run(void *context)
{
	struct inspection *self = context;

	if (!file_locator__search(&self->file.jobs->locator, &self->file.ref, examine, self))
		self->denied = missing_caps__find(&self->file.ref, self->unreadable);
}
