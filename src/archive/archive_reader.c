#include "archive/archive_reader.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "archive/tar.h"
#include "base/clock.h"
#include "base/disk.h"
#include "base/escape.h"
#include "base/hash.h"
#include "base/io.h"
#include "base/regular_file.h"
#include "base/temp_file.h"
#include "elf/build_id.h"

#define MEMBERS_MAX (1 << 20)
#define FILE_SIZE_MAX (16ULL << 30) /* for all but the recording */
#define INDEX_SIZE_MAX (64ULL << 20)

struct unpacked_file {
	int fd;
	char key[]; /* the last two parts of its name, which in a cache are ID/ITEM */
};

struct archive_reader {
	struct table files, answers;
	int recording;
};

struct unpacking {
	struct archive_reader *archive;
	struct tar_reader *tar;
	struct tar_member member;
	const char *name;
	struct error *err;
};

static bool has_key(const void *file, const void *key)
{
	return !strcmp(((const struct unpacked_file *)file)->key, key);
}

static int find_file(const struct archive_reader *archive, const char *key)
{
	const struct unpacked_file *file =
		table__match(&archive->files, hash__bytes(0, key, strlen(key)), has_key, key);

	return file ? file->fd : -ENOENT;
}

static int refuse(const struct unpacking *job, const char *cause)
{
	struct buffer shown = {0};

	escape__text(&shown, job->member.name);
	error__set(job->err, -EBADMSG, "%s is refused: its member '%.200s' %s", job->name,
		   buffer__string(&shown), cause);
	buffer__release(&shown);
	return -EBADMSG;
}

static bool leads_outside(const char *name)
{
	for (const char *at = name; (at = strstr(at, "..")); at++)
		if ((at == name || at[-1] == '/') && (!at[2] || at[2] == '/'))
			return true;
	return *name == '/';
}

static const char *key_of(const char *name)
{
	const char *last = strrchr(name, '/');
	const char *before = last ? memrchr(name, '/', (size_t)(last - name)) : NULL;

	return before ? before + 1 : name + (strncmp(name, "./", 2) ? 0 : 2);
}

static int unpack_failure(const struct unpacking *job, int code)
{
	return error__system(job->err, code, "cannot unpack %s in %s (%s)", job->name,
			     temp_file__directory(),
			     code == -EMFILE ? "raise ulimit -n" : "set TMPDIR");
}

static int copy_member(struct unpacking *job, int fd)
{
	const struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = job->member.mtime}};
	char block[65536];
	ssize_t count;

	if (job->member.size > disk__available(fd))
		return refuse(job, "is larger than the room for temporary files (set TMPDIR)");
	while ((count = tar_reader__read(job->tar, block, sizeof(block))) > 0) {
		int ret = io__write_all(fd, block, (size_t)count, NULL);

		if (ret)
			return unpack_failure(job, ret);
	}
	lseek(fd, 0, SEEK_SET);
	futimens(fd, times);
	fchmod(fd, 0644); /* under sudo, it may be opened again as the caller */
	return (int)count;
}

static int take_member(struct unpacking *job)
{
	const struct tar_member *member = &job->member;
	const char *key = key_of(member->name);
	struct unpacked_file *file;

	if (leads_outside(member->name))
		return refuse(job, "has a path that leads outside");
	/* The cache's links are there for perf. */
	if ((S_ISLNK(member->mode) || S_ISDIR(member->mode)) && !member->size)
		return 0;
	if (!S_ISREG(member->mode))
		return refuse(job, "is not a regular file");
	if (strcmp(key, ARCHIVE_RECORDING) != 0 &&
	    member->size > (strcmp(key, ARCHIVE_INDEX) ? FILE_SIZE_MAX : INDEX_SIZE_MAX))
		return refuse(job, "is too large");
	if (find_file(job->archive, key) >= 0)
		return refuse(job, "is there twice");
	file = malloc(sizeof(*file) + strlen(key) + 1);
	if (!file || table__add(&job->archive->files, hash__bytes(0, key, strlen(key)), file)) {
		free(file);
		return -ENOMEM;
	}
	memcpy(file->key, key, strlen(key) + 1);
	file->fd = temp_file__create();
	return file->fd < 0 ? unpack_failure(job, file->fd) : copy_member(job, file->fd);
}

static int take_members(struct unpacking *job)
{
	struct rlimit files;
	int ret;

	/* Each member takes a descriptor. */
	if (!getrlimit(RLIMIT_NOFILE, &files))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
	for (size_t count = 0; (ret = tar_reader__next(job->tar, &job->member)) > 0; count++)
		if ((ret = count < MEMBERS_MAX ? take_member(job) : refuse(job, "is one too many")))
			break;
	return ret;
}

