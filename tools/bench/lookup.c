/*
 * How the model scales. Each kind of history is built at three sizes, ten times apart: a lookup
 * that is logarithmic grows by about the same step each time, and a linear one tenfold. "Warm" asks
 * about a few moments spread over the history, and so shows the work alone; "cold" asks about all
 * of them at random, and adds the cache misses of a large one.
 */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/macros.h"
#include "model/model.h"

#define PID 7
#define PAGE 4096ULL
#define LIBRARIES 32
#define LOOKUPS 1000000
#define WARM_MOMENTS 16
#define ROUNDS 3
#define SEED_MAPS 60000
#define CHANGES 2000000

struct history {
	const char *name;
	uint64_t largest;
	/* After step @time, the page that it returns shows the file at offset @time. */
	uint64_t (*step)(struct model *model, struct image *image, uint64_t time);
};

static void need(bool condition, const char *what)
{
	if (!condition) {
		fprintf(stderr, "%s\n", what);
		exit(1);
	}
}

static void apply(struct model *model, struct event event, uint64_t time)
{
	event.pid = event.tid = PID;
	event.time = time;
	need(!model__apply(model, &event), "out of memory");
}

static uint64_t map(struct model *model, struct image *image, uint64_t time, uint64_t page)
{
	struct mapping mapping = {page * PAGE, (page + 1) * PAGE, time, .image = image};

	apply(model, (struct event){EVENT_MAP, .map = mapping}, time);
	return page;
}

static uint64_t load_program(struct model *model, struct image *image, uint64_t time)
{
	for (uint64_t page = 0; page < LIBRARIES; page++)
		map(model, image, time, page);
	return time % LIBRARIES;
}

static uint64_t step_exec(struct model *model, struct image *image, uint64_t time)
{
	apply(model, (struct event){EVENT_COMM, .comm = {"program", true}}, time);
	return load_program(model, image, time);
}

static uint64_t step_reuse_address(struct model *model, struct image *image, uint64_t time)
{
	return time == 1 ? load_program(model, image, time) : map(model, image, time, 0);
}

static uint64_t step_reuse_pid(struct model *model, struct image *image, uint64_t time)
{
	apply(model, (struct event){.type = EVENT_FORK}, time);
	return map(model, image, time, 0);
}

static uint64_t step_add_map(struct model *model, struct image *image, uint64_t time)
{
	return map(model, image, time, time);
}

static double time_lookups(const struct model *model, const uint32_t *pages, uint64_t size,
			   uint64_t moments)
{
	uint64_t best = UINT64_MAX;

	for (int round = 0; round < ROUNDS; round++) {
		uint64_t start = clock__read(CLOCK_THREAD_CPUTIME_ID), spent;

		for (uint64_t i = 0; i < LOOKUPS; i++) {
			uint64_t time = 1 + hash__mix(0, i) % moments * size / moments;
			const struct mapping *found =
				model__lookup(model, PID, time, pages[time] * PAGE);

			need(found && found->offset == time, "a lookup gave the wrong mapping");
		}
		spent = clock__read(CLOCK_THREAD_CPUTIME_ID) - start;
		best = MIN(best, spent);
	}
	return (double)best / LOOKUPS;
}

static size_t heap_in_use(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

static void measure_history(const struct history *history, struct image *image)
{
	double before = 0;

	for (uint64_t size = history->largest / 100; size <= history->largest; size *= 10) {
		uint32_t *pages = calloc(size + 1, sizeof(*pages));
		size_t heap = heap_in_use();
		struct model *model = model__new(MODEL_HISTORY);
		double cost;

		need(pages && model, "out of memory");
		for (uint64_t time = 1; time <= size; time++)
			pages[time] = (uint32_t)history->step(model, image, time);
		cost = time_lookups(model, pages, size, WARM_MOMENTS);
		printf("%-22s %7zu %10zu %8.0f %8.0f", history->name, (size_t)size,
		       (heap_in_use() - heap) / (size_t)size,
		       time_lookups(model, pages, size, size), cost);
		if (before)
			printf(" %9.2f", cost / before);
		printf("\n");
		before = cost;
		model__free(model);
		free(pages);
	}
}

static void measure_present(struct image *image)
{
	struct model *model = model__new(MODEL_PRESENT);
	uint64_t start = clock__read(CLOCK_THREAD_CPUTIME_ID), seeded;

	need(model, "out of memory");
	for (uint64_t i = 0; i < SEED_MAPS; i++)
		map(model, image, 0, 2 * i);
	seeded = clock__read(CLOCK_THREAD_CPUTIME_ID);
	for (uint64_t i = 0; i < CHANGES / 2; i++) {
		uint64_t page = map(model, image, 0, hash__mix(0, i) % SEED_MAPS * 2 + 1);
		struct mapping gone = {.start = page * PAGE, .end = (page + 1) * PAGE};

		apply(model, (struct event){EVENT_UNMAP, .unmap = {.now = gone}}, 0);
	}
	printf("\nthe recorder's model, with %d maps: %.0f ns to seed one, %.0f ns to change one\n",
	       SEED_MAPS, (double)(seeded - start) / SEED_MAPS,
	       (double)(clock__read(CLOCK_THREAD_CPUTIME_ID) - seeded) / CHANGES);
	model__free(model);
}

int main(void)
{
	static const struct history histories[] = {
		{"generations", 10000, step_exec},
		{"reuses of one address", 100000, step_reuse_address},
		{"reuses of one pid", 100000, step_reuse_pid},
		{"maps added one by one", 100000, step_add_map},
	};
	struct image *image = image__new(&(struct image_info){.name = "/file"});

	need(image, "out of memory");
	printf("%-22s %7s %10s %8s %8s %9s\n", "history", "size", "bytes/step", "cold ns",
	       "warm ns", "x before");
	for (size_t i = 0; i < ARRAY_SIZE(histories); i++)
		measure_history(&histories[i], image);
	measure_present(image);
	image__put(image);
	return 0;
}
