#include "archive/archive_writer.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#include "archive/tar.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/macros.h"
#include "binary/build_files.h"

#define FILE_MODE (S_IFREG | 0600)
#define DIRECTORY_MAX 2048

/* The directory of one ID. */
struct packed_entry {
	struct build_id id;
	unsigned int items; /* 1 << item for each that it has */
	uint64_t contents; /* of a binary and its debug file: see contents_of() */
	char path[]; /* within the cache */
};

struct archive_writer {
	struct tar_writer *tar;
	const char *name;
	struct error *err;
	struct table entries;
	struct table answered; /* by a question's hash; the values mean nothing */
	struct buffer index;
	time_t mtime; /* the recording's, and that of members that were no files */
};

struct archive_writer *archive_writer__new(int fd, const char *name, struct error *err)
{
	struct archive_writer *writer = malloc(sizeof(*writer));

	if (writer)
		*writer = (struct archive_writer){tar_writer__new(fd, name, err), name, .err = err};
	if (writer && writer->tar)
		return writer;
	error__system(err, -ENOMEM, "cannot write %s", name);
	free(writer);
	return NULL;
}

void archive_writer__free(struct archive_writer *writer)
{
	struct packed_entry *entry;

	if (!writer)
		return;
	table__for_each(&writer->entries, entry)
		free(entry);
	table__release(&writer->entries);
	table__release(&writer->answered);
	buffer__release(&writer->index);
	tar_writer__free(writer->tar);
	free(writer);
}

static void note_failure(struct archive_writer *writer, int code)
{
	if (code)
		error__system(writer->err, code, "cannot write %s", writer->name);
}

int archive_writer__add_recording(struct archive_writer *writer, int fd, uint64_t offset,
				  uint64_t size, int64_t mtime)
{
	const struct tar_member member = {ARCHIVE_RECORDING, NULL, FILE_MODE, size,
					  mtime / (int64_t)NS_PER_SEC};

	writer->mtime = member.mtime;
	buffer__printf(&writer->index, ARCHIVE_FORMAT "%" PRId64 "\n", mtime);
	return tar_writer__add(writer->tar, &member, NULL, fd, offset);
}

static uint64_t hash_id(const struct build_id *id)
{
	return hash__bytes(0, id->bytes, id->size);
}

static bool has_id(const void *entry, const void *id)
{
	return build_id__equal(&((const struct packed_entry *)entry)->id, id);
}

/* A recording can hold any name, and tar must be able to unpack it inside the cache. */
static const char *directory_for(const char *name)
{
	const char *path = name + strspn(name, "/");
	size_t length;

	for (const char *part = path;; part += length + 1) {
		length = strcspn(part, "/");
		if (length > NAME_MAX || part - path > DIRECTORY_MAX ||
		    !strncmp(part, "..", length) || !strncmp(part, CACHE_LINKS, length))
			return "[other]";
		if (!part[length])
			return path;
	}
}

/* Adds the directory and its link if they are new. NULL after any failure. */
static struct packed_entry *entry_for(struct archive_writer *writer, const char *name,
				      const struct build_id *id)
{
	struct packed_entry *entry = table__match(&writer->entries, hash_id(id), has_id, id);
	char hex[2 * BUILD_ID_MAX + 1], link[CACHE_LINK_SIZE], from[PATH_MAX], to[PATH_MAX];
	const struct tar_member member = {from, to, S_IFLNK | 0777, .mtime = writer->mtime};
	const char *directory = directory_for(name);
	size_t size = strlen(directory) + 1 + sizeof(hex);

	if (entry || writer->err->code)
		return writer->err->code ? NULL : entry;
	entry = calloc(1, sizeof(*entry) + size);
	if (!entry || table__add(&writer->entries, hash_id(id), entry)) {
		note_failure(writer, -ENOMEM);
		free(entry);
		return NULL;
	}
	entry->id = *id;
	snprintf(entry->path, size, "%s/%s", directory, build_id__format(id, hex));
	snprintf(from, sizeof(from), CACHE_HOME_NAME "/%s", cache_layout__link(id, link));
	snprintf(to, sizeof(to), "../../%s", entry->path);
	return tar_writer__add(writer->tar, &member, NULL, -1, 0) ? NULL : entry;
}

/* The contents are @size bytes of @memory, or if that is NULL, all of @fd. */
static void add_item(struct archive_writer *writer, struct packed_entry *entry,
		     enum cache_item item, const void *memory, size_t size, int fd)
{
	struct stat status = {.st_size = (off_t)size, .st_mtime = writer->mtime};
	char name[PATH_MAX];

