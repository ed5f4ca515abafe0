/* What a page holds, on its way from a profile into the file. */
#pragma once

#include "base/json.h"
#include "formats/diff.h"
#include "formats/html/page_tree.h"

/* Functions, files and so on: the frames that differ in one respect. */
enum page_list {
	LIST_CATEGORIES,
	LIST_FILES,
	LIST_FUNCTIONS,
	LIST_SOURCES,
	PAGE_LISTS,
};

/* One recording or set of them. The steps of the second follow those of the first. */
struct page_side {
	const struct profile *profile;
	struct bounds times; /* of its entries in the log */
	uint32_t from, to; /* its steps */
};

struct page {
	const struct profile *profile; /* a comparison's has the sides as its events */
	const struct comparison *comparison; /* or NULL */
	const struct report_style *style;

	struct page_tree tree;
	struct ranking lists[PAGE_LISTS]; /* of the tree's frames */
	struct sample_log log; /* its stacks are indexes of the tree's paths */
	struct page_side sides[SIDES];
	size_t side_count;
	/* A stack for each thread, which stands for its roots. */
	ARRAY(const struct stack *) tasks;
	uint32_t *task_of_path;
	int *path_of_stack; /* or SAMPLE_LOG_DROPPED */
};

/* Whether the page has that event of a profile. */
static inline bool page__shows(const struct profile_event *event)
{
	return event->shown && event->counts.samples;
}

/* The level of the thread's name, with which the page's stacks begin. */
static inline uint32_t page__thread_level(const struct profile *profile, const struct stack *stack)
{
	return profile__root_count(profile, stack) - 1;
}

/* A string that is safe to show. */
void page__text(struct json *json, const char *key, const char *bytes);
/* The same for @text that is already escaped, which it releases. */
void page__escaped(struct json *json, const char *key, struct buffer *text);

/* These write JSON, which page/types.d.ts describes. 0 or -ENOMEM. */
int page__write_meta(const struct page *page, struct buffer *out);
int page__write_sources(const struct page *page, struct json *json);
int page__write_waits(const struct page *page, struct json *json);
