/* The series of files that --switch-output and --keep-last make. */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/macros.h"
#include "base/strings.h"
#include "session/output_state.h"

#define STAMP_STEP (10 * NS_PER_MS)
#define STAMP_DIGITS 16

/* perf's: local time to a hundredth of a second. Files that come faster borrow from the future. */
static struct stamp next_stamp(struct output_file *file)
{
	struct stamp stamp = {""};
	struct tm local = {0};
	time_t seconds;
	size_t length;

	file->stamped = MAX(clock__read(CLOCK_REALTIME), file->stamped + STAMP_STEP);
	seconds = (time_t)(file->stamped / NS_PER_SEC);
	localtime_r(&seconds, &local);
	length = strftime(stamp.suffix, sizeof(stamp.suffix), ".%Y%m%d%H%M%S", &local);
	snprintf(stamp.suffix + length, sizeof(stamp.suffix) - length, "%02u",
		 (unsigned int)(file->stamped % NS_PER_SEC / STAMP_STEP));
	return stamp;
}

/* Makes room for one more among the last @keep. */
static int drop_oldest(struct output_file *file, unsigned int keep)
{
	while (keep && file->stamps.count >= keep) {
		const char *name = sibling(file, file->stamps.items[0].suffix);

		if (!name)
			return -ENOMEM;
		unlinkat(file->dir_fd, name, 0);
		memmove(file->stamps.items, file->stamps.items + 1,
			--file->stamps.count * sizeof(*file->stamps.items));
	}
	return 0;
}

int output_file__rotate_last(struct output_file *file, unsigned int keep, struct error *err)
{
	struct stat status;
	struct stamp stamp;
	const char *name;
	int ret;

	if (!output_file__is_ours(file))
		return error__set(err, -EINVAL, "cannot switch %s: it is not a plain file",
				  output_file__name(file));
	ret = output_file__close(file, err);
	if (ret)
		return ret;
	if (drop_oldest(file, keep))
		return fail(file, -ENOMEM, err);
	do {
		stamp = next_stamp(file);
		name = sibling(file, stamp.suffix);
	} while (name && !fstatat(file->dir_fd, name, &status, AT_SYMLINK_NOFOLLOW));
	if (!name || (keep && array__push(&file->stamps, stamp)))
		return fail(file, -ENOMEM, err);
	/* Somebody who took the file away does not end a recording that runs all day. */
	if (renameat(file->dir_fd, *file->scratch ? file->scratch : file->base, file->dir_fd,
		     name) &&
	    errno != ENOENT)
		return error__system(err, -errno, "cannot rename %s to %s", file->path,
				     file->sibling.data);
	*file->scratch = '\0';
	return 0;
}

int output_file__rotate(struct output_file *file, unsigned int keep, struct error *err)
{
	int ret = output_file__rotate_last(file, keep, err);

	return ret ? ret : output_file__commit(file, err);
}

const char *output_file__rotated(const struct output_file *file)
{
	return file->stamped ? file->sibling.data : NULL;
}

static bool is_stamped(const char *name, const char *base)
{
	const char *suffix = starts_with(name, base) ? name + strlen(base) : "";

	return *suffix++ == '.' && strspn(suffix, "0123456789") == STAMP_DIGITS &&
	       !suffix[STAMP_DIGITS];
}

uint64_t output_file__count_stamped(const struct output_file *file, uint64_t *bytes)
{
	DIR *folder = io__open_directory(file->dir_fd, ".");
	struct stat status;
	uint64_t count = 0;

	*bytes = 0;
	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		if (!is_stamped(entry->d_name, file->base) ||
		    fstatat(file->dir_fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW))
			continue;
		count++;
		*bytes += (uint64_t)status.st_size;
	}
	if (folder)
		closedir(folder);
	return count;
}