	if (!entry || (entry->items & 1U << item))
		return;
	entry->items |= 1U << item;
	snprintf(name, sizeof(name), CACHE_HOME_NAME "/%s/%s", entry->path,
		 cache_layout__file_name(item));
	if (!memory && fstat(fd, &status))
		note_failure(writer, -errno);
	if (!writer->err->code)
		tar_writer__add(writer->tar,
				&(struct tar_member){name, NULL, FILE_MODE,
						     (uint64_t)status.st_size, status.st_mtime},
				memory, fd, 0);
}

static void add_answer(struct archive_writer *writer, const struct lookup_answer *answer)
{
	if (table__get(&writer->answered, hash_id(&answer->question)))
		return;
	note_failure(writer, table__put(&writer->answered, hash_id(&answer->question), writer));
	archive_index__format(answer, &writer->index);
}

/* Tells apart the files that have one build ID, such as a stripped copy and its original. */
static uint64_t contents_of(const struct build_files *files)
{
	const struct elf_file *file = &files->main;
	unsigned char block[65536];
	unsigned long sum = 0;

	for (uint64_t at = 0; at < file->size; at += sizeof(block)) {
		size_t size = MIN(file->size - at, sizeof(block));

		if (elf_file__read_at(file, at, block, size))
			sum = crc32_z(sum, block, size);
	}
	return (file->size + files->debug.size) << 32 ^ sum;
}

/* The build ID, under which perf looks, unless there is none or other files have taken it. */
static struct packed_entry *entry_for_binary(struct archive_writer *writer,
					     const struct image_info *image,
					     const struct build_files *files)
{
	const struct build_id *id = files->main.elf ? &files->main.id : &files->debug.id;
	const struct build_id choices[] = {
		*id,
		image->code.digest ? cache_layout__code_id(image->code.digest, id, CACHE_ELF) : *id,
		lookup_key__of_image(image)};
	const uint64_t contents = contents_of(files);

	for (size_t i = 0; i < ARRAY_SIZE(choices); i++) {
		struct packed_entry *entry =
			choices[i].size ? entry_for(writer, image->name, &choices[i]) : NULL;

		if (entry && (!entry->items || entry->contents == contents)) {
			entry->contents = contents;
			return entry;
		}
	}
	return NULL;
}

static void add_binary(struct archive_writer *writer, const struct image_info *image,
		       const struct build_files *files)
{
	const struct elf_file *main = &files->main;
	struct lookup_answer answer = {.unknown = files->missing,
				       .changed_at = files->changed_at,
				       .start = files->start,
				       .presumed = files->presumed};
	struct packed_entry *entry = NULL;

	/* Of the kernel, only the names of sampled functions are packed. */
	if (image->kind == IMAGE_KERNEL)
		return;
	answer.question = lookup_key__of_image(image);
	if (table__get(&writer->answered, hash_id(&answer.question)))
		return;
	if (main->elf || files->debug.elf)
		entry = entry_for_binary(writer, image, files);
	if (entry && main->elf) {
		answer.main = entry->id;
		add_item(writer, entry, image->kind == IMAGE_SPECIAL ? CACHE_VDSO : CACHE_ELF,
			 main->memory, main->size, main->fd);
	}
	if (entry && files->debug.elf) {
		answer.debug = entry->id;
		add_item(writer, entry, CACHE_DEBUG, files->debug.memory, files->debug.size,
			 files->debug.fd);
	}
	add_answer(writer, &answer);
}

static void add_result(void *writer, const struct lookup_result *result)
{
	const struct buffer *bytes = result->bytes;

	if (result->files)
		add_binary(writer, result->image, result->files);
	if (bytes)
		note_failure(writer, buffer__status(bytes));
	if (result->id && (!bytes || bytes->size))
		add_item(writer, entry_for(writer, result->name, result->id), result->item,
			 bytes ? bytes->data : NULL, bytes ? bytes->size : 0, result->fd);
	if (result->answer)
		add_answer(writer, result->answer);
}

struct lookup_observer archive_writer__observer(struct archive_writer *writer)
{
	return (struct lookup_observer){add_result, writer};
}

int archive_writer__finish(struct archive_writer *writer)
{
	const struct tar_member member = {ARCHIVE_INDEX, NULL, FILE_MODE, writer->index.size,
					  writer->mtime};

	note_failure(writer, buffer__status(&writer->index));
	return writer->err->code
		       ?: tar_writer__add(writer->tar, &member, writer->index.data, -1, 0)
			  ?: tar_writer__finish(writer->tar);
}
