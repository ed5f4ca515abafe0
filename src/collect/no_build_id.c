#include "collect/no_build_id.h"

#include <stdlib.h>

#include "base/escape.h"
#include "base/io.h"

/* The job that finds what a path leads to now. */
struct path_check {
	struct file_job file;
	struct file_stamps found; /* zero for nothing */
};

struct sampled_file {
	struct binary *binary;
	struct file_stamps version; /* at the first hit */
	struct path_check *check;
};

static struct file_stamps version_of(const struct stat *status)
{
	return (struct file_stamps){status->st_dev, status->st_ino, (uint64_t)status->st_size,
				    clock__stamp(status->st_mtim), clock__stamp(status->st_ctim)};
}

/* The ctime counts, since cp -p can leave all the rest as it was. */
static bool same_version(const struct file_stamps *a, const struct file_stamps *b)
{
	return a->device == b->device && a->inode == b->inode && a->size == b->size &&
	       a->mtime == b->mtime && a->ctime == b->ctime;
}

int no_build_id__note(struct no_build_id *all, struct image *image, const struct stat *status)
{
	struct binary *binary = binary_store__get(all->store, image);

	if (!binary)
		return -ENOMEM;
	binary->stamps = version_of(status);
	return 0;
}

int no_build_id__hit(struct no_build_id *all, struct binary *binary)
{
	if (binary->sampled || !binary->stamps.ctime)
		return 0;
	if (array__push(&all->sampled, ((struct sampled_file){binary, binary->stamps, NULL})))
		return -ENOMEM;
	binary->sampled = true;
	binary->pins++;
	return 0;
}

static void follow_path(void *context)
{
	struct path_check *check = context;
	struct stat status;
	int fd = file_locator__find_here(check->file.ref.mapping.image->name, &status);

	if (fd >= 0)
		check->found = version_of(&status);
	io__close(&fd);
}

/* Without an answer in time, it counts as changed. */
static bool is_unchanged(struct no_build_id *all, const struct sampled_file *file)
{
	return file_job__wait(all->pool, &file->check->file.job, &all->waits) &&
	       same_version(&file->check->found, &file->version);
}

static void warn(struct no_build_id *all, const struct sampled_file *file)
{
	struct buffer name = {0};

	if (all->warned)
		return;
	all->warned = true;
	escape__text(&name, file->binary->image->info.name);
	notifier__warn(
		all->notifier,
		"%.800s has no build-id and %s, so perf cannot name its samples; link it with --build-id",
		buffer__string(&name),
		job__done(&file->check->file.job) ? "was changed or removed during the recording"
						  : "its file system is not answering");
	buffer__release(&name);
}

static int list_as_unreached(const struct image *image,
			     int (*list)(void *context, struct image *image), void *context)
{
	struct image_info info = image->info;
	struct image *marked;
	int ret;

	info.build_id = build_id__unreached();
	marked = image__new(&info);
	ret = marked ? list(context, marked) : -ENOMEM;
	image__put(marked);
	return ret;
}

int no_build_id__list_changed(struct no_build_id *all,
			      int (*list)(void *context, struct image *image), void *context)
{
	int ret = 0;

	for (size_t i = 0; i < all->sampled.count && !ret; i++) {
		struct sampled_file *file = &all->sampled.items[i];
		struct mapping_ref ref = {.mapping.image = file->binary->image};

		file->check = file_job__new(sizeof(*file->check), NULL, LANE_READ, ref, follow_path,
					    NULL);
		if (file->check)
			pool__submit(all->pool, &file->check->file.job);
		else
			ret = -ENOMEM;
	}
	for (size_t i = 0; i < all->sampled.count; i++) {
		struct sampled_file *file = &all->sampled.items[i];

		if (!ret && file->check && !is_unchanged(all, file)) {
			warn(all, file);
			ret = list_as_unreached(file->binary->image, list, context);
		}
		if (file->check)
			pool__drop(all->pool, &file->check->file.job);
		file->binary->sampled = false;
		file->binary->pins--;
	}
	all->sampled.count = 0;
	return ret;
}

void no_build_id__release(struct no_build_id *all)
{
	free(all->sampled.items);
}
