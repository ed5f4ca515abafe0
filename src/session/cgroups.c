#include "session/cgroups.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/io.h"
#include "base/macros.h"
#include "base/strings.h"
#include "procfs/seed.h"

#define DIRECTORY (O_RDONLY | O_DIRECTORY | O_CLOEXEC)
#define DEPTH_MAX 64

struct cgroup_name {
	bool announced;
	bool stale; /* missing at the last look; samples from it may still be queued */
	bool seen;
	char path[];
};

typedef int (*visit_fn)(void *context, int fd, const char *path);

static int open_hierarchy(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char text[2 * PATH_MAX];
	struct mntent mount;
	int fd = -1;

	while (mounts && fd < 0 && getmntent_r(mounts, &mount, text, sizeof(text)))
		if (!strcmp(mount.mnt_type, "cgroup2"))
			fd = open(mount.mnt_dir, DIRECTORY);
	if (mounts)
		endmntent(mounts);
	return fd;
}

static bool is_on(int fd, long magic)
{
	struct statfs fs;

	return fd >= 0 && !fstatfs(fd, &fs) && fs.f_type == magic;
}

int cgroups__open(const char *name, uint64_t *id, struct error *err)
{
	int fd = open(name, DIRECTORY), root, code;
	bool legacy = is_on(fd, CGROUP_SUPER_MAGIC);
	const char *within = name + strspn(name, "/");
	struct stat status;

	if (!is_on(fd, CGROUP2_SUPER_MAGIC)) {
		io__close(&fd);
		root = legacy ? -1 : open_hierarchy();
		if (root < 0)
			return error__set(
				err, -ENOTSUP,
				"cannot trace the cgroup '%s': -G needs the cgroup v2 hierarchy",
				name);
		fd = openat(root, *within ? within : ".", DIRECTORY);
		code = -errno;
		close(root);
		if (fd < 0)
			return error__system(err, code, "cannot find the cgroup '%s'", name);
	}
	if (!is_on(fd, CGROUP2_SUPER_MAGIC) || fstat(fd, &status)) {
		close(fd);
		return error__set(err, -ENOTDIR, "'%s' is not a cgroup", name);
	}
	*id = status.st_ino;
	return fd;
}

/* Cgroups come and go meanwhile, so one that cannot be opened is passed over. */
/* NOLINTNEXTLINE(misc-no-recursion): bounded by DEPTH_MAX */
static int walk(int parent, const char *name, struct buffer *path, int depth, visit_fn visit,
		void *context)
{
	DIR *directory = depth <= DEPTH_MAX ? io__open_directory(parent, name) : NULL;
	size_t size = path->size;
	struct dirent *entry;
	int fd, ret;

	if (!directory)
		return 0;
	fd = dirfd(directory);
	buffer__string(path);
	ret = buffer__status(path) ?: visit(context, fd, size ? path->data : "/");
	while (!ret && (entry = readdir(directory))) {
		if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") ||
		    !strcmp(entry->d_name, ".."))
			continue;
		buffer__printf(path, "/%s", entry->d_name);
		ret = walk(fd, entry->d_name, path, depth + 1, visit, context);
		path->size = size;
	}
	closedir(directory);
	return ret;
}

static int walk_all(int fd, visit_fn visit, void *context)
{
	struct buffer path = {0};
	int ret = walk(fd, ".", &path, 0, visit, context);

	buffer__release(&path);
	return ret;
}

struct unit_search {
	char name[NAME_MAX + 1];
	size_t count; /* of the best matches */
	bool of_system; /* those are the system's own, not a user's or a container's */
	struct buffer paths; /* of those, with " or " between them */
};

/* systemd puts its own units in slices. Anything else above a unit belongs to another manager. */
static bool has_only_slices_above(const char *path)
{
	for (const char *end; (end = strchr(path + 1, '/')); path = end)
		if (!starts_with(memrchr(path, '.', (size_t)(end - path)) ?: "", ".slice/"))
			return false;
	return true;
}

static int match_unit(void *context, int fd, const char *path)
{
	struct unit_search *search = context;
	const char *name = strrchr(path, '/') + 1;
	bool of_system = has_only_slices_above(path);

	/* systemd puts _ before a name that the kernel's files could have, such as io.service. */
	if (strcmp(name + (*name == '_'), search->name) != 0 || of_system < search->of_system)
		return 0;
	if (of_system > search->of_system)
		search->count = search->paths.size = 0;
	search->of_system = of_system;
	buffer__printf(&search->paths, "%s%s", search->count++ ? " or " : "", path);
	return buffer__status(&search->paths);
}

