#include "collect/copies.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/escape.h"

#define LOCAL_STALL_NS (5 * NS_PER_SEC)
#define REMOTE_STALL_NS NS_PER_SEC
#define LOCAL_DIGESTS_NS (2 * NS_PER_SEC)
#define REMOTE_DIGESTS_NS (100 * NS_PER_MS)
#define FINISH_NS (30 * NS_PER_SEC)

static int start_copy(struct copies *copies, struct binary *binary, struct mapping_ref ref)
{
	if (array__reserve(&copies->running, 1))
		return -ENOMEM;
	binary->copy = copy__new(copies->jobs, binary, ref, copies->keep);
	if (!binary->copy)
		return -ENOMEM;
	binary->pins++;
	binary->copy_pid = ref.pid;
	binary->copy_image = ref.mapping.image->serial;
	copies->running.items[copies->running.count++] = binary;
	pool__submit(copies->pool, &binary->copy->file.job);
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
	bool first = binary->copy_round != copies->round;
	bool wants_digest = binary->code.version && !binary->memory.size;

	if (first && wants_digest) {
		if (array__push(&copies->unlisted, binary))
			return -ENOMEM;
		binary->pins++;
	}
	binary->copy_round = copies->round;
	if (binary->copy) {
		if (ref.pid != binary->copy_pid ||
		    ref.mapping.image->serial != binary->copy_image) {
			image__put(binary->copy->later.mapping.image);
			binary->copy->later = ref;
			image__get(ref.mapping.image);
		}
	} else if ((copies->keep || (wants_digest && !binary->code.digest)) &&
		   (first || is_worth_retrying(binary, &ref))) {
		/* In a new round too: that marks the copy as used, or brings it back. */
		if (start_copy(copies, binary, ref))
			return -ENOMEM;
	}
	return first;
}

static void warn(struct copies *copies, struct copy *copy)
{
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
		notifier__warn(copies->notifier, "cannot keep copies of binaries in %.800s: %s",
			       buffer__string(&name),
			       copy->error == -ENOSPC ? "its disk is nearly full"
						      : strerror(-copy->error));
	else if (copy->outcome == COPY_TOO_BIG)
		notifier__warn(copies->notifier,
			       "no copy of %.800s is kept: it is larger than --buildid-max-size",
			       buffer__string(&name));
	else
		notifier__warn(copies->notifier,
			       "no copy of %.800s is kept: user %u may not read it",
			       buffer__string(&name), copies->jobs->owner.uid);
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
		if (pool__wait(copies->pool, &binary->copy->file.job, NS_PER_MS))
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

static void collect(struct copies *copies, struct binary *binary)
{
	struct copy *copy = binary->copy;

	take_digest(binary);
	set_missing(copies, binary, copy->outcome < COPY_NEEDLESS);
	if (binary->copy_missing)
		warn(copies, copy);
	if (copy->outcome == COPY_MADE) {
		copies->copied++;
		copies->copied_bytes += copy->bytes;
	}
	binary->copy_retry = copy->outcome == COPY_GONE;
	binary->copy = NULL;
	binary->pins--;
	/* Without memory it stays missing, and is counted so. */
	if (copy->later.mapping.image && is_worth_retrying(binary, &copy->later))
		start_copy(copies, binary, copy->later);
	pool__drop(copies->pool, &copy->file.job);
}

void copies__tidy(struct copies *copies)
{
	for (size_t i = 0; i < copies->running.count;) {
		struct binary *binary = copies->running.items[i];

		if (!job__done(&binary->copy->file.job)) {
			i++;
			continue;
		}
		copies->running.items[i] = copies->running.items[--copies->running.count];
		collect(copies, binary);
	}
}

static bool any_local(const struct copies *copies)
{
	for (size_t i = 0; i < copies->running.count; i++)
		if (!remote__holds(&copies->running.items[i]->image->info.file))
			return true;
	return false;
}

void copies__finish(struct copies *copies, uint64_t until)
{
	uint64_t began = clock__now(), moved = began, progress = 0;

	if (!copies->keep)
		return;
	for (copies__tidy(copies); copies->running.count; copies__tidy(copies)) {
		bool done = pool__wait(copies->pool, &copies->running.items[0]->copy->file.job,
				       20 * NS_PER_MS);
		uint64_t now = clock__now(), seen = atomic_load(&copies->jobs->progress);

		if (done || seen != progress)
			moved = now;
		progress = seen;
		if (now >= until || now - began > FINISH_NS || now - moved > LOCAL_STALL_NS ||
		    (now - moved > REMOTE_STALL_NS && !any_local(copies)))
			break;
	}
	copies__tidy(copies);
	if (copies->running.count)
		notifier__warn(
			copies->notifier, "gave up copying %zu of the binaries: %s",
			copies->running.count,
			clock__now() >= until
				? "the run has to end, and a file system is slow or not answering"
				: "a file system is not answering");
	for (size_t i = 0; i < copies->running.count; i++)
		set_missing(copies, copies->running.items[i], true);
}

void copies__release(struct copies *copies)
{
	for (size_t i = 0; i < copies->running.count; i++)
		pool__drop(copies->pool, &copies->running.items[i]->copy->file.job);
	free(copies->running.items);
	free(copies->unlisted.items);
}
