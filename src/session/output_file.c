#include "session/output_file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/macros.h"
#include "base/parse.h"
#include "base/strings.h"
#include "base/trust.h"
#include "session/output_state.h"

#define PIPE_SIZE (1024 * 1024) /* the most that Linux gives without privilege */
#define FIRST_BYTES 1024

/* Opening these paths would lose the offset and O_APPEND, and fails for a socket. */
static int descriptor_named(const char *path)
{
	static const char *const standard[] = {"/dev/stdin", "/dev/stdout", "/dev/stderr"};
	static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
	uint64_t fd;

	if (!strcmp(path, "-"))
		return STDOUT_FILENO;
	for (size_t i = 0; i < ARRAY_SIZE(standard); i++)
		if (!strcmp(path, standard[i]))
			return (int)i;
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		if (starts_with(path, folders[i]) &&
		    parse__number(path + strlen(folders[i]), 0, INT_MAX, &fd))
			return (int)fd;
	return -1;
}

/* Takes @fd, the result of a call that sets errno, as an output that is written where it is. */
static int adopt(struct output_file *file, int fd)
{
	struct stat status, standard;
	int flags;

	if (fd < 0)
		return -errno;
	file->fd = fd;
	io__close(&file->dir_fd);
	flags = fcntl(fd, F_GETFL);
	if (flags < 0 || fstat(fd, &status))
		return -errno;
	if ((flags & O_ACCMODE) == O_RDONLY)
		return -EBADF;
	file->can_seek = S_ISREG(status.st_mode) && !(flags & O_APPEND) && !status.st_size &&
			 !lseek(fd, 0, SEEK_CUR);
	file->is_terminal = isatty(fd);
	/* Two writers to /dev/null do not disturb each other. */
	file->is_stdout = (!S_ISCHR(status.st_mode) || file->is_terminal) && fd != STDOUT_FILENO &&
			  !fstat(STDOUT_FILENO, &standard) && io__same_inode(&status, &standard);
	return 0;
}

/* Opens a device, a FIFO or another process's descriptor, which was @expected when we looked. */
static int open_in_place(struct output_file *file, const struct stat *expected,
			 struct path_walk *walk)
{
	struct stat status;
	int ret;

	if (S_ISBLK(expected->st_mode))
		return -EINVAL;
	if (!trust__may_receive(expected, walk)) {
		walk->untrusted = true;
		return -EACCES;
	}
	ret = adopt(file,
		    openat(file->dir_fd, file->base, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC));
	if (!ret && (fstat(file->fd, &status) || !io__same_inode(&status, expected)))
		return -ESTALE;
	return ret;
}

/* Makes an empty file of the owner's under a name that nobody else uses. */
static void name_scratch(struct output_file *file)
{
	snprintf(file->scratch, sizeof(file->scratch), ".synthtrace-%d-%llx", getpid(),
		 (unsigned long long)clock__now());
}

/* Neither failure is worth the recording: some file systems have no modes or owners. */
static void set_owner(const struct output_file *file)
{
	fchmod(file->fd, 0600);
	(void)!fchown(file->fd, file->uid, file->gid);
}

