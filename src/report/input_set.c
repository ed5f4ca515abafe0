#include "report/input_set.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/io.h"
#include "base/macros.h"
#include "base/pool.h"
#include "base/strings.h"

#define ARGUMENTS_NAMED 3
#define ARCHIVE_SUFFIX ".tar.zst"
/* What a recorder makes of the file that it replaces, which is of an earlier run. */
#define REPLACED_SUFFIX ".old"
/* More than most machines have CPUs to spare, since a cold disk or NFS makes them wait. */
#define PROBE_THREADS_MAX 8
#define PATHS_PER_THREAD 128

/* Files that were left out for one reason. */
struct left_out {
	size_t count;
	struct buffer first;
};

/* What a path leads to. */
struct probed_path {
	const char *path;
	int error; /* of stat() */
	bool is_closed; /* it is a file that cannot be opened */
	bool is_folder; /* and not one recording */
	struct stat status;
	struct perfdata_outline outline;
};

struct input_lister {
	struct input_set *set;
	struct left_out repeated, foreign;
	struct error *err;
};

static void leave_out(struct left_out *files, const char *path)
{
	if (!files->count++)
		buffer__puts(&files->first, path);
}

/* Releases @files. */
static void warn_left_out(const struct notifier *notifier, struct left_out *files, const char *one,
			  const char *several)
{
	if (files->count == 1)
		notifier__warn(notifier, "%s %s", buffer__string(&files->first), one);
	else if (files->count)
		notifier__warn(notifier, "%s and %zu more %s", buffer__string(&files->first),
			       files->count - 1, several);
	buffer__release(&files->first);
}

static bool is_inode(const void *listed, const void *wanted)
{
	const struct listed_inode *inode = listed;
	const struct stat *status = wanted;

	return inode->device == status->st_dev && inode->number == status->st_ino;
}

static uint64_t hash_inode(const struct stat *status)
{
	return hash__mix(hash__mix(0, status->st_dev), status->st_ino);
}

static bool has_inode(const struct input_set *set, const struct stat *status)
{
	return table__match(&set->inodes, hash_inode(status), is_inode, status);
}

static int add_inode(struct input_set *set, const struct stat *status)
{
	struct listed_inode *inode = malloc(sizeof(*inode));

	if (inode && !table__add(&set->inodes, hash_inode(status), inode)) {
		*inode = (struct listed_inode){status->st_dev, status->st_ino};
		return 0;
	}
	free(inode);
	return -ENOMEM;
}

static int cannot_open(const struct input_lister *lister, const char *path, int code)
{
	return error__system(lister->err, -code, "cannot open %s", path);
}

static int add_recording(struct input_lister *lister, const struct probed_path *probed)
{
	const char *path = probed->path;
	const struct stat *status = strcmp(path, "-") ? &probed->status : NULL;
	struct listed_recording recording = {
		.outline = probed->outline,
		.once = !status || !(S_ISREG(status->st_mode) || S_ISDIR(status->st_mode)),
		.copy = -1};

	if (status && has_inode(lister->set, status)) {
		leave_out(&lister->repeated, path);
		return 0;
	}
	if (status)
		recording.inode = (struct listed_inode){status->st_dev, status->st_ino};
	recording.path = strdup(path);
	if (!recording.path || array__push(&lister->set->recordings, recording)) {
		free(recording.path);
		return -ENOMEM;
	}
	return status ? add_inode(lister->set, status) : 0;
}

static char *join(const char *folder, const char *name)
{
	char *path;

	return asprintf(&path, "%s%s%s", folder, ends_with(folder, "/") ? "" : "/", name) < 0
		       ? NULL
		       : path;
}

/* `perf record --threads` makes a folder that is one recording, with its header in "data". */
static int probe_folder(struct probed_path *probed)
{
	char *header = join(probed->path, "data"), *part = join(probed->path, "data.0");
	int ret = header && part ? 0 : -ENOMEM;

	probed->is_folder = ret || perfdata__peek(header, &probed->outline) ||
			    !probed->outline.is_perfdata ||
			    (!probed->outline.is_part && access(part, F_OK));
	free(header);
	free(part);
	return ret;
}

