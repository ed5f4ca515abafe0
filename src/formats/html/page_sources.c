/* The source files of a page's lines, and if that is asked for, the text around those lines. */
#include <stdlib.h>
#include <unistd.h>

#include "base/macros.h"
#include "formats/html/page.h"
#include "formats/source_file.h"
#include "profile/program_starts.h"

#define CONTEXT_LINES 3U

static int compare_places(const void *left, const void *right, void *context)
{
	const struct frame *a = *(const struct frame *const *)left;
	const struct frame *b = *(const struct frame *const *)right;
	const uint32_t *sources = context;

	return COMPARE(sources[a->index], sources[b->index]) ?: COMPARE(a->line, b->line) ?: COMPARE(a->index, b->index);
}

/* Tabs stay, since source is indented with them. */
static void write_line(struct json *json, uint32_t number, const char *text)
{
	json__begin_array(json, NULL);
	json__uint(json, NULL, number);
	json__string(json, NULL, text);
	json__end_array(json);
}

/* @frames are those of one file, in the order of their lines. */
static int write_text(const struct page *page, const struct frame *const *frames, size_t count,
		      struct json *json)
{
	const struct frame *last = frames[count - 1];
	/* It takes a pass over all stacks to find when a script was started. */
	const bool is_script_here = last->kind == FRAME_SCRIPT && !access(last->line_file, F_OK);
	const struct source_request request = {
		last, page->style->source_dir, page->profile->date,
		is_script_here ? program_starts__origin(page->style->program_starts, page->profile,
							last->file)
			       : (struct program_origin){.user = UNKNOWN_USER}};
	struct source_file file;
	int ret = source_file__read(&file, &request);
	uint32_t next = 1;

	if (file.problem)
		json__string(json, "problem", file.problem);
	json__begin_array(json, "text");
	for (size_t i = 0; i < count; i++) {
		const uint32_t line = frames[i]->line;

		next = MAX(next, line - MIN(line, CONTEXT_LINES));
		for (; next <= MIN((size_t)line + CONTEXT_LINES, file.lines.count); next++)
			write_line(json, next, file.lines.items[next - 1]);
	}
	json__end_array(json);
	source_file__release(&file);
	return ret;
}

int page__write_sources(const struct page *page, struct json *json)
{
	const struct ranking *sources = &page->lists[LIST_SOURCES];
	const size_t count = page->tree.used.frames.count;
	const struct frame **frames = calloc(count + 1, sizeof(struct frame *));
	int ret = 0;

	if (!frames)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		frames[i] = &page->tree.copies[i];
	qsort_r(frames, count, sizeof(struct frame *), compare_places, sources->ranks);
	json__begin_array(json, "sources");
	for (size_t first = 0, end = 0; !ret && first < count; first = end) {
		while (end < count &&
		       sources->ranks[frames[end]->index] == sources->ranks[frames[first]->index])
			end++;
		json__begin_object(json, NULL);
		page__text(json, "path", frames[first]->line_file ?: "");
		if (page->style->with_source && frames[first]->line && frames[first]->line_file)
			ret = write_text(page, frames + first, end - first, json);
		json__end_object(json);
	}
	json__end_array(json);
	free(frames);
	return ret;
}
