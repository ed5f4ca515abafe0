/* Finding the function at an address, against a plain search. */
#include <stdlib.h>

#include "elf/cfi.h"
#include "support/unit.h"

/* A .debug_frame CIE with no augmentation, and then @count functions, some far apart. */
static void make_table(struct cfi *cfi, size_t count, unsigned int *seed)
{
	static const uint8_t common[] = {12, 0, 0, 0,	255, 255, 255, 255,
					 1,  0, 1, 120, 16,  0,	  0,   0};
	uint32_t start = 1;

	*cfi = (struct cfi){CFI_DEBUG_FRAME, .word_size = 4};
	buffer__append(&cfi->section, common, sizeof(common));
	for (size_t i = 0; i < count; i++) {
		const uint32_t size = 1 + (uint32_t)rand_r(seed) % (rand_r(seed) % 16 ? 8 : 2000);
		const uint32_t gap = rand_r(seed) % 2 ? 0 : (uint32_t)rand_r(seed) % 50;

		buffer__append(&cfi->section, (uint32_t[]){12, 0, start, size}, 16);
		start += size + gap;
	}
	assert_int_equal(cfi__index(cfi), 0);
	assert_int_equal(cfi->entries.count, count);
}

static void every_address_has_the_function_that_covers_it(void **state)
{
	unsigned int seed = 1;

	for (size_t count = 0; count < 200; count += 1 + count / 4) {
		uint64_t address = 0;
		struct cfi cfi;

		make_table(&cfi, count, &seed);
		for (size_t i = 0; i < count; i++) {
			const struct cfi_entry *entry = &cfi.entries.items[i];

			for (; address < entry->start + entry->size; address++)
				assert_ptr_equal(cfi__entry_at(&cfi, address),
						 address < entry->start ? NULL : entry);
		}
		assert_null(cfi__entry_at(&cfi, address));
		assert_null(cfi__entry_at(&cfi, UINT64_MAX));
		cfi__release(&cfi);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_address_has_the_function_that_covers_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