static int create_scratch(struct output_file *file)
{
	do {
		name_scratch(file);
		file->fd = openat(file->dir_fd, file->scratch,
				  O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	} while (file->fd < 0 && errno == EEXIST);
	if (file->fd < 0) {
		*file->scratch = '\0';
		return -errno;
	}
	set_owner(file);
	return 0;
}

void output_file__discard(struct output_file *file)
{
	io__close(&file->fd);
	if (*file->scratch)
		unlinkat(file->dir_fd, file->scratch, 0);
	*file->scratch = '\0';
}

/* Only trying tells: access() says yes to root in /proc, and knows nothing of quotas. */
static int probe_folder(struct output_file *file)
{
	int ret = create_scratch(file);

	output_file__discard(file);
	file->can_seek = true;
	return ret;
}

static int open_folder(struct output_file *file, struct path_walk *walk)
{
	char *folder = strndup(file->path, (size_t)(file->base - file->path));
	int fd;

	if (!folder)
		return -ENOMEM;
	fd = trust__find(AT_FDCWD, folder, walk);
	free(folder);
	file->dir_fd = MAX(fd, -1);
	return MIN(fd, 0);
}

static int prepare_path(struct output_file *file, struct path_walk *walk)
{
	struct stat status;
	int ret = *file->path ? open_folder(file, walk) : -ENOENT;
	int target;

	if (ret)
		return ret;
	if (fstatat(file->dir_fd, *file->base ? file->base : ".", &status, AT_SYMLINK_NOFOLLOW))
		return errno == ENOENT ? probe_folder(file) : -errno;

	/* A link that leads nowhere, to a plain file, or where it should not, is an old file. */
	walk->descriptor = false;
	target = S_ISLNK(status.st_mode) ? trust__find(file->dir_fd, file->base, walk) : -1;
	walk->untrusted = false;
	if (target >= 0) {
		ret = fstat(target, &status) ? -errno : 0;
		close(target);
		if (ret)
			return ret;
		if (walk->descriptor)
			return open_in_place(file, &status, walk);
	}
	if (S_ISDIR(status.st_mode))
		return -EISDIR;
	if (S_ISREG(status.st_mode) || S_ISLNK(status.st_mode))
		return probe_folder(file);
	return open_in_place(file, &status, walk);
}

struct output_file *output_file__prepare(const char *path, uid_t uid, gid_t gid, struct error *err)
{
	size_t size = strlen(path) + 1;
	struct output_file *file = calloc(1, sizeof(*file) + size);
	struct path_walk walk = {PATH_WRITE, .owner = uid};
	int descriptor = descriptor_named(path);
	const char *slash;
	int ret;

	if (!file) {
		error__system(err, -ENOMEM, "cannot write %s", path);
		return NULL;
	}
	file->fd = file->dir_fd = -1;
	file->uid = uid;
	file->gid = gid;
	slash = strrchr(memcpy(file->path, path, size), '/');
	file->base = slash ? slash + 1 : file->path;
	if (descriptor >= 0)
		ret = adopt(file, fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
	else
		ret = prepare_path(file, &walk);
	if (!ret)
		return file;
	if (walk.untrusted)
		error__set(err, ret,
			   "cannot write %s: the path has another user's symbolic link or FIFO",
			   path);
	fail(file, ret, err);
	output_file__free(file);
	return NULL;
}

const char *output_file__name(const struct output_file *file)
{
	return strcmp(file->path, "-") ? file->path : "standard output";
}

bool output_file__can_seek(const struct output_file *file)
{
	return file->can_seek;
}

bool output_file__is_ours(const struct output_file *file)
{
	return file->dir_fd >= 0;
}

bool output_file__is_terminal(const struct output_file *file)
{
	return file->is_terminal;
}

bool output_file__is_stdout(const struct output_file *file)
{
	return file->is_stdout;
}

/* An empty file, as mktemp leaves, is not worth the older one that it would push out. */
static int keep_old(struct output_file *file, struct error *err)
{
	struct stat status;
	const char *old;

	if (fstatat(file->dir_fd, file->base, &status, AT_SYMLINK_NOFOLLOW) ||
	    (S_ISREG(status.st_mode) && !status.st_size))
		return 0;
	old = sibling(file, ".old");
	if (!old)
		return fail(file, -ENOMEM, err);
	if (renameat(file->dir_fd, file->base, file->dir_fd, old))
		return error__system(err, -errno, "cannot keep %s as %s", file->path,
				     file->sibling.data);
	return 0;
}

int output_file__stage(struct output_file *file, struct error *err)
{
	int ret;

	if (file->fd >= 0) {
		/* A wider pipe rides out a reader's pauses, as while perf loads symbols. */
		ret = fcntl(file->fd, F_GETPIPE_SZ);
		if (ret > 0 && ret < PIPE_SIZE)
			fcntl(file->fd, F_SETPIPE_SZ, PIPE_SIZE);
		return file->fd;
	}
	ret = output_file__is_ours(file) ? create_scratch(file) : -EBADF;
	return ret ? fail(file, ret, err) : file->fd;
}

int output_file__check_room(struct output_file *file, struct error *err)
{
	struct stat status;
	bool refused = false;

	if (fstat(file->fd, &status))
		return fail(file, -errno, err);
	if (S_ISREG(status.st_mode))
		refused = fallocate(file->fd, FALLOC_FL_KEEP_SIZE, status.st_size, FIRST_BYTES);
	else if (S_ISCHR(status.st_mode) && !file->is_terminal)
		refused = write(file->fd, "", 0);
	/* Any other error only says that it cannot be asked in this way. */
	if (refused && (errno == ENOSPC || errno == EDQUOT || errno == EFBIG))
		return fail(file, -errno, err);
	return 0;
}

static int move_into_place(struct output_file *file, struct error *err)
{
	int ret = *file->scratch ? keep_old(file, err) : 0;

	if (ret || !*file->scratch)
		return ret;
	if (renameat(file->dir_fd, file->scratch, file->dir_fd, file->base))
		return fail(file, -errno, err);
	*file->scratch = '\0';
	return 0;
}

int output_file__stage_unnamed(struct output_file *file, struct error *err)
{
	if (file->fd < 0 && output_file__is_ours(file)) {
		file->fd = openat(file->dir_fd, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
		file->unnamed = file->fd >= 0;
	}
	return output_file__stage(file, err);
}

static int link_scratch(struct output_file *file, struct error *err)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", file->fd);
	name_scratch(file);
	if (linkat(AT_FDCWD, path, file->dir_fd, file->scratch, AT_SYMLINK_FOLLOW)) {
		*file->scratch = '\0';
		return fail(file, -errno, err);
	}
	set_owner(file);
	return 0;
}

int output_file__publish(struct output_file *file, struct error *err)
{
	int ret = (file->unnamed ? link_scratch(file, err) : 0) ?: output_file__close(file, err);

	return ret ? ret : move_into_place(file, err);
}

/* The new file is made first, so the old one stays where it is if that fails. */
int output_file__commit(struct output_file *file, struct error *err)
{
	int ret = output_file__stage(file, err);

	if (ret >= 0)
		ret = move_into_place(file, err);
	return ret ? ret : file->fd;
}

int output_file__close(struct output_file *file, struct error *err)
{
	int fd = file->fd;

	file->fd = -1;
	if (fd >= 0 && close(fd) && errno != EINTR)
		return fail(file, -errno, err);
	return 0;
}

void output_file__free(struct output_file *file)
{
	if (!file)
		return;
	output_file__discard(file);
	io__close(&file->dir_fd);
	buffer__release(&file->sibling);
	free(file->stamps.items);
	free(file);
}
