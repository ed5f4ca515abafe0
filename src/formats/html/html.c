/* Gathers a page's data, and writes it between the page's markup and its script. */
#include "formats/html/html.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/embed.h"
#include "base/escape.h"
#include "base/macros.h"
#include "base/strings.h"
#include "formats/html/page_data.h"
#include "profile/stack_filter.h"

/* The page counts steps in 32 bits. */
#define SIDE_STEPS_MAX (1U << 29)

#define PAGE_FILE(name) EMBED_FILE("src/formats/html/page/" name)

EMBED(page_markup, PAGE_FILE("page.html"));
EMBED(page_style, PAGE_FILE("page.css"));
/* The modules become one, so their names must differ. main.js comes last, since it runs at once. */
/* clang-format off */
EMBED(page_script,
      PAGE_FILE("about.js") PAGE_FILE("app.js") PAGE_FILE("boxes.js") PAGE_FILE("colors.js")
      PAGE_FILE("data.js") PAGE_FILE("describe.js") PAGE_FILE("details.js") PAGE_FILE("dom.js")
      PAGE_FILE("flame.js") PAGE_FILE("format.js") PAGE_FILE("heatmap.js") PAGE_FILE("keys.js")
      PAGE_FILE("noise.js") PAGE_FILE("ranges.js") PAGE_FILE("rows.js") PAGE_FILE("shape.js")
      PAGE_FILE("state.js") PAGE_FILE("strip.js") PAGE_FILE("table.js") PAGE_FILE("tally.js")
      PAGE_FILE("heap.js") PAGE_FILE("toolbar.js") PAGE_FILE("waits.js") PAGE_FILE("main.js"));
/* clang-format on */

static int order_by_category(const struct frame *a, const struct frame *b, const void *unused)
{
	return COMPARE(page_tree__is_merged(a), page_tree__is_merged(b)) ?: COMPARE(a->kind, b->kind) ?: COMPARE(a->language, b->language) ?: COMPARE(frame__is_script(a), frame__is_script(b));
}

/* Two builds may have two texts at one path. */
static int order_by_source(const struct frame *a, const struct frame *b, const void *unused)
{
	return COMPARE(!a->line, !b->line) ?: strcmp(a->line_file ?: "", b->line_file ?: "") ?: frame__compare_binaries(a, b);
}

static int make_lists(struct page *page)
{
	static const frame_order_fn orders[PAGE_LISTS] = {
		[LIST_CATEGORIES] = order_by_category,
		[LIST_FILES] = frame_order__by_binary,
		[LIST_FUNCTIONS] = frame_order__by_name,
		[LIST_SOURCES] = order_by_source,
	};
	int ret = 0;

	for (size_t i = 0; !ret && i < PAGE_LISTS; i++)
		ret = ranking__make(&page->lists[i], &page->tree.used, orders[i], NULL);
	return ret;
}

/* Tasks are told apart by their first root and their thread, as in write_tasks(). */
static int number_tasks(struct page *page)
{
	const size_t count = page->tree.paths.count;
	struct table firsts = {0}; /* the number of each task's first path */
	int ret = 0;

	page->task_of_path = calloc(count + 1, sizeof(*page->task_of_path));
	if (!page->task_of_path)
		return -ENOMEM;
	for (size_t i = 0; !ret && i < count; i++) {
		const struct stack *stack = page->tree.paths.items[i].stack;
		const uint64_t key = (uint64_t)stack->frames[0] << 32 |
				     stack->frames[page__thread_level(page->profile, stack) - 1];
		const uint32_t *first = table__get(&firsts, key);

		page->task_of_path[i] = first ? *first : (uint32_t)page->tasks.count;
		if (!first)
			ret = array__push(&page->tasks, stack)
				      ?: table__put(&firsts, key, &page->task_of_path[i]);
	}
	table__release(&firsts);
	return ret;
}

static int copy_log(struct page *page)
{
	const size_t count = page->profile->stacks.count;
	int *paths = calloc(count + 1, sizeof(*paths));
	int ret;

	if (!paths)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		paths[i] = SAMPLE_LOG_DROPPED;
	for (uint32_t i = 0; i < page->tree.paths.count; i++)
		paths[page->tree.paths.items[i].stack->index] = (int)i;
	ret = sample_log__merge(&page->log, &page->profile->log, paths);
	page->path_of_stack = paths;
	return ret;
}

