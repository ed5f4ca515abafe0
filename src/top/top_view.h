/* What the screen of `top` shows: the last intervals, narrowed down to where the user has gone. */
#pragma once

#include "profile/rows.h"

#define TOP_TABS 6
#define TOP_WINDOW_DEFAULT 5
#define TOP_WINDOW_MAX 30
#define TOP_DEPTH_MAX 32
#define TOP_FILTER_SIZE 128

struct top_tab {
	enum profile_key key;
	const char *title, *column;
};

extern const struct top_tab top_tabs[TOP_TABS];

/* A page lists rows by a key. Each but the first was opened from a row of the one before it. */
struct top_page {
	enum profile_key key;
	struct frame *opened; /* that row's; a function has its callers and callees listed */
	enum profile_key opened_by; /* that row's key */
	char filter[TOP_FILTER_SIZE];
	size_t cursor;
	struct frame *selected; /* the cursor follows it; NULL leaves the cursor where it is */
};

/* Set the first page's key and ->window, and zero the rest. */
struct top_view {
	struct top_page pages[TOP_DEPTH_MAX];
	size_t depth; /* the index of the page that is shown */
	size_t window; /* how many intervals are added up */
	uint32_t event;
	bool by_total, paused;

	struct profile *recent[TOP_WINDOW_MAX]; /* the newest first */
	bool has_gap; /* intervals were skipped in a pause */
	uint64_t lost_records, lost_samples; /* since the start */

	bool stale; /* set it after any change above but the cursor's */

	/* top_view__update() makes these. */
	struct profile profile;
	ARRAY(struct row) rows; /* on a function's page: its callers, and then its callees */
	size_t callers;
	struct row function;
	struct counts sum;
	uint64_t kernel_weight, unknown_weight;
};

static inline struct top_page *top_view__page(struct top_view *view)
{
	return &view->pages[view->depth];
}

static inline bool top_page__lists_calls(const struct top_page *page)
{
	return page->opened_by == KEY_SYMBOL;
}

/* Takes over the interval's profile. */
void top_view__add(struct top_view *view, struct profile *interval);
/* Makes the rows again if they are stale. 0 or -ENOMEM. */
int top_view__update(struct top_view *view);

/* Moving and opening need rows that are not stale. */
void top_view__move(struct top_view *view, long rows);
void top_view__switch(struct top_view *view, enum profile_key key);
void top_view__open(struct top_view *view);
void top_view__back(struct top_view *view);

/* Fills the empty @profile with the stacks behind the rows, and prepares it. 0 or -ENOMEM. */
int top_view__stacks(const struct top_view *view, struct profile *profile);

/* Appends, as safe text, what a row of @key is called. */
void top_view__name(const struct frame *frame, enum profile_key key, struct buffer *out);
/* Likewise the rows that were opened on the way here, and the filter. */
void top_view__path(const struct top_view *view, struct buffer *out);

void top_view__release(struct top_view *view);
