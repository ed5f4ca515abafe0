#include "push/upload.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "formats/report.h"
#include "profile/select.h"

/* With "nanoseconds", this is the name by which both stores know a CPU profile. */
#define SAMPLE_TYPE "cpu"
#define FRAME_STRINGS_SIZE 160
#define STACK_OVERHEAD_SIZE 32

struct upload_maker {
	const char *service;
	unsigned int halvings;
	upload_take_fn *take;
	void *context;
};

void upload__release_stacks(struct upload *upload)
{
	profile__release(&upload->stacks);
	upload->stacks_size = 0;
}

void upload__free(struct upload *upload)
{
	if (!upload)
		return;
	profile__release(&upload->stacks);
	free(upload->service);
	free(upload->pprof);
	free(upload);
}

static int encode(struct upload *upload, const struct sample_kind *kind)
{
	struct printer printer = {.fd = -1, .holds = true};
	struct profile stacks = upload->stacks;
	int ret;

	/* Parca adds up the profiles that have a duration. */
	if (kind->is_level)
		stacks.duration = 0;
	ret = report__pprof(&stacks, &(struct report_style){.no_labels = true}, &printer);

	/* The printer's buffer is mostly empty, and an upload may be queued for hours. */
	upload->size = printer.text.size;
	upload->pprof = ret ? NULL : malloc(upload->size);
	if (upload->pprof)
		memcpy(upload->pprof, printer.text.data, upload->size);
	buffer__release(&printer.text);
	return upload->pprof ? 0 : -ENOMEM;
}

/* A gzip stream ends with it. */
static uint32_t plain_size(const struct upload *upload)
{
	uint32_t size;

	memcpy(&size, (char *)upload->pprof + upload->size - sizeof(size), sizeof(size));
	return le32toh(size);
}

static bool keep_all(const struct profile *from, const struct stack *stack, const void *context)
{
	return true;
}

static int fill(struct upload *upload, const struct profile *from)
{
	const uint32_t event = from->stacks.items[0]->event;
	const struct sample_kind *kind = profile_event__kind(&from->events.items[event]);
	struct profile *stacks = &upload->stacks;

	if (profile__add_selected(stacks, from, &(struct selection){.keeps = keep_all}) ||
	    profile__prepare(stacks, WEIGHT_PERIOD))
		return -ENOMEM;
	upload->date = stacks->date = from->date;
	upload->duration = stacks->duration = from->duration;
	upload->samples = kind->is_level ? 0 : stacks->events.items[event].counts.samples;
	upload->is_memory = kind->unit == UNIT_BYTES;
	upload->stacks_size = stacks->frames.count * (sizeof(struct frame) + FRAME_STRINGS_SIZE);
	for (size_t i = 0; i < stacks->stacks.count; i++)
		upload->stacks_size += sizeof(struct stack) + STACK_OVERHEAD_SIZE +
				       stacks->stacks.items[i]->depth * sizeof(uint32_t);
	return encode(upload, kind);
}

static int make(const struct upload_maker *maker, const struct profile *from);

/*
 * Each half gets half of the time too. Of the profiles that a series has for one millisecond,
 * Pyroscope's queries count only one.
 */
/* NOLINTNEXTLINE(misc-no-recursion): each level has half the stacks */
static int make_halves(const struct upload_maker *maker, const struct profile *from)
{
	struct profile first = *from, second = *from;

	first.stacks.count /= 2;
	first.duration /= 2;
	second.stacks.items += first.stacks.count;
	second.stacks.count -= first.stacks.count;
	second.date += (int64_t)first.duration;
	second.duration -= first.duration;
	return make(maker, &first) ?: make(maker, &second);
}

/* NOLINTNEXTLINE(misc-no-recursion): see make_halves() */
static int make(const struct upload_maker *maker, const struct profile *from)
{
	struct upload *upload;
	int ret;

	if (from->stacks.count > UPLOAD_STACKS_MAX)
		return make_halves(maker, from);
	upload = calloc(1, sizeof(*upload));
	if (!upload)
		return -ENOMEM;
	upload->service = strdup(maker->service);
	upload->halvings = maker->halvings;
	ret = upload->service ? fill(upload, from) : -ENOMEM;
	if (!ret && (plain_size(upload) <= UPLOAD_PLAIN_SIZE_MAX || from->stacks.count == 1)) {
		maker->take(maker->context, upload);
		return 0;
	}
	upload__free(upload);
	return ret ?: make_halves(maker, from);
}

int upload__halve(const struct upload *upload, upload_take_fn *take, void *context)
{
	return make_halves(
		&(struct upload_maker){upload->service, upload->halvings + 1, take, context},
		&upload->stacks);
}

/* Pyroscope would keep the outermost frames, and so give the time to the wrong function. */
static int cut_outer_frames(struct profile *interval, struct stack *stack)
{
	const uint32_t roots = 2,
		       kept = UPLOAD_DEPTH_MAX - 2; /* the service is not sent as a frame */
	int mark;

	if (stack->depth <= UPLOAD_DEPTH_MAX + 1)
		return 0;
	mark = profile__frame(
		interval,
		&(struct frame){.name = FRAME_NAME_TRUNCATED, .file = "", .kind = FRAME_TRUNCATED});
	if (mark < 0)
		return mark;
	stack->frames[roots] = (uint32_t)mark;
	memmove(stack->frames + roots + 1, stack->frames + stack->depth - kept,
		kept * sizeof(*stack->frames));
	stack->depth = roots + 1 + kept;
	return 0;
}

/* A store has a series for each service and event. */
static int compare_series(const void *left, const void *right)
{
	const struct stack *a = *(struct stack *const *)left, *b = *(struct stack *const *)right;

	return COMPARE(a->frames[0], b->frames[0]) ?: COMPARE(a->event, b->event);
}

int uploads__of_interval(struct profile *interval, upload_take_fn *take, void *context)
{
	struct stack **stacks = interval->stacks.items;
	size_t count = interval->stacks.count;
	int ret = 0;

	interval->events.items[0].name = SAMPLE_TYPE;
	for (size_t i = 0; !ret && i < count; i++)
		ret = cut_outer_frames(interval, stacks[i]);
	if (count)
		qsort(stacks, count, sizeof(struct stack *), compare_series);
	for (size_t first = 0, end = 0; !ret && first < count; first = end) {
		struct upload_maker maker = {profile__frame_at(interval, stacks[first], 0)->name, 0,
					     take, context};
		struct profile some = *interval;

		while (end < count && !compare_series(stacks + first, stacks + end))
			end++;
		some.stacks.items += first;
		some.stacks.count = end - first;
		if (!profile_event__kind(&interval->events.items[stacks[first]->event])->on_request)
			ret = make(&maker, &some);
	}
	return ret;
}