static int probe(void *paths, size_t index, unsigned int worker)
{
	struct probed_path *probed = (struct probed_path *)paths + index;

	if (!strcmp(probed->path, "-"))
		return 0;
	if (stat(probed->path, &probed->status))
		probed->error = errno;
	else if (S_ISDIR(probed->status.st_mode))
		return probe_folder(probed);
	else if (S_ISREG(probed->status.st_mode))
		probed->is_closed = perfdata__peek(probed->path, &probed->outline);
	return 0;
}

/* The caller frees the result. NULL without memory. */
static struct probed_path *probe_all(const char *const *paths, size_t count)
{
	struct pool *pool =
		pool__new((unsigned int)MIN(1 + count / PATHS_PER_THREAD, PROBE_THREADS_MAX), 0);
	struct probed_path *probed = calloc(count + 1, sizeof(*probed));

	for (size_t i = 0; probed && i < count; i++)
		probed[i].path = paths[i];
	if (!pool || !probed || pool__for(pool, 0, count, probe, probed)) {
		free(probed);
		probed = NULL;
	}
	pool__free(pool);
	return probed;
}

/* By its name, as logrotate leaves it. Beside its original, it would count that twice. */
static bool is_compressed_recording(const struct probed_path *entry)
{
	static const char *const endings[] = {".gz", ".zst", ".xz", ".bz2", ".lz4"};
	char original[PATH_MAX];

	if (!S_ISREG(entry->status.st_mode) || !strstr(basename(entry->path), ".data") ||
	    strstr(basename(entry->path), ".tar."))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
		if (!ends_with(entry->path, endings[i]))
			continue;
		snprintf(original, sizeof(original), "%.*s",
			 (int)(strlen(entry->path) - strlen(endings[i])), entry->path);
		return !ends_with(original, REPLACED_SUFFIX) && access(original, F_OK);
	}
	return false;
}

/* A file that cannot be opened may be a recording, so its reader has to say what is wrong. */
static bool is_plain_recording(const struct probed_path *entry)
{
	return entry->is_closed || (entry->outline.is_perfdata && !entry->is_folder) ||
	       is_compressed_recording(entry);
}

/* An archive beside plain recordings is most likely one of them again. */
static int add_entries(struct input_lister *lister, const char *folder,
		       const struct probed_path *entries, size_t count)
{
	bool has_plain = false, found = false;
	int ret = 0;

	for (size_t i = 0; i < count; i++)
		has_plain |= is_plain_recording(&entries[i]);
	for (const struct probed_path *entry = entries; !ret && entry < entries + count; entry++) {
		if (has_plain ? is_plain_recording(entry)
			      : S_ISREG(entry->status.st_mode) &&
					ends_with(entry->path, ARCHIVE_SUFFIX)) {
			found = true;
			ret = add_recording(lister, entry);
		} else {
			leave_out(&lister->foreign, entry->path);
		}
	}
	if (ret || found)
		return ret;
	return error__set(lister->err, -ENOENT, "the folder %s holds no recording", folder);
}

/* An output is staged under a hidden name until it is whole. */
static int is_current(const struct dirent *entry)
{
	return *entry->d_name != '.' && !ends_with(entry->d_name, REPLACED_SUFFIX);
}

static int add_folder(struct input_lister *lister, const char *folder)
{
	struct dirent **entries = NULL;
	int count = scandir(folder, &entries, is_current, versionsort), joined = 0, ret;
	struct probed_path *probed = NULL;
	char **paths;

	if (count < 0)
		return cannot_open(lister, folder, errno);
	paths = calloc((size_t)count + 1, sizeof(char *));
	while (paths && joined < count && (paths[joined] = join(folder, entries[joined]->d_name)))
		joined++;
	if (paths && joined == count)
		probed = probe_all((const char *const *)paths, (size_t)count);
	ret = probed ? add_entries(lister, folder, probed, (size_t)count) : -ENOMEM;
	while (joined)
		free(paths[--joined]);
	while (count)
		free(entries[--count]);
	free(probed);
	free(paths);
	free(entries);
	return ret;
}