static struct page_side *side_of(struct page *page, const struct log_entry *entry)
{
	return &page->sides[page->comparison ? page->tree.paths.items[entry->stack].stack->event
					     : 0];
}

/* The milliseconds before its time that an entry covers. A comparison goes by its first event. */
static uint64_t length_of(struct page *page, const struct log_entry *entry)
{
	const struct profile *profile = side_of(page, entry)->profile;
	uint32_t event = page->comparison ? 0 : page->tree.paths.items[entry->stack].stack->event;

	while (!page__shows(&profile->events.items[event]))
		event++;
	return profile_event__kind(&profile->events.items[event])->lasts
		       ? MIN(entry->period / entry->samples / NS_PER_MS, entry->time)
		       : 0;
}

static void place_sides(struct page *page)
{
	uint64_t step;

	for (size_t i = 0; i < page->log.entries.count; i++) {
		const struct log_entry *entry = &page->log.entries.items[i];
		struct bounds *times = &side_of(page, entry)->times;

		if (entry->time == SAMPLE_LOG_UNTIMED)
			continue;
		bounds__add(times, entry->time);
		bounds__add(times, entry->time - length_of(page, entry));
	}
	for (struct page_side *side = page->sides; side < page->sides + page->side_count; side++)
		while ((side->times.most - side->times.least) / sample_log__step(&page->log) >
		       SIDE_STEPS_MAX)
			page->log.coarseness++;
	step = sample_log__step(&page->log);
	for (struct page_side *side = page->sides; side < page->sides + page->side_count; side++) {
		side->times.least -= side->times.least % step;
		side->from = side == page->sides ? 0 : side[-1].to;
		side->to =
			side->from + (uint32_t)((side->times.most - side->times.least) / step) + 1;
	}
}

/* Turns the log's times into the page's steps. A sample without a time gets the last. */
static int count_steps(struct page *page)
{
	const uint64_t step = sample_log__step(&page->log);
	struct sample_log in_steps;
	int ret;

	for (size_t i = 0; i < page->log.entries.count; i++) {
		struct log_entry *entry = &page->log.entries.items[i];
		const struct page_side *side = side_of(page, entry);

		entry->time = side->from +
			      (MIN(entry->time, side->times.most) - side->times.least) / step;
	}
	in_steps = page->log;
	in_steps.coarseness = 0;
	ret = sample_log__sort(&in_steps);
	page->log.entries = in_steps.entries;
	return ret;
}

/* The modules' imports are all within the one script that they become. */
static void write_script(struct buffer *out)
{
	for (const char *line = page_script, *end; *line; line = end) {
		end = strchrnul(line, '\n');
		end += *end != '\0';
		if (!starts_with(line, "import "))
			buffer__append(out, line, (size_t)(end - line));
	}
}

static int write_page(struct page *page, struct printer *printer)
{
	struct buffer packed = {0}, *out = &printer->text;
	int ret = page_tree__make(&page->tree, page->profile, PAGE_NODES_MAX);

	ret = ret ?: make_lists(page) ?: number_tasks(page) ?: copy_log(page);
	if (!ret)
		place_sides(page);
	ret = ret ?: count_steps(page) ?: page__pack(page, &packed);
	if (!ret) {
		buffer__printf(out,
			       "%s<style>\n%s</style>\n<script id=\"data\" type=\"text/plain\">",
			       page_markup, page_style);
		escape__base64(out, packed.data, packed.size);
		buffer__puts(out, "</script>\n<script type=\"module\">\n");
		write_script(out);
		buffer__puts(out, "</script>\n</html>\n");
	}
	buffer__release(&packed);
	for (size_t i = 0; i < PAGE_LISTS; i++)
		ranking__release(&page->lists[i]);
	page_tree__release(&page->tree);
	free(page->log.entries.items);
	free(page->tasks.items);
	free(page->task_of_path);
	free(page->path_of_stack);
	return ret ?: printer__drain(printer);
}

int report__html(const struct profile *profile, const struct report_style *style,
		 struct printer *printer)
{
	struct page page = {profile, .style = style, .sides = {{.profile = profile}},
			    .side_count = 1};

	return write_page(&page, printer);
}

int diff__html(const struct comparison *comparison, const struct report_style *style,
	       struct printer *printer)
{
	struct page page = {&comparison->both, comparison, style,
			    .sides = {{.profile = comparison->profiles[BEFORE]},
				      {.profile = comparison->profiles[AFTER]}},
			    .side_count = SIDES};

	return write_page(&page, printer);
}
