#include "binary/build_files.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/macros.h"
#include "base/regular_file.h"
#include "binary/debug_file.h"
#include "binary/file_version.h"
#include "elf/code_digest.h"

struct build_search {
	struct build_files *files;
	const struct lookup_config *config;
	const struct image_info *image;
	struct build_id id; /* the recording's, or that of a file which was matched by its inode */
	int error;
};

static bool wants_symtab(const struct build_files *files)
{
	return !files->debug.elf && !(files->main_is_enough && files->main.elf) &&
	       !elf_file__has_symtab(&files->main);
}

static enum unknown_reason keep_main(struct build_search *search, struct elf_file *file)
{
	search->id = file->id;
	search->files->main = *file;
	return UNKNOWN_NONE;
}

/* Any file of the build may bring the symbols, if it fits the code. */
static void keep_if_debug(struct build_search *search, struct elf_file *file)
{
	struct build_files *files = search->files;

	if (wants_symtab(files) && elf_file__has_symtab(file) &&
	    (!search->id.size || build_id__matches(&file->id, &search->id)) &&
	    (!files->main.elf || code_digest__fits(&files->main, file)))
		files->debug = *file;
	else
		elf_file__close(file);
}

static enum unknown_reason explain(struct build_search *search, int code)
{
	/* Running out of something must not pass for a file that is not there. */
	if (code == -ENOMEM || code == -EMFILE || code == -ENFILE)
		search->error = code;
	if (code == -ENOENT || code == -ENOTDIR || code == -ENODEV || code == -ENAMETOOLONG)
		return UNKNOWN_MISSING;
	return code == -ENOEXEC ? UNKNOWN_MALFORMED : UNKNOWN_UNREADABLE;
}

/* Takes over @file. With @certain, it is known to be the very file that was mapped. */
static enum unknown_reason offer(struct build_search *search, struct elf_file *file, uint64_t start,
				 bool certain)
{
	const struct image_info *wanted = search->image;
	const uint64_t digest = certain ? 0 : wanted->code.digest;
	struct build_files *files = search->files;

	if (files->main.elf) {
		keep_if_debug(search, file);
		return UNKNOWN_NONE;
	}
	if (!file_version__same_headers(wanted, file) ||
	    (digest && digest != digest_set__read(search->config->digests, file))) {
		elf_file__close(file);
		return UNKNOWN_OTHER_BUILD;
	}
	files->start = start;
	files->presumed = !certain && !digest && wanted->kind != IMAGE_SPECIAL;
	return keep_main(search, file);
}

/* Takes over @fd, which may be a negative errno. */
static bool open_file(struct build_search *search, int fd, struct elf_file *file)
{
	int ret = elf_file__open(file, fd);

	if (ret)
		explain(search, ret);
	return !ret;
}

static void try_cache(struct build_search *search, const struct build_id *id, enum cache_item item)
{
	struct elf_file file;

	if (wants_symtab(search->files) &&
	    open_file(search, lookup_places__open(&search->config->places, id, item), &file))
		offer(search, &file, search->image->code.embedded_start, false);
}

static void try_cached_debug(struct build_search *search, const struct build_id *id)
{
	struct elf_file file;

	if (wants_symtab(search->files) &&
	    open_file(search, lookup_places__open(&search->config->places, id, CACHE_DEBUG), &file))
		keep_if_debug(search, &file);
}

/* The debug file that was kept with the copy goes by its digest, which the recording may lack. */
static void try_kept_debug(struct build_search *search)
{
	const struct elf_file *main = &search->files->main;
	uint64_t digest = search->image->code.digest;
	struct build_id key;

	if (!main->elf || !search->image->code.version || !wants_symtab(search->files) ||
	    (!digest && search->config->hurried))
		return;
	digest = digest ?: digest_set__read(search->config->digests, main);
	key = cache_layout__code_id(digest, &search->id, CACHE_DEBUG);
	try_cached_debug(search, &key);
}

