#include "base/trust.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/capabilities.h"
#include "base/io.h"
#include "base/parse.h"

#define LINKS_MAX 40 /* the kernel's limit, and so the depth of the recursion */

bool sudo__caller(uid_t *uid, gid_t *gid)
{
	const char *user = getenv("SUDO_UID"), *group = getenv("SUDO_GID");
	uint64_t user_id, group_id;
	bool found = !getuid() && user && group &&
		     parse__number(user, 1, UINT32_MAX - 1, &user_id) &&
		     parse__number(group, 0, UINT32_MAX - 1, &group_id);

	*uid = found ? (uid_t)user_id : (uid_t)-1;
	*gid = found ? (gid_t)group_id : (gid_t)-1;
	return found;
}

static bool is_stranger(uid_t user)
{
	uid_t caller;

	return user && user != geteuid() && !(sudo__caller(&caller, &(gid_t){0}) && user == caller);
}

static bool is_privileged(void)
{
	return !geteuid() ||
	       capabilities__effective() & (1ULL << CAP_DAC_OVERRIDE | 1ULL << CAP_DAC_READ_SEARCH);
}

static int open_at(int dir_fd, const char *name, int flags)
{
	int fd = openat(dir_fd, name, flags | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

static int refuse(int fd, struct path_walk *walk)
{
	io__close(&fd);
	walk->untrusted = true;
	return -EACCES;
}

/* Groups and ACLs are not considered. */
static bool is_open_to(const struct stat *status, uid_t user)
{
	return status->st_uid == user ||
	       status->st_mode & (S_ISDIR(status->st_mode) ? S_IXOTH : S_IROTH);
}

static int walk_from(int dir_fd, const char *path, struct path_walk *walk);

// NOLINTNEXTLINE(misc-no-recursion)
static int follow(int dir_fd, int link_fd, uid_t user, struct path_walk *walk)
{
	bool strange = is_stranger(user) && user != walk->owner && is_privileged();
	char text[PATH_MAX];
	ssize_t length = readlinkat(link_fd, "", text, sizeof(text) - 1);
	struct stat target;
	int fd;

	if (length < 0)
		return -errno;
	if (++walk->links > LINKS_MAX)
		return -ELOOP;
	text[length] = '\0';
	if (strange) {
		walk->stranger = walk->steered && walk->stranger != user ? (uid_t)-1 : user;
		walk->steered = true;
	}
	fd = walk_from(dir_fd, text, walk);
	if (fd >= 0 && strange && walk->use == PATH_WRITE &&
	    (fstat(fd, &target) || target.st_uid != user))
		return refuse(fd, walk);
	return fd;
}

// NOLINTNEXTLINE(misc-no-recursion)
static int step(int dir_fd, const char *name, struct path_walk *walk)
{
	int fd = open_at(dir_fd, name, O_PATH | O_NOFOLLOW);
	bool in_root = walk->use == PATH_READ_IN_ROOT;
	struct statfs system;
	struct stat status;
	int next;

	walk->descriptor = false;
	if (fd < 0)
		return fd;
	if (fstat(fd, &status))
		return refuse(fd, walk);
	if (!S_ISLNK(status.st_mode))
		return walk->steered && walk->use != PATH_WRITE &&
				       !is_open_to(&status, walk->stranger)
			       ? refuse(fd, walk)
			       : fd;
	if (!fstatfs(fd, &system) && system.f_type == PROC_SUPER_MAGIC) {
		/* The text of these is no path; only the kernel can follow them. */
		if (walk->steered || in_root)
			return refuse(fd, walk);
		next = open_at(dir_fd, name, O_PATH);
		walk->descriptor = true;
	} else if (!in_root && faccessat(dir_fd, name, F_OK, AT_EACCESS) && errno == EACCES) {
		next = -EACCES; /* fs.protected_symlinks, which a walk by hand would get around */
	} else {
		next = follow(dir_fd, fd, status.st_uid, walk);
	}
	close(fd);
	return next;
}

static bool leaves_root(int dir_fd, const char *name, const struct path_walk *walk)
{
	struct stat here, root;

	return walk->use == PATH_READ_IN_ROOT && !strcmp(name, "..") &&
	       (fstat(dir_fd, &here) || fstat(walk->root_fd, &root) ||
		io__same_inode(&here, &root));
}

// NOLINTNEXTLINE(misc-no-recursion)
static int walk_from(int dir_fd, const char *path, struct path_walk *walk)
{
	int fd = *path == '/' && walk->use == PATH_READ_IN_ROOT
			 ? open_at(walk->root_fd, ".", O_PATH)
			 : open_at(dir_fd, *path == '/' ? "/" : ".", O_PATH);

	while (fd >= 0 && *(path += strspn(path, "/"))) {
		size_t length = strcspn(path, "/");
		char name[NAME_MAX + 1] = "";
		int next = -ENAMETOOLONG;

		if (length < sizeof(name)) {
			memcpy(name, path, length);
			next = step(fd, leaves_root(fd, name, walk) ? "." : name, walk);
		}
		close(fd);
		fd = next;
		path += length;
	}
	return fd;
}

int trust__find(int dir_fd, const char *path, struct path_walk *walk)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = RESOLVE_NO_SYMLINKS |
			   (walk->use == PATH_READ_IN_ROOT ? RESOLVE_IN_ROOT : 0),
	};
	int fd = (int)syscall(SYS_openat2, dir_fd, *path ? path : ".", &how, sizeof(how));

	/* Most paths have no link, and take this one call. A seccomp filter may refuse it. */
	walk->descriptor = false;
	if (fd >= 0 || errno == ENOENT || errno == ENOTDIR)
		return fd < 0 ? -errno : fd;
	walk->root_fd = dir_fd;
	return walk_from(dir_fd, path, walk);
}

