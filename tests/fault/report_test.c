/* The Nth allocation of a report fails, for every N: a clean error, or else the whole report. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/io.h"
#include "formats/diff.h"
#include "profile/stack_filter.h"
#include "formats/html/html.h"
#include "support/failing.h"
#include "support/own_recording.h"
#include "support/unit.h"

WRAP(void *, reallocarray, NULL, ENOMEM, (void *old, size_t count, size_t size), (old, count, size))
WRAP(void *, aligned_alloc, NULL, ENOMEM, (size_t alignment, size_t size), (alignment, size))

/* Returns whether the call that was to fail was reached. */
static bool run(int recording, report_format_fn *format, long nth, struct buffer *text, int *ret)
{
	int fd = memfd_create("report", MFD_CLOEXEC);
	bool failed;

	calls_left = nth;
	*ret = own_recording__report(recording, format, 1, fd);
	failed = calls_left < 0;
	calls_left = -1;
	text->size = 0;
	assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
	assert_int_equal(io__read_all(fd, text), 0);
	close(fd);
	return failed;
}

static int diff_with_itself(const struct profile *profile, const struct report_style *style,
			    struct printer *printer)
{
	struct comparison comparison = {{profile, profile}, .view = &style->view};
	int ret = comparison__make(&comparison);

	ret = ret ?: diff__table(&comparison, style, printer);
	ret = ret ?: diff__json(&comparison, style, printer);
	ret = ret ?: diff__flame_graph(&comparison, style, printer);
	comparison__release(&comparison);
	return ret;
}

static int filtered_table(const struct profile *profile, const struct report_style *style,
			  struct printer *printer)
{
	struct stack_filter filter = {.frames = FRAMES_USER};
	struct profile copy = {0};
	int ret = frame_patterns__add(&filter.hide, "[unknown]", NULL)
			  ?: profile__merge(&copy, profile, NULL);

	ret = ret ?: stack_filter__apply(&filter, &copy, NULL) ?: profile__prepare(&copy, WEIGHT_AUTO);
	ret = ret ?: report__table(&copy, style, printer);
	profile__release(&copy);
	stack_filter__release(&filter);
	return ret;
}

/* Only the first format goes through them all: the calls before the writing are the same. */
static void no_format_leaves_something_out_silently(void **state)
{
	static report_format_fn *const formats[] = {
		report__table, report__folded,	 report__json,	 report__pprof, report__flame_graph,
		report__html,  diff_with_itself, filtered_table, NULL};
	const long writing_at_most = 60;
	int recording = own_recording__make(PERFDATA_FILE, 6), ret;
	struct buffer whole = {0}, text = {0};
	long first = 0, nth;

	for (report_format_fn *const *format = formats; *format; format++) {
		run(recording, *format, -1, &whole, &ret);
		assert_int_equal(ret, 0);
		for (nth = first; run(recording, *format, nth, &text, &ret); nth++)
			assert_true(ret == -ENOMEM || (!ret && text.size == whole.size &&
						       !memcmp(text.data, whole.data, text.size)));
		assert_true(nth > writing_at_most && nth > first);
		first = first ?: nth - writing_at_most;
	}
	buffer__release(&whole);
	buffer__release(&text);
	close(recording);
}

static void a_stream_leaves_nothing_out_silently(void **state)
{
	int recording = own_recording__make(PERFDATA_PIPE, 6), ret;
	struct buffer whole = {0}, text = {0};

	run(recording, report__folded, -1, &whole, &ret);
	assert_true(!ret && whole.size);
	assert_int_equal(dup2(recording, STDIN_FILENO), STDIN_FILENO);
	for (long nth = 0; run(STDIN_FILENO, report__folded, nth, &text, &ret); nth++)
		assert_true(ret == -ENOMEM || (!ret && text.size == whole.size &&
					       !memcmp(text.data, whole.data, text.size)));
	assert_int_equal(ret, 0);
	assert_string_equal(buffer__string(&text), buffer__string(&whole));
	buffer__release(&whole);
	buffer__release(&text);
	close(recording);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_format_leaves_something_out_silently),
		cmocka_unit_test(a_stream_leaves_nothing_out_silently),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
