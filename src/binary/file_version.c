#include "binary/file_version.h"

#include <unistd.h>

#include "base/clock.h"
#include "elf/build_id.h"
#include "elf/code_digest.h"
#include "elf/embedded.h"

/* Without the device, so that the containers of one image share a binary. */
static uint32_t hash_status(const struct stat *status, bool with_ctime)
{
	const uint64_t words[] = {status->st_ino, (uint64_t)status->st_size,
				  (uint64_t)clock__stamp(status->st_mtim),
				  with_ctime ? (uint64_t)clock__stamp(status->st_ctim) : 0};

	return (uint32_t)(code_digest__of_words(words, 4) >> 32) ?: 1;
}

void file_version__set(struct image_code *code, const struct stat *status, bool with_ctime)
{
	code->version = hash_status(status, with_ctime);
	code->stamps = hash_status(status, false);
}

bool file_version__matches(const struct image_info *image, const struct stat *status)
{
	return image->code.version == hash_status(status, true) ||
	       image->code.version == hash_status(status, false);
}

bool file_version__is_mapped(const struct image_info *image, const struct candidate *candidate)
{
	const struct stat *status = &candidate->status;

	return file_version__matches(image, status) ||
	       (image->code.stamps == hash_status(status, false) &&
		(candidate->route == ROUTE_PROGRAM ||
		 (candidate->route == ROUTE_HELD && !status->st_nlink)));
}

struct build_id file_version__build_id(const struct image_info *image)
{
	return build_id__is_unreached(&image->build_id) ? (struct build_id){0} : image->build_id;
}

int file_version__open(struct elf_file *file, int fd, const struct image_info *image,
		       uint64_t *start)
{
	int ret;

	*start = 0;
	if (fd < 0 || !image->code.embedded_at)
		return elf_file__open(file, fd);
	ret = elf_file__open_embedded(file, fd, image->code.embedded_at, start);
	close(fd);
	return ret;
}

bool file_version__same_headers(const struct image_info *image, const struct elf_file *file)
{
	const struct build_id id = file_version__build_id(image);
	const struct image_code *code = &image->code;

	return (!id.size || build_id__matches(&file->id, &id)) &&
	       (!code->layout || code->layout == code_digest__layout(file));
}
