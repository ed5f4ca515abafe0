/* Address spaces through time, against a plain array of pages. */
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/macros.h"
#include "model/model.h"
#include "support/unit.h"

#define PAGE 4096ULL
#define PAGES 300
#define PROCESSES 4
#define STEPS 600
#define SEEDS 12

struct page {
	const struct image *image; /* NULL if unmapped */
	uint64_t offset;
	uint32_t prot;
};

struct world {
	struct page pages[PROCESSES][PAGES];
};

struct trial {
	uint64_t random;
	struct image *images[4];
	struct model *history, *present;
	struct world now;
};

static uint32_t below(struct trial *trial, uint32_t limit)
{
	return (uint32_t)(hash__mix(hash__mix(0, ++trial->random), 1) % limit);
}

static void apply(struct trial *trial, const struct event *event)
{
	assert_int_equal(model__apply(trial->history, event), 0);
	assert_int_equal(model__apply(trial->present, event), 0);
}

static void change_range(struct trial *trial, struct event *event)
{
	uint32_t first = below(trial, PAGES);
	uint32_t length = 1 + below(trial, below(trial, 25) ? 3 : PAGES);
	uint32_t end = MIN(first + length, PAGES);
	struct mapping mapping = {.start = first * PAGE, .end = end * PAGE};

	if (below(trial, 4)) {
		mapping.image = trial->images[below(trial, 60) ? below(trial, 3) : 3];
		mapping.offset = image__has_offsets(mapping.image) ? below(trial, 99) * PAGE : 0;
		mapping.prot = below(trial, 8);
		event->type = EVENT_MAP;
		event->map = mapping;
	} else {
		event->type = EVENT_UNMAP;
		event->unmap.now = mapping;
	}
	for (uint32_t i = first; i < end; i++) {
		struct page *page = &trial->now.pages[event->pid][i];

		*page = (struct page){mapping.image, mapping.offset, mapping.prot};
		if (mapping.image && image__has_offsets(mapping.image))
			page->offset += (i - first) * PAGE;
	}
}

static void step(struct trial *trial, uint64_t time)
{
	uint32_t pid = below(trial, PROCESSES), choice = below(trial, 300);
	uint32_t parent = (pid + 1 + below(trial, PROCESSES - 1)) % PROCESSES;
	struct event event = {.pid = pid, .tid = pid, .time = time};
	struct page *pages = trial->now.pages[pid];

	if (choice < 1) {
		event.type = EVENT_COMM;
		event.comm = (struct comm_event){.name = "next", .exec = true};
		memset(pages, 0, sizeof(trial->now.pages[0]));
	} else if (choice < 8) {
		event.type = EVENT_FORK;
		event.task = (struct task_event){.ppid = parent, .ptid = parent};
		memcpy(pages, trial->now.pages[parent], sizeof(trial->now.pages[0]));
	} else {
		change_range(trial, &event);
	}
	apply(trial, &event);
}

static void check_space(const struct maps *maps, const struct page *pages)
{
	const struct mapping *mapping;
	uint64_t mapped = 0, listed = 0, end = 0;
	bool uncertain = false;

	for (uint64_t i = 0; i < PAGES; i++) {
		mapping = maps__find(maps, i * PAGE + (i % 2 ? PAGE - 1 : 0));
		assert_ptr_equal(mapping ? mapping->image : NULL, pages[i].image);
		if (!mapping)
			continue;
		assert_int_equal(mapping->prot, pages[i].prot);
		assert_int_equal(mapping__clip(*mapping, i * PAGE, UINT64_MAX).offset,
				 pages[i].offset);
		uncertain |= pages[i].image->info.kind == IMAGE_UNCERTAIN;
		mapped += PAGE;
	}
	maps__for_each(maps, mapping) {
		assert_true(end <= mapping->start && mapping->start < mapping->end);
		end = mapping->end;
		listed += mapping->end - mapping->start;
	}
	assert_int_equal(listed, mapped);
	assert_int_equal(maps__uncertain(maps), uncertain);
}

static void check_world(const struct model *model, uint64_t time, const struct world *world)
{
	for (uint32_t pid = 0; pid < PROCESSES; pid++) {
		const struct process *process = model__process(model, pid, time);

		check_space(process ? process__maps(process, time) : NULL, world->pages[pid]);
	}
}

static void run_trial(uint64_t seed, struct world *past)
{
	static const struct image_info infos[] = {
		{.name = "/a", .kind = IMAGE_FILE},
		{.name = "/b", .kind = IMAGE_FILE},
		{.name = IMAGE_NAME_ANON, .kind = IMAGE_ANON},
		{.name = IMAGE_NAME_UNCERTAIN, .kind = IMAGE_UNCERTAIN},
	};
	struct trial trial = {
		.random = seed << 32,
		.history = model__new(MODEL_HISTORY),
		.present = model__new(MODEL_PRESENT),
	};

	for (size_t i = 0; i < ARRAY_SIZE(infos); i++)
		trial.images[i] = image__new(&infos[i]);
	for (uint64_t i = 0; i < STEPS; i++) {
		for (uint32_t count = 1 + below(&trial, 5); count; count--)
			step(&trial, 2 * i);
		past[i] = trial.now;
		check_world(trial.present, 0, &trial.now);
	}
	for (uint64_t i = 0; i < STEPS; i++)
		check_world(trial.history, 2 * i + i % 2, &past[i]);
	model__free(trial.history);
	model__free(trial.present);
	for (size_t i = 0; i < ARRAY_SIZE(infos); i++) {
		assert_int_equal(trial.images[i]->refs, 1);
		image__put(trial.images[i]);
	}
}

static void every_moment_equals_a_page_array(void **state)
{
	struct world *past = calloc(STEPS, sizeof(*past));

	assert_non_null(past);
	for (uint64_t seed = 1; seed <= SEEDS; seed++)
		run_trial(seed, past);
	free(past);
}

/* An unbalanced tree would overflow the stack, or take minutes. */
static void maps_in_address_order_survive_wide_cuts_in_forks(void **state)
{
	const uint64_t count = 200000;
	struct image *image = image__new(&(struct image_info){.name = "/a"});
	struct model *model = model__new(MODEL_HISTORY);

	for (uint64_t i = 0; i < count; i++) {
		struct event map = {.type = EVENT_MAP, .pid = 1, .tid = 1};

		map.map = (struct mapping){i * PAGE, (i + 1) * PAGE, .image = image};
		assert_int_equal(model__apply(model, &map), 0);
	}
	for (uint32_t pid = 2; pid < 5000; pid++) {
		struct event fork = {.type = EVENT_FORK, .pid = pid, .tid = pid, .time = pid};
		struct event unmap = {.type = EVENT_UNMAP, .pid = pid, .tid = pid, .time = pid};
		const struct maps *maps;

		fork.task = (struct task_event){.ppid = 1, .ptid = 1};
		unmap.unmap.now =
			(struct mapping){.start = pid * PAGE, .end = (count - pid) * PAGE};
		assert_int_equal(model__apply(model, &fork), 0);
		assert_int_equal(model__apply(model, &unmap), 0);
		maps = process__maps(model__process(model, pid, pid), pid);
		assert_non_null(maps__find(maps, pid * PAGE - 1));
		assert_int_equal(maps__next(maps, pid * PAGE)->start, (count - pid) * PAGE);
		assert_non_null(model__lookup(model, 1, pid, pid * PAGE));
	}
	model__free(model);
	image__put(image);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_moment_equals_a_page_array),
		cmocka_unit_test(maps_in_address_order_survive_wide_cuts_in_forks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