static int add_paths(struct input_lister *lister, const char *const *paths, size_t count)
{
	struct probed_path *probed = probe_all(paths, count);
	int ret = probed ? 0 : -ENOMEM;

	for (size_t i = 0; !ret && i < count; i++)
		ret = probed[i].error	    ? cannot_open(lister, paths[i], probed[i].error)
		      : probed[i].is_folder ? add_folder(lister, paths[i])
					    : add_recording(lister, &probed[i]);
	free(probed);
	return ret;
}

static bool is_glob(const char *argument)
{
	return strpbrk(argument, "*?[") && access(argument, F_OK);
}

static int add_matches(struct input_lister *lister, const char *pattern)
{
	ARRAY(const char *) paths = {0};
	glob_t matches = {0};
	int ret = glob(pattern, GLOB_TILDE | GLOB_BRACE, NULL, &matches) == GLOB_NOSPACE ? -ENOMEM
											 : 0;

	for (size_t i = 0; !ret && i < matches.gl_pathc; i++)
		if (strstr(pattern, REPLACED_SUFFIX) ||
		    !ends_with(matches.gl_pathv[i], REPLACED_SUFFIX))
			ret = array__push(&paths, matches.gl_pathv[i]);
	if (!ret && !paths.count)
		ret = error__set(lister->err, -ENOENT, "no file matches %s%s", pattern,
				 matches.gl_pathc ? ", apart from *" REPLACED_SUFFIX : "");
	ret = ret ?: add_paths(lister, paths.items, paths.count);
	free(paths.items);
	globfree(&matches);
	return ret;
}

static int set_name(struct input_set *set, const char *const *arguments, size_t count)
{
	for (size_t i = 0; i < (count > ARGUMENTS_NAMED ? 1 : count); i++)
		buffer__printf(&set->name, "%s%s", i ? ", " : "",
			       strcmp(arguments[i], "-") ? arguments[i] : "standard input");
	if (count > ARGUMENTS_NAMED)
		buffer__printf(&set->name, " and %zu more", count - 1);
	buffer__string(&set->name);
	return buffer__status(&set->name);
}

int input_set__list(struct input_set *set, const char *const *arguments, size_t count,
		    const struct notifier *notifier, struct error *err)
{
	struct input_lister lister = {.set = set, .err = err};
	int ret = set_name(set, arguments, count);

	for (size_t first = 0, end = 0; !ret && first < count; first = ++end) {
		while (end < count && !is_glob(arguments[end]))
			end++;
		ret = add_paths(&lister, arguments + first, end - first);
		if (!ret && end < count)
			ret = add_matches(&lister, arguments[end]);
	}
	if (ret)
		lister.repeated.count = lister.foreign.count = 0;
	warn_left_out(notifier, &lister.repeated, "was given twice, and counts once",
		      "were given twice, and count once");
	warn_left_out(notifier, &lister.foreign, "is not a perf.data file, and is left out",
		      "are not perf.data files, and are left out");
	return ret;
}

bool input_set__has(const struct input_set *set, const char *path)
{
	struct stat status;

	return strcmp(path, "-") != 0 && !stat(path, &status) && S_ISREG(status.st_mode) &&
	       has_inode(set, &status);
}

void input_set__release(struct input_set *set)
{
	for (size_t i = 0; i < set->recordings.count; i++) {
		free(set->recordings.items[i].path);
		io__close(&set->recordings.items[i].copy);
	}
	free(set->recordings.items);
	table__free_all(&set->inodes);
	buffer__release(&set->name);
}

bool listed_recording__is_gone(const struct listed_recording *recording)
{
	struct stat status;

	return !recording->once &&
	       (stat(recording->path, &status) ? errno == ENOENT
					       : !is_inode(&recording->inode, &status));
}

bool input_set__may_name(const char *argument)
{
	return !strcmp(argument, "-") || !access(argument, F_OK) || is_glob(argument);
}