static void try_debug_files(struct build_search *search)
{
	const struct lookup_config *config = search->config;
	struct build_files *files = search->files;
	struct debug_search here = {&files->main, search->id, search->image->name,
				    .debug_dir = config->debug_dir};
	struct debug_search inside = {&files->main, search->id, search->image->name,
				      DEFAULT_DEBUG_DIR, .root = config->container};
	struct elf_file *found = &files->debug;

	try_cached_debug(search, &search->id);
	if (!wants_symtab(files) || (!files->main.elf && !search->id.size))
		return;
	if (!debug_file__by_id(&here, found) && !debug_file__by_link(&here, found) &&
	    !(inside.root &&
	      (debug_file__by_id(&inside, found) || debug_file__by_link(&inside, found))))
		debug_file__in_directory(&here, found);
	search->error = search->error ?: here.error ?: inside.error;
	try_kept_debug(search);
}

/* Devices are not compared: on btrfs and overlayfs, stat() reports another than the kernel did. */
static bool is_same_inode(int fd, const struct stat *status, const struct file_id *file)
{
	long generation = 0;

	if (status->st_ino != file->inode)
		return false;
	return !file->generation || ioctl(fd, FS_IOC_GETVERSION, &generation) ||
	       (uint32_t)generation == (uint32_t)file->generation;
}

/* Whether a file on this host has not changed since the recording was made here. */
static bool was_there(const struct lookup_config *config, const struct stat *status)
{
	return !lookup_config__other_host(config) &&
	       clock__stamp(status->st_ctim) <= config->recorded_at;
}

/* The same, since before the first mapping that was made while recording. */
static bool stayed_unchanged(const struct lookup_config *config, const struct stat *status)
{
	return was_there(config, status) &&
	       (uint64_t)config->recorded_at - (uint64_t)clock__stamp(status->st_ctim) >=
		       config->last_time - MIN(config->first_time, config->last_time);
}

static enum unknown_reason try_path(struct build_search *search)
{
	const struct image_info *image = search->image;
	bool by_inode = !search->id.size && !image->code.version, certain;
	struct elf_file file;
	struct stat status;
	uint64_t start;
	int fd, ret;

	if (by_inode && (!image->file.inode || lookup_config__other_host(search->config)))
		return UNKNOWN_UNIDENTIFIED;
	if (image->name[0] != '/')
		return UNKNOWN_MISSING;
	fd = regular_file__open(AT_FDCWD, image->name, &status);
	if (fd < 0)
		return explain(search, fd);
	certain = by_inode ? is_same_inode(fd, &status, &image->file)
			   : file_version__matches(image, &status);
	/* An overwrite can keep the size and the mtime. The digest then decides. */
	if (image->code.digest && !stayed_unchanged(search->config, &status))
		certain = false;
	if (!certain && !search->id.size && !image->code.digest) {
		close(fd);
		return UNKNOWN_OTHER_BUILD;
	}
	if (by_inode)
		search->files->changed_at = clock__stamp(status.st_ctim);
	ret = file_version__open(&file, fd, image, &start);
	return ret ? explain(search, ret) : offer(search, &file, start, certain);
}

/*
 * A copy in the cache may be of other code under the same ID, or with a digest, of the same code
 * under other names. So the path comes first if it has the recorded version or, where there is
 * none, has not changed since.
 */
static bool prefers_path(const struct build_search *search)
{
	const struct image_info *image = search->image;
	struct stat status;

	if (image->kind != IMAGE_FILE || stat(image->name, &status))
		return false;
	return image->code.version ? file_version__matches(image, &status)
				   : was_there(search->config, &status);
}

/*
 * perf's table has the ID of what perf itself found at the path. For a process in a chroot, that
 * was another file than the mapped inode.
 */
static bool has_id_of_other_file(const struct build_search *search)
{
	const struct image_info *image = search->image;
	struct build_id id = {0};
	struct stat status;
	int fd;

	if (!search->id.size || !image->file.inode || image->code.version || search->config->live)
		return false;
	fd = regular_file__open(AT_FDCWD, image->name, &status);
	if (fd >= 0 && status.st_ino != image->file.inode && was_there(search->config, &status))
		build_id__read(fd, &id);
	io__close(&fd);
	return build_id__matches(&id, &search->id);
}

static enum unknown_reason try_own_vdso(struct build_search *search)
{
	struct elf_file file;
	int ret = elf_file__open_vdso(&file);

