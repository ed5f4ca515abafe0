#include "collect/copies.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/escape.h"
#include "collect/copy.h"

#define LOCAL_DIGESTS_NS (2 * NS_PER_SEC)
#define REMOTE_DIGESTS_NS (100 * NS_PER_MS)
#define STREAM_BUDGET ((struct wait_budget){.most = 3 * NS_PER_SEC, .percent = 50})

static void end_copy(void *context, void *job, bool done);

static int start_copy(struct copies *copies, struct binary *binary, struct mapping_ref ref)
{
	struct collector_state *collector = copies->part.collector;
	struct copy *copy = copy__new(binary, ref, collector->keeps_copies);

	if (!copy || job_table__start_background(&collector->jobs, &copy->file, end_copy, copies))
		return -ENOMEM;
	binary->copy = copy;
	binary->pins++;
	binary->copy_pid = ref.pid;
	binary->copy_image = ref.mapping.image->serial;
	return 0;
}

/* Another process may lead to a file that had gone, and another inode of it may be readable. */
static bool is_worth_retrying(const struct binary *binary, const struct mapping_ref *ref)
{
	return (binary->copy_retry && ref->pid != binary->copy_pid) ||
	       (binary->copy_missing && ref->mapping.image->serial > binary->copy_image);
}

int copies__hit(struct copies *copies, struct binary *binary, struct mapping_ref ref)
{
	struct collector_state *collector = copies->part.collector;
	bool first = binary->copy_round != copies->files + 1;
	bool wants_digest = binary->code.version && !binary->memory.size;

	if (!copies->for_stream.most)
		copies->for_stream = STREAM_BUDGET;
	if (first && wants_digest) {
		if (array__push(&copies->unlisted, binary))
			return -ENOMEM;
		binary->pins++;
	}
	binary->copy_round = copies->files + 1;
	if (binary->copy) {
		if (ref.pid != binary->copy_pid ||
		    ref.mapping.image->serial != binary->copy_image) {
			image__put(binary->copy->later.mapping.image);
			binary->copy->later = ref;
			image__get(ref.mapping.image);
		}
	} else if ((collector->keeps_copies || (wants_digest && !binary->code.digest)) &&
		   (first || is_worth_retrying(binary, &ref))) {
		/* For a new file too: that marks the copy as used, or brings it back. */
		if (start_copy(copies, binary, ref))
			return -ENOMEM;
		/* perf looks for a file only once, at its first sample, and only the copy will do.
		 */
		if (collector->streamed && ref.mapping.image->info.code.has_alias)
			job_table__wait(&collector->jobs, &binary->copy->file, &copies->for_stream);
	}
	return first;
}

static void warn(struct copies *copies, struct copy *copy)
{
	const struct notifier *notifier = copies->part.collector->notifier;
	const struct image *image = copy->file.ref.mapping.image;
	struct buffer name = {0};

	/* Few users may read the kernel's addresses; the summary counts files that had gone. */
	if (copy->outcome == COPY_GONE || copies->warned & 1U << copy->outcome ||
	    (copy->outcome == COPY_PRIVATE && image->info.kind == IMAGE_KERNEL))
		return;
	copies->warned |= 1U << copy->outcome;
	escape__text(&name, copy->outcome == COPY_FAILED ? buffer__string(&copy->cache_dir)
							 : image->info.name);
	if (copy->outcome == COPY_FAILED)
		notifier__warn(notifier, "cannot keep copies of binaries in %.800s: %s",
			       buffer__string(&name),
			       copy->error == -ENOSPC ? "its disk is nearly full"
						      : strerror(-copy->error));
	else if (copy->outcome == COPY_TOO_BIG)
		notifier__warn(notifier,
			       "no copy of %.800s is kept: it is larger than --buildid-max-size",
			       buffer__string(&name));
	else
		notifier__warn(
			notifier,
			"no copy of %.800s is kept, only the names of its sampled functions: user %u may not read it",
			buffer__string(&name), copy->file.jobs->owner.uid);
	buffer__release(&name);
}

static void set_missing(struct copies *copies, struct binary *binary, bool missing)
{
	copies->not_copied += (uint64_t)missing - binary->copy_missing;
	binary->copy_missing = missing;
}

static void take_digest(struct binary *binary)
{
	if (binary->copy && atomic_load(&binary->copy->examined))
		binary->code = binary->copy->code;
}

static void await_digest(struct copies *copies, struct binary *binary, uint64_t began)
{
	uint64_t most;

	if (!binary->copy || binary->code.digest)
		return;
	most = remote__holds(&binary->image->info.file) ? REMOTE_DIGESTS_NS : LOCAL_DIGESTS_NS;
	while (!atomic_load(&binary->copy->examined) && clock__now() - began < most)
		if (pool__wait(copies->part.collector->jobs.pool, &binary->copy->file.job,
			       NS_PER_MS))
			break;
}

int copies__list_digests(struct copies *copies, bool wait,
			 int (*list)(void *context, struct image *image), void *context)
{
	uint64_t began = clock__now();
	size_t left = 0;
	int ret = 0;

	for (size_t i = 0; i < copies->unlisted.count; i++) {
		struct binary *binary = copies->unlisted.items[i];

		if (wait)
			await_digest(copies, binary, began);
		take_digest(binary);
		if (binary->code.digest && !ret) {
			const struct image_info info = binary__describe(binary);
			struct image *image = image__new(&info);

			ret = image ? list(context, image) : -ENOMEM;
			image__put(image);
		}
		if (!binary->code.digest && binary->copy && !wait)
			copies->unlisted.items[left++] = binary;
		else
			binary->pins--;
	}
	copies->unlisted.count = left;
	return ret;
}

static void end_copy(void *context, void *job, bool done)
{
	struct copies *copies = context;
	struct copy *copy = job;
	struct binary *binary = copy->binary;

	take_digest(binary);
	binary->copy = NULL;
	binary->pins--;
	set_missing(copies, binary, !done || copy->outcome < COPY_NEEDLESS);
	copies->given_up += !done;
	if (!done)
		return;
	if (binary->copy_missing)
		warn(copies, copy);
	if (copy->outcome == COPY_MADE) {
		copies->copied++;
		copies->copied_bytes += copy->bytes;
	}
	binary->copy_retry = copy->outcome == COPY_GONE;
	binary->copy_private = copy->outcome == COPY_PRIVATE;
	/* Without memory it stays missing, and is counted so. */
	if (copy->later.mapping.image && is_worth_retrying(binary, &copy->later))
		start_copy(copies, binary, copy->later);
}

static void next_file(struct collector_part *part)
{
	((struct copies *)part)->files++;
}

static void release(struct collector_part *part)
{
	free(((struct copies *)part)->unlisted.items);
}

const struct collector_part_ops copies__ops = {.next_file = next_file, .release = release};
