/* The preloaded library's tables and the heap's peak, against plain models. */
#include <stdlib.h>

#include "event/heap/heap_facts.h"
#include "preload/address_set.h"
#include "preload/reservations.h"
#include "profile/live_heap.h"
#include "support/unit.h"

#define ADDRESSES 50000
#define PAGES 256
#define PAGE 4096
#define BASE 0x7f0000000000
#define BLOCKS 40
#define MOMENTS 100

static void the_set_holds_what_was_added_through_all_its_growth(void **state)
{
	static bool held[ADDRESSES];
	unsigned int seed = 1;

	for (int i = 0; i < 10 * ADDRESSES; i++) {
		const size_t index = (size_t)rand_r(&seed) % ADDRESSES;
		const uintptr_t address = BASE + (index << (index % 2 ? 4 : 21));

		assert_int_equal(address_set__remove(address), held[index]);
		held[index] = rand_r(&seed) % 4;
		if (held[index])
			assert_true(address_set__add(address) && address_set__may_have(address));
	}
	assert_false(address_set__remove(0));
}

static void mark_pages(void *start, size_t size, void *pages)
{
	for (size_t at = 0; at < size; at += PAGE)
		((int *)pages)[((uintptr_t)start + at - BASE) / PAGE]++;
}

static void each_reserved_page_is_given_back_once(void **state)
{
	bool reserved[PAGES] = {0};
	unsigned int seed = 2;

	for (int i = 0; i < 5000; i++) {
		const size_t from = (size_t)rand_r(&seed) % PAGES;
		const size_t count = (size_t)rand_r(&seed) % (PAGES - from) / (1 + i % 8) + 1;
		const bool reserves = rand_r(&seed) % 2;
		int given[PAGES] = {0};

		reservations__remove((void *)(BASE + from * PAGE), count * PAGE, mark_pages, given);
		if (reserves)
			reservations__add((void *)(BASE + from * PAGE), count * PAGE);
		for (size_t page = 0; page < PAGES; page++) {
			assert_int_equal(given[page], page - from < count && reserved[page]);
			reserved[page] = page - from < count ? reserves : reserved[page];
		}
	}
}

static uint64_t live_at(const struct event *blocks, uint64_t moment)
{
	uint64_t bytes = 0;

	for (int i = 0; i < BLOCKS; i++)
		if (live_heap__has(&(struct profile_filter){.peak = moment}, &blocks[i]))
			bytes += blocks[i].sample.period;
	return bytes;
}

static void no_moment_in_the_span_has_more_than_the_peak(void **state)
{
	for (unsigned int round = 0; round < 100; round++) {
		unsigned int seed = round;
		const uint64_t from = 1 + (uint64_t)rand_r(&seed) % MOMENTS, to = from + round;
		struct heap_lifetime lifetimes[BLOCKS] = {0};
		struct event blocks[BLOCKS];
		heap_steps steps = {0};
		struct heap_step peak;
		uint64_t most = 0;

		for (int i = 0; i < BLOCKS; i++) {
			lifetimes[i].allocated = 1 + (uint64_t)rand_r(&seed) % MOMENTS;
			blocks[i] = (struct event){
				.time = lifetimes[i].allocated + (uint64_t)rand_r(&seed) % 20,
				.sample = {.kind = i % 3 ? KIND_HEAP_FREED : KIND_HEAP_LIVE,
					   .period = 1 + (uint64_t)rand_r(&seed) % 1000,
					   .detail = &lifetimes[i],
					   .detail_size = sizeof(*lifetimes)}};
			assert_int_equal(heap_steps__add(&steps, &blocks[i]), 0);
		}
		peak = heap_steps__peak(&steps, from, to);
		for (uint64_t moment = from; moment <= to; moment++)
			most = live_at(blocks, moment) > most ? live_at(blocks, moment) : most;
		assert_int_equal(peak.bytes, most);
		if (most)
			assert_int_equal(live_at(blocks, peak.time), most);
		free(steps.items);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_set_holds_what_was_added_through_all_its_growth),
		cmocka_unit_test(each_reserved_page_is_given_back_once),
		cmocka_unit_test(no_moment_in_the_span_has_more_than_the_peak),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
