/* A mapped file that is cut short ends no thread that reads it. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/background.h"
#include "elf/mapped_file.h"
#include "support/unit.h"

static void *read_first_byte(void *mapped)
{
	return (void *)(uintptr_t)(*(volatile char *)mapped);
}

static void a_background_thread_reads_zeros_where_the_file_was(void **state)
{
	int own = open("/proc/self/exe", O_RDONLY), copy = memfd_create("copy", 0);
	struct elf_file file;
	pthread_t thread;
	void *mapped, *byte;

	assert_true(sendfile(copy, own, NULL, INT32_MAX) > 0);
	assert_int_equal(elf_file__open(&file, copy), 0);
	mapped = elf_file__map(&file);
	assert_ptr_equal(read_first_byte(mapped), ELFMAG0);
	assert_int_equal(ftruncate(copy, 0), 0);
	assert_int_equal(background__start(&thread, 0, read_first_byte, mapped), 0);
	pthread_join(thread, &byte);
	assert_null(byte);
	munmap(mapped, file.size + 1);
	elf_file__close(&file);
	close(own);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_background_thread_reads_zeros_where_the_file_was),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