	if (ret)
		return explain(search, ret);
	if (search->id.size ? build_id__matches(&file.id, &search->id)
			    : lookup_config__same_boot(search->config))
		return keep_main(search, &file);
	elf_file__close(&file);
	return UNKNOWN_OTHER_KERNEL;
}

/* Not for the kernel: its debug file is huge, and kallsyms has the same names. */
static void try_debuginfod(struct build_search *search)
{
	struct debuginfod *servers = search->config->debuginfod;
	struct build_files *files = search->files;
	const char *name = search->image->name;
	struct elf_file file;

	if (!servers || !search->id.size || search->image->kind == IMAGE_KERNEL)
		return;
	if (!files->main.elf &&
	    open_file(search, debuginfod__open(servers, DEBUGINFOD_EXECUTABLE, &search->id, name),
		      &file) &&
	    !offer(search, &file, 0, false))
		files->missing = UNKNOWN_NONE;
	if (wants_symtab(files) &&
	    open_file(search, debuginfod__open(servers, DEBUGINFOD_DEBUG_FILE, &search->id, name),
		      &file))
		keep_if_debug(search, &file);
}

static void find_main(struct build_search *search)
{
	const struct image_info *image = search->image;
	const struct build_id id = search->id;
	struct build_files *files = search->files;
	bool reached = files->main.elf;

	if (image->kind == IMAGE_SPECIAL) {
		try_cache(search, &id, CACHE_VDSO);
		files->missing = files->main.elf ? UNKNOWN_NONE : try_own_vdso(search);
		return;
	}
	if (!reached && prefers_path(search))
		try_path(search);
	if (image->code.digest) {
		const struct build_id key =
			cache_layout__code_id(image->code.digest, &id, CACHE_ELF);

		try_cache(search, &key, CACHE_ELF);
	}
	try_cache(search, &id, CACHE_ELF);
	if (!reached && wants_symtab(files) && (search->id.size || !files->main.elf))
		files->missing = try_path(search);
}

/* Takes the files that were found where the recording was packed, on the evidence of that time. */
static void try_answer(struct build_search *search, const struct lookup_answer *packed)
{
	const struct lookup_place *origin = &search->config->places.origin;
	enum cache_item item = search->image->kind == IMAGE_SPECIAL ? CACHE_VDSO : CACHE_ELF;
	struct build_files *files = search->files;
	struct elf_file file;

	if (open_file(search, lookup_place__open(origin, &packed->main, item), &file) &&
	    !offer(search, &file, packed->start, true)) {
		files->changed_at = packed->changed_at;
		files->presumed = packed->presumed;
	}
	if (open_file(search, lookup_place__open(origin, &packed->debug, CACHE_DEBUG), &file))
		keep_if_debug(search, &file);
}

static void search_files(struct build_search *search, struct elf_file *mapped)
{
	const struct build_id question = lookup_key__of_image(search->image);
	const struct lookup_answer *packed =
		lookup_place__recall(&search->config->places.origin, &question);
	struct build_files *files = search->files;

	if (mapped && mapped->elf) {
		files->start = search->image->code.embedded_start;
		keep_main(search, mapped);
	} else if (packed) {
		try_answer(search, packed);
	} else if (has_id_of_other_file(search)) {
		files->missing = UNKNOWN_UNIDENTIFIED;
		return;
	}
	/* Only the machine that packed it could tell that the recording has a wrong ID. */
	if (packed && packed->unknown == UNKNOWN_UNIDENTIFIED) {
		files->missing = packed->unknown;
		return;
	}
	find_main(search);
	if (files->main.elf)
		files->missing = UNKNOWN_NONE;
	else if (packed && packed->unknown)
		files->missing = packed->unknown;
	try_debug_files(search);
	try_debuginfod(search);
}

int build_files__find(struct build_files *files, const struct lookup_config *config,
		      const struct image_info *image, struct elf_file *mapped)
{
	struct build_search search = {files, config, image, .id = file_version__build_id(image)};

	search_files(&search, mapped);
	lookup_observer__tell(&config->observer, &(struct lookup_result){.image = image, files});
	return search.error;
}

void build_files__close(struct build_files *files)
{
	elf_file__close(&files->main);
	elf_file__close(&files->debug);
}
