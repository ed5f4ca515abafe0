#include "formats/source_file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/macros.h"
#include "base/regular_file.h"
#include "base/strings.h"
#include "elf/elf_file.h"

/* libiberty has it, but its packages leave the header out. Returns @digest. */
void *md5_buffer(const char *bytes, size_t size, void *digest);

/* The user vouches for what is in @directory, but ".." may lead out of that. */
static int open_within(const char *directory, const char *path, uid_t author)
{
	char whole[PATH_MAX];
	int fd = -ENOENT;

	/* As much of the end of @path as can be found. */
	for (; fd < 0 && path; path = strchr(path + 1, '/'))
		if ((size_t)snprintf(whole, sizeof(whole), "%s/%s", directory, path) <
		    sizeof(whole))
			fd = regular_file__open_for(
				strstr(whole + strlen(directory), "/../") ? author : 0, whole,
				NULL);
	return fd;
}

static bool has_checksum(const struct frame *frame)
{
	static const uint8_t none[SOURCE_MD5_SIZE];

	return memcmp(frame->line_file_md5, none, sizeof(none)) != 0;
}

/* Whether the frame's binary is still at its path. */
static bool find_binary(const struct source_request *request, struct stat *binary)
{
	const struct frame *frame = request->frame;
	int fd = regular_file__open(AT_FDCWD, frame->file, binary);
	bool same = fd >= 0 && elf_file__is_build(fd, &frame->build_id) &&
		    (frame->build_id.size || clock__stamp(binary->st_ctim) <= request->recorded_at);

	io__close(&fd);
	return same;
}

/* Who chose the path. Whoever has a file's checksum has read it, and so needs no access. */
static uid_t author_of(const struct source_request *request)
{
	struct stat binary;

	if (request->frame->kind == FRAME_SCRIPT)
		return request->origin.user;
	if (has_checksum(request->frame))
		return 0;
	return find_binary(request, &binary) ? binary.st_uid : UNKNOWN_USER;
}

#define ACCEPTS " (--source-dir accepts it)"
#define BINARY_GONE "cannot be checked: the binary has been rebuilt or removed" ACCEPTS

/* A package's sources are installed after its binaries, but keep their dates. */
static bool is_newer(const char *path, const struct stat *source, const struct stat *binary)
{
	return clock__stamp(source->st_mtim) > clock__stamp(binary->st_mtim) ||
	       (clock__stamp(source->st_ctim) > clock__stamp(binary->st_ctim) &&
		!starts_with(path, "/usr/src/"));
}

/* Only the binary itself tells when it was built. The recording's date is too late. */
static const char *compare_with_binary(const struct source_request *request,
				       const struct stat *source)
{
	const struct frame *frame = request->frame;
	struct stat binary;

	if (!find_binary(request, &binary))
		return BINARY_GONE;
	return is_newer(frame->line_file, source, &binary)
		       ? "may differ from what was built: it changed later" ACCEPTS
		       : NULL;
}

/* The ctime, since a deployment often keeps the files' own dates. */
static const char *compare_with_start(const struct source_request *request,
				      const struct stat *source)
{
	if (!request->origin.started)
		return "cannot be checked: it is not known when this machine loaded it" ACCEPTS;
	return clock__stamp(source->st_ctim) > request->origin.started
		       ? "may differ from what was loaded: the program may be older than its last change" ACCEPTS
		       : NULL;
}

/* clang and rustc record a checksum in DWARF 5. Without one, only the times can tell. */
static const char *find_difference(const struct source_file *file,
				   const struct source_request *request, const struct stat *source)
{
	const uint8_t *recorded = request->frame->line_file_md5;
	uint32_t md5[SOURCE_MD5_SIZE / sizeof(uint32_t)];

	if (has_checksum(request->frame))
		return memcmp(md5_buffer(file->text.data, file->text.size, md5), recorded,
			      sizeof(md5))
			       ? "differs from what was built: its checksum is another"
			       : NULL;
	if (request->directory)
		return NULL;
	return request->frame->kind == FRAME_SCRIPT ? compare_with_start(request, source)
						    : compare_with_binary(request, source);
}

static int split_lines(struct source_file *file)
{
	char *end = file->text.data + file->text.size;

	for (char *line = file->text.data, *next; line < end; line = next + 1) {
		next = memchr(line, '\n', (size_t)(end - line)) ?: end;
		next[next > line && next[-1] == '\r' ? -1 : 0] = '\0';
		if (array__push(&file->lines, line))
			return -ENOMEM;
	}
	return 0;
}

/* A Python function starts with its name or a decorator. A container's file may not be the host's.
 */
static const char *find_misfit(const struct source_file *file, const struct frame *frame)
{
	const char *dot = strrchr(frame->name, '.'), *name = dot ? dot + 1 : frame->name, *line;

	if (file->lines.count < frame->line)
		return "differs from what ran: it is too short";
	if (frame->kind != FRAME_SCRIPT || frame->language != LANGUAGE_PYTHON ||
	    !frame->first_line || frame->first_line > file->lines.count || *name == '<')
		return NULL;
	line = file->lines.items[frame->first_line - 1];
	return strstr(line, name) || strchr(line, '@')
		       ? NULL
		       : "differs from what ran: the function is on another line";
}

int source_file__read(struct source_file *file, const struct source_request *request)
{
	const char *path = request->frame->line_file;
	const uid_t author = author_of(request);
	int fd = request->directory ? open_within(request->directory, path, author) : -ENOENT, ret;
	struct source_request found = *request;
	struct stat status = {0};

	*file = (struct source_file){0};
	if (fd < 0) {
		found.directory = NULL;
		fd = regular_file__open_for(author, path, &status);
	}
	ret = regular_file__read(fd, &file->text);
	buffer__string(&file->text);
	if (ret == -ENOMEM || file->text.failed)
		return -ENOMEM;
	if (ret == -EPERM && author == UNKNOWN_USER && request->frame->kind != FRAME_SCRIPT)
		file->problem = BINARY_GONE;
	else if (ret == -EPERM)
		file->problem =
			"is private, and the code that names it may be another user's" ACCEPTS;
	else if (ret)
		file->problem = ret == -ENOENT ? "is missing" : "cannot be read";
	else
		file->problem = find_difference(file, &found, &status);
	ret = file->problem ? 0 : split_lines(file);
	if (!ret && !file->problem && (file->problem = find_misfit(file, request->frame)))
		file->lines.count = 0;
	return ret;
}

void source_file__release(struct source_file *file)
{
	buffer__release(&file->text);
	free(file->lines.items);
}