static int find_unit(int root, const char *name, struct buffer *path, struct error *err)
{
	bool has_type = ends_with(name, ".service") || ends_with(name, ".scope") ||
			ends_with(name, ".slice");
	struct unit_search search = {0};
	int ret;

	snprintf(search.name, sizeof(search.name), "%s%s", name, has_type ? "" : ".service");
	ret = walk_all(root, match_unit, &search);
	*path = search.paths;
	if (ret || search.count == 1)
		return ret;
	if (search.count)
		return error__set(err, -EINVAL, "several units are named '%s'; give -G %s",
				  search.name, buffer__string(path));
	return error__set(err, -ENOENT,
			  "cannot find the cgroup '%s', and no unit named %s is running", name,
			  search.name);
}

int cgroups__find(const char *name, struct buffer *path, uint64_t *id, struct error *err)
{
	struct error as_path = {0};
	int fd = cgroups__open(name, id, &as_path), root = -1, ret;

	if (fd == -ENOENT && !strchr(name, '/'))
		root = open_hierarchy();
	if (root >= 0) {
		ret = find_unit(root, name, path, err);
		fd = ret ?: cgroups__open(buffer__string(path), id, err);
	} else if (fd < 0) {
		error__set(err, fd, "%s", as_path.text);
	} else {
		buffer__puts(path, name);
	}
	ret = MIN(fd, 0);
	io__close(&fd);
	io__close(&root);
	buffer__string(path);
	return ret ?: buffer__status(path);
}

static int add_processes(void *context, int fd, const char *path)
{
	struct buffer text = {0};
	int ret = io__read_file(fd, "cgroup.procs", &text);
	bool threaded = ret == -EOPNOTSUPP;
	id_list *pids = context;
	char *end;

	if (threaded)
		ret = io__read_file(fd, "cgroup.threads", &text);
	for (const char *at = text.data; !ret; at = end) {
		uint32_t pid = (uint32_t)strtoul(at, &end, 10);

		if (end == at)
			break;
		/* One outside our PID namespace is listed as 0. */
		if (pid && !(threaded && procfs__leader_of(pid, &pid)))
			ret = array__push(pids, pid);
	}
	buffer__release(&text);
	return ret == -ENOMEM ? ret : 0;
}

int cgroups__list_processes(int fd, id_list *pids)
{
	return walk_all(fd, add_processes, pids);
}

static int put_name(struct cgroup_names *names, uint64_t id, const char *path)
{
	struct cgroup_name *name = table__get(&names->names, id);
	size_t size = strlen(path) + 1;

	if (!name) {
		name = calloc(1, sizeof(*name) + size);
		if (!name || table__put(&names->names, id, name)) {
			free(name);
			return -ENOMEM;
		}
		memcpy(name->path, path, size);
	}
	name->seen = true;
	return 0;
}

static int add_name(void *names, int fd, const char *path)
{
	struct stat status;

	return fstat(fd, &status) ? 0 : put_name(names, status.st_ino, path);
}

static bool drop_if_gone(void *value, void *context)
{
	struct cgroup_name *name = value;

	if (!name->seen && name->stale) {
		free(name);
		return true;
	}
	name->stale = !name->seen;
	name->seen = false;
	return false;
}

int cgroup_names__refresh(struct cgroup_names *names)
{
	int root = open_hierarchy(), ret = root >= 0 ? walk_all(root, add_name, names) : 0;

	io__close(&root);
	table__sweep(&names->names, drop_if_gone, NULL);
	names->listed = names->names.count;
	return ret;
}

int cgroup_names__add(struct cgroup_names *names, const struct cgroup_event *cgroup)
{
	int ret = put_name(names, cgroup->id, cgroup->path);

	if (!ret && names->names.count > names->listed + names->listed / 4 + 256)
		ret = cgroup_names__refresh(names);
	return ret;
}

int cgroup_names__announce(struct cgroup_names *names, struct sample_event *sample,
			   struct tracker *tracker)
{
	uint64_t id = sample->cgroup;
	struct cgroup_name *name = table__get(&names->names, id);
	char unknown[32];
	int ret;

	if (!name) {
		snprintf(unknown, sizeof(unknown), "[cgroup %llu]", (unsigned long long)id);
		ret = cgroup_names__refresh(names) ?: put_name(names, id, unknown);
		if (ret)
			return ret;
		name = table__get(&names->names, id);
	}
	name->seen = true;
	sample->cgroup_path = name->path;
	if (name->announced)
		return 0;
	name->announced = true;
	return tracker__emit(tracker,
			     (struct event){.type = EVENT_CGROUP, .cgroup = {id, name->path}});
}

void cgroup_names__forget_announced(struct cgroup_names *names)
{
	struct cgroup_name *name;

	table__for_each(&names->names, name)
		name->announced = false;
}

void cgroup_names__release(struct cgroup_names *names)
{
	table__free_all(&names->names);
}