static uint64_t hash_id(const struct build_id *id)
{
	return hash__bytes(0, id->bytes, id->size);
}

static bool answers(const void *answer, const void *question)
{
	return build_id__equal(&((const struct lookup_answer *)answer)->question, question);
}

static const struct lookup_answer *find_answer(const struct archive_reader *archive,
					       const struct build_id *question)
{
	return table__match(&archive->answers, hash_id(question), answers, question);
}

static int add_answer(struct unpacking *job, const char *line)
{
	struct lookup_answer *answer = malloc(sizeof(*answer));
	int ret = -ENOMEM;

	if (answer &&
	    (!archive_index__parse(answer, line) || find_answer(job->archive, &answer->question)))
		ret = error__set(job->err, -EBADMSG,
				 "%s is a damaged archive: its index is malformed", job->name);
	else if (answer)
		ret = table__add(&job->archive->answers, hash_id(&answer->question), answer);
	if (ret)
		free(answer);
	return ret;
}

static int parse_index(struct unpacking *job, char *text)
{
	struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}};
	uint64_t mtime;
	int ret = 0;

	if (strncmp(text, ARCHIVE_FORMAT, strlen(ARCHIVE_FORMAT)) != 0)
		return error__set(job->err, -ENOEXEC,
				  "%s is an archive in a format that this version cannot read",
				  job->name);
	/* A recording's age decides which files can be its own, and tar keeps only seconds. */
	mtime = strtoull(strsep(&text, "\n") + strlen(ARCHIVE_FORMAT), NULL, 10);
	times[1] = (struct timespec){(time_t)(mtime / NS_PER_SEC), (long)(mtime % NS_PER_SEC)};
	futimens(job->archive->recording, times);
	while (!ret && text && *text)
		ret = add_answer(job, strsep(&text, "\n"));
	return ret;
}

static int read_index(struct unpacking *job)
{
	int fd = find_file(job->archive, ARCHIVE_INDEX), ret;
	struct buffer text = {0};

	job->archive->recording = find_file(job->archive, ARCHIVE_RECORDING);
	if (fd < 0 || job->archive->recording < 0)
		return error__set(job->err, -ENOEXEC,
				  "%s is not from `synthtrace archive`: it has no file %s",
				  job->name, fd < 0 ? ARCHIVE_INDEX : ARCHIVE_RECORDING);
	ret = io__read_all(fd, &text);
	buffer__string(&text);
	ret = ret ?: buffer__status(&text) ?: parse_index(job, text.data);
	buffer__release(&text);
	return ret;
}

struct archive_reader *archive_reader__new(int fd, const struct buffer *start, const char *name,
					   struct error *err)
{
	struct unpacking job = {calloc(1, sizeof(*job.archive)),
				tar_reader__new(fd, start, name, err), .name = name, .err = err};
	int ret = job.archive && job.tar ? take_members(&job) ?: read_index(&job) : -ENOMEM;

	tar_reader__free(job.tar);
	if (!ret)
		return job.archive;
	error__system(err, ret, "cannot read %s", name);
	archive_reader__free(job.archive);
	return NULL;
}

void archive_reader__free(struct archive_reader *archive)
{
	struct lookup_answer *answer;
	struct unpacked_file *file;

	if (!archive)
		return;
	table__for_each(&archive->files, file) {
		io__close(&file->fd);
		free(file);
	}
	table__for_each(&archive->answers, answer)
		free(answer);
	table__release(&archive->files);
	table__release(&archive->answers);
	free(archive);
}

int archive_reader__recording(const struct archive_reader *archive)
{
	return archive->recording;
}

static int open_member(const struct lookup_place *place, const struct build_id *id,
		       enum cache_item item)
{
	char hex[2 * BUILD_ID_MAX + 1], key[sizeof(hex) + 16];
	int fd;

	snprintf(key, sizeof(key), "%s/%s", build_id__format(id, hex),
		 cache_layout__file_name(item));
	fd = find_file(place->context, key);
	return fd < 0 ? fd : regular_file__reopen(fd);
}

static const struct lookup_answer *recall(const struct lookup_place *place,
					  const struct build_id *question)
{
	return find_answer(place->context, question);
}

struct lookup_place archive_reader__place(const struct archive_reader *archive)
{
	return (struct lookup_place){open_member, recall, .context = archive};
}