int trust__open(int dir_fd, const char *path, int flags)
{
	struct stat checked, opened;
	int found, fd;

	if (!*path || !is_privileged())
		return open_at(dir_fd, path, flags);
	found = trust__find(dir_fd, path, &(struct path_walk){.use = PATH_READ});
	if (found < 0 || flags == O_PATH)
		return found;
	fd = open_at(dir_fd, path, flags);
	if (fd >= 0 &&
	    (fstat(found, &checked) || fstat(fd, &opened) || !io__same_inode(&checked, &opened))) {
		close(fd);
		fd = -ESTALE;
	}
	close(found);
	return fd;
}

int trust__find_for(uid_t author, const char *path)
{
	struct path_walk walk = {.use = PATH_READ, .steered = true, .stranger = author};
	int start, fd;

	if (!is_privileged() || !is_stranger(author))
		return trust__open(AT_FDCWD, path, O_PATH);
	/* The working directory is ours, and may be closed to the author. */
	start = step(AT_FDCWD, *path == '/' ? "/" : ".", &walk);
	fd = start < 0 ? start : walk_from(start, path, &walk);
	io__close(&start);
	return walk.untrusted ? -EPERM : fd;
}

/* Only root makes devices. In a user namespace even /dev/null seems to be a stranger's. */
bool trust__may_receive(const struct stat *target, const struct path_walk *walk)
{
	return !is_stranger(target->st_uid) || target->st_uid == walk->owner ||
	       (!walk->steered && (walk->descriptor || !S_ISFIFO(target->st_mode)));
}

void process_users__read(struct process_users *users, int dir_fd)
{
	struct buffer text = {0};
	char *at = io__read_file(dir_fd, "status", &text) ? NULL : strstr(text.data, "\nUid:");

	if (at) {
		users->real = (uid_t)strtoul(at + strlen("\nUid:"), &at, 10);
		/* The effective and the saved ID come first. */
		for (int i = 0; i < 3; i++)
			users->for_files = (uid_t)strtoul(at, &at, 10);
	}
	if (!io__read_file(dir_fd, "uid_map", &text) && !strtoul(text.data, &at, 10))
		users->root = (uid_t)strtoul(at, NULL, 10);
	buffer__release(&text);
}

bool trust__speaks_for(int fd, const struct process_users *users)
{
	struct statx file;

	if (statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS, &file))
		return false;
	if (file.stx_uid && (file.stx_uid == users->real || file.stx_uid == users->for_files))
		return true;
	if (is_stranger(file.stx_uid) && file.stx_uid != users->root)
		return false;
	/* A mount or a hard link can give a private file this name without its owner's consent. */
	return file.stx_mode & S_IROTH ||
	       (file.stx_nlink <= 1 && !(file.stx_attributes & STATX_ATTR_MOUNT_ROOT));
}
