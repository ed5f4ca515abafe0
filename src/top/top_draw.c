/* Draws the screen of `top`. Every name passes through escape__text() and then put(). */
#include <curses.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/macros.h"
#include "top/top_screen.h"
#include "formats/report.h"

#define FIRST_ROW 3 /* below the title, the totals and the tabs */
#define SHARES_WIDTH 17
#define BAR_WIDTH 10
#define WIDTH_FOR_BARS 72
#define NAME_WIDTH_MAX 72
#define BINARY_WIDTH 24
#define HOT_PERCENT 10
#define WARM_PERCENT 2

enum top_color {
	PAIR_HOT = 1,
	PAIR_WARM,
	PAIR_KERNEL,
	PAIR_JIT,
	PAIR_ACCENT,
};

/* A part of the screen that lists some of the rows. */
struct top_pane {
	const char *title;
	size_t first, count; /* of the view's rows */
	int y, height; /* with the heading */
	size_t *scroll;
};

void top_screen__choose_colors(void)
{
	const char *plain = getenv("NO_COLOR");

	if ((plain && *plain) || !has_colors() || start_color() != OK || use_default_colors() != OK)
		return;
	init_pair(PAIR_HOT, COLOR_RED, -1);
	init_pair(PAIR_WARM, COLOR_YELLOW, -1);
	init_pair(PAIR_KERNEL, COLOR_MAGENTA, -1);
	init_pair(PAIR_JIT, COLOR_GREEN, -1);
	init_pair(PAIR_ACCENT, COLOR_CYAN, -1);
}

static bool has_unicode(void)
{
	return MB_CUR_MAX > 1 && wcwidth(0x2588) == 1;
}

/* Writes escaped text at the cursor, up to the column @end. Longer text ends in a mark. */
static void put_until(int end, attr_t style, const char *text)
{
	int x = getcurx(stdscr), y = getcury(stdscr);
	mbstate_t state = {0};

	/* Writing to the last column would move the cursor to the next line. */
	end = MIN(end, COLS - 1);
	attrset(style);
	while (*text && x < end) {
		wchar_t letter = (uint8_t)*text;
		size_t size = has_unicode() ? mbrtowc(&letter, text, MB_CUR_MAX, &state) : 1;
		bool known = size <= MB_CUR_MAX && (has_unicode() || letter < 0x80);
		int width = known ? wcwidth(letter) : -1;
		char bytes[8];

		/* What the locale cannot show is escaped too. */
		if (width < 0) {
			width = snprintf(bytes, sizeof(bytes), "\\x%02x", (uint8_t)*text);
			size = 1;
			state = (mbstate_t){0};
		} else {
			snprintf(bytes, sizeof(bytes), "%.*s", (int)size, text);
		}
		text += size;
		if (x + width + (*text != '\0') > end) {
			mvaddstr(y, x, has_unicode() ? "…" : "~");
			break;
		}
		addstr(bytes);
		x += width;
	}
	attrset(A_NORMAL);
}

static __attribute__((format(printf, 2, 3))) void put(attr_t style, const char *format, ...)
{
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	put_until(COLS, style, text);
}

static void put_and_release(int end, attr_t style, struct buffer *text)
{
	put_until(end, style, buffer__string(text));
	buffer__release(text);
}

static void start_line(int y, attr_t background)
{
	mvhline(y, 0, ' ' | background, COLS);
	move(y, MIN(1, COLS - 1));
}

static void put_figure(const char *label, attr_t style, double value, int decimals,
		       const char *unit)
{
	put(A_DIM, "%s", label);
	put(A_BOLD | style, "%.*f", decimals, value);
	put(A_DIM, "%s  ", unit);
}

static const struct profile_event *shown_event(const struct top_view *view)
{
	return &view->profile.events.items[view->event];
}

/* How many CPUs it takes to run for that long, or how many threads to wait for that long. */
static double cpus_of(const struct top_view *view, struct counts counts)
{
	return report__percent(counts.period, view->profile.duration) / 100;
}

static bool shows_bytes(const struct top_view *view)
{
	return profile_event__kind(shown_event(view))->unit == UNIT_BYTES;
}

static double mib_of(struct counts counts)
{
	return (double)counts.period / (1 << 20);
}

static void draw_title(struct top_screen *screen)
{
	const attr_t style = COLOR_PAIR(PAIR_ACCENT) | A_REVERSE;
	const struct top_view *view = &screen->view;
	struct buffer text = {0};

	start_line(0, style);
	put(style | A_BOLD, "synthtrace top  ");
	if (view->paused) {
		put(COLOR_PAIR(PAIR_WARM) | A_REVERSE | A_BOLD, " PAUSED ");
		put(style, "  ");
	}
	buffer__printf(&text, "%s in %s", shown_event(view)->name, screen->target);
	top_view__path(view, &text);
	put_and_release(COLS, style, &text);
}

static void draw_totals(const struct top_view *view)
{
	uint64_t lost = view->lost_records + view->lost_samples;
	bool lately = view->profile.lost_records || view->profile.lost_samples;

	start_line(1, A_NORMAL);
	put_figure("last ", 0, (double)view->profile.duration / NS_PER_SEC, 1, " s");
	put_figure("", 0, (double)view->sum.samples, 0, " samples");
	put_figure("lost ",
		   lately ? COLOR_PAIR(PAIR_HOT) | A_REVERSE
		   : lost ? COLOR_PAIR(PAIR_HOT)
			  : 0,
		   (double)lost, 0, "");
	if (shown_event(view)->kind == KIND_CLOCK)
		put_figure("", 0, cpus_of(view, view->sum), 2, " CPUs busy");
	if (profile_event__kind(shown_event(view))->lasts)
		put_figure("", 0, cpus_of(view, view->sum), 1, " threads waiting");
	if (shows_bytes(view))
		put_figure("", 0, mib_of(view->sum), 1, " MiB");
	put_figure("kernel ", COLOR_PAIR(PAIR_KERNEL),
		   report__percent(view->kernel_weight, view->sum.weight), 0, "%");
	put_figure("unknown ", 0, report__percent(view->unknown_weight, view->sum.weight), 0, "%");
}

static void draw_tabs(const struct top_page *page)
{
	start_line(2, A_NORMAL);
	for (int i = 0; i < TOP_TABS; i++) {
		put(COLOR_PAIR(PAIR_ACCENT), "%d ", i + 1);
		put(top_tabs[i].key == page->key ? A_BOLD | A_UNDERLINE : A_DIM, "%s",
		    top_tabs[i].title);
		put(A_NORMAL, "  ");
	}
}

static int name_column(void)
{
	return SHARES_WIDTH + (COLS >= WIDTH_FOR_BARS ? BAR_WIDTH + 1 : 0);
}

static int detail_column(enum profile_key key)
{
	int room = COLS - name_column();

	if (key == KEY_CGROUP)
		return COLS + 1;
	if (key != KEY_SYMBOL)
		return name_column() + MIN(room / 2, key == KEY_BINARY ? 32 : 20);
	return name_column() + MIN(room - MIN(BINARY_WIDTH, room / 3), NAME_WIDTH_MAX);
}

static bool go_to_column(int x)
{
	return x < COLS && move(getcury(stdscr), x) == OK;
}

static attr_t heat_of(double percent)
{
	return percent >= HOT_PERCENT	 ? COLOR_PAIR(PAIR_HOT)
	       : percent >= WARM_PERCENT ? COLOR_PAIR(PAIR_WARM)
					 : A_NORMAL;
}

static void put_bar(attr_t style, double fraction)
{
	static const char *const eighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};

	for (int left = (int)(MIN(fraction, 1) * BAR_WIDTH * 8); left > 0; left -= 8)
		put(style, "%s", has_unicode() ? eighths[MIN(left, 8)] : left >= 4 ? "#" : "");
}

static bool sorts_by_total(struct top_view *view)
{
	return view->by_total || top_page__lists_calls(top_view__page(view));
}

/* The bar shows the column that the rows are sorted by, and is full for the weight @longest. */
static void draw_row(struct top_view *view, const struct row *row, uint64_t longest, attr_t mark)
{
	enum profile_key key = top_view__page(view)->key;
	const struct frame *frame = row->frame;
	double self = report__percent(row->self.weight, view->sum.weight);
	double total = report__percent(row->total.weight, view->sum.weight);
	uint64_t sorted = sorts_by_total(view) ? row->total.weight : row->self.weight;
	attr_t plain = mark & A_REVERSE ? mark : 0;
	attr_t kind = frame->kind == FRAME_KERNEL ? COLOR_PAIR(PAIR_KERNEL)
		      : frame->kind == FRAME_JIT  ? COLOR_PAIR(PAIR_JIT)
						  : A_NORMAL;
	struct buffer text = {0};

	put(plain ?: heat_of(self), "%6.2f%% ", self);
	if (key < KEY_THREAD)
		put(mark, "%6.2f%%", total);
	else if (profile_event__is_time(shown_event(view)))
		put(mark, "%7.2f", cpus_of(view, row->self));
	else if (shows_bytes(view))
		put(mark, "%7.0f", mib_of(row->self));
	if (COLS >= WIDTH_FOR_BARS && go_to_column(SHARES_WIDTH)) {
		mvhline(getcury(stdscr), SHARES_WIDTH, ' ', BAR_WIDTH);
		put_bar(heat_of(report__percent(sorted, view->sum.weight)) ?: A_DIM,
			report__percent(sorted, longest) / 100);
	}
	if (!go_to_column(name_column()))
		return;
	top_view__name(frame, key, &text);
	put_and_release(detail_column(key) - 2, plain ?: mark | kind, &text);
	if (!go_to_column(detail_column(key)))
		return;
	if (key == KEY_BINARY)
		frame__describe_file(frame, &text);
	else if (key == KEY_SYMBOL && *frame->file)
		top_view__name(frame, KEY_BINARY, &text);
	else if (key == KEY_PROCESS || key == KEY_TID)
		buffer__printf(&text, "%d", (int)frame->id);
	put_and_release(COLS, plain ?: A_DIM, &text);
}

static void draw_heading(struct top_view *view, const struct top_pane *pane)
{
	static const char *const details[PROFILE_KEYS] = {[KEY_SYMBOL] = "binary",
							  [KEY_BINARY] = "path",
							  [KEY_PROCESS] = "pid",
							  [KEY_TID] = "tid"};
	const attr_t style = COLOR_PAIR(PAIR_ACCENT) | A_UNDERLINE;
	enum profile_key key = top_view__page(view)->key;
	bool by_total = key < KEY_THREAD && sorts_by_total(view);

	start_line(pane->y, style);
	put(style | (by_total ? 0 : A_BOLD), "%7s ", key < KEY_THREAD ? "self" : "share");
	put(style | (by_total ? A_BOLD : 0), "%7s",
	    key < KEY_THREAD				    ? "total"
	    : shows_bytes(view)				    ? "MiB"
	    : shown_event(view)->kind == KIND_CLOCK	    ? "CPUs"
	    : profile_event__kind(shown_event(view))->lasts ? "waiting"
							    : "");
	if (go_to_column(name_column()))
		put(style, "%s", pane->title);
	if (details[key] && go_to_column(detail_column(key)))
		put(style, "%s", details[key]);
}

static void draw_pane(struct top_view *view, const struct top_pane *pane, uint64_t longest)
{
	size_t cursor = top_view__page(view)->cursor - pane->first, *scroll = pane->scroll;
	size_t room = (size_t)pane->height - 1;

	if (pane->height < 2)
		return;
	draw_heading(view, pane);
	*scroll = MIN(*scroll, pane->count - MIN(pane->count, room));
	if (cursor < pane->count)
		*scroll = MAX(MIN(*scroll, cursor), cursor + 1 - MIN(cursor + 1, room));
	for (size_t i = *scroll; i < MIN(pane->count, *scroll + room); i++) {
		attr_t mark = i == cursor ? A_REVERSE : A_NORMAL;

		start_line(pane->y + 1 + (int)(i - *scroll), mark);
		draw_row(view, &view->rows.items[pane->first + i], longest, mark);
	}
}

/* The function stands between its callers and its callees. A short list leaves the other room. */
static void draw_calls(struct top_screen *screen, int height)
{
	struct top_view *view = &screen->view;
	size_t callees = view->rows.count - view->callers;
	int room = height - 3,
	    above = MIN((int)view->callers + 1, MAX(room / 2, room - (int)callees - 1));
	struct row function = view->function;

	if (room < 0)
		return;
	function.frame = function.frame ?: top_view__page(view)->opened;
	draw_pane(view,
		  &(struct top_pane){"callers", 0, view->callers, FIRST_ROW, above, screen->scroll},
		  function.total.weight);
	start_line(FIRST_ROW + above + 1, A_NORMAL);
	draw_row(view, &function, function.total.weight, A_BOLD);
	draw_pane(view,
		  &(struct top_pane){"callees", view->callers, callees, FIRST_ROW + above + 3,
				     room - above, screen->scroll + 1},
		  function.total.weight);
}

static void draw_list(struct top_screen *screen, int height)
{
	struct top_view *view = &screen->view;
	const struct row *first = view->rows.count ? view->rows.items : &(struct row){0};
	struct top_pane pane = {"", 0, view->rows.count, FIRST_ROW, height, screen->scroll};

	for (int i = 0; i < TOP_TABS; i++)
		if (top_tabs[i].key == top_view__page(view)->key)
			pane.title = top_tabs[i].column;
	draw_pane(view, &pane, view->by_total ? first->total.weight : first->self.weight);
	if (view->rows.count || height < 2)
		return;
	start_line(FIRST_ROW + 1, A_NORMAL);
	put(A_DIM,
	    view->sum.samples ? "No row matches." : "No samples: nothing here has been running.");
}

static void draw_help(int height)
{
	static const char *const keys[][2] = {
		{"1 to 6, Tab", "list symbols, binaries, processes, cgroups, threads or names"},
		{"Up, Down", "move; also j, k, PgUp, PgDn, Home and End"},
		{"Enter, Right", "open a function's callers and callees, or a row's symbols"},
		{"Esc, Left", "clear the filter, or go back"},
		{"/", "list only the rows that have some text"},
		{"t", "sort by total or by self"},
		{"w", "add up the last 5, 30 or 1 intervals"},
		{"e", "show the next of the events that -e or --heap gave"},
		{"o", "show time off the CPU, or on it again; needs --off-cpu"},
		{"p, Space", "pause, or go on"},
		{"f", "save what is shown as a flame graph, in this folder"},
		{"Ctrl-L", "draw the screen again"},
		{"q", "quit"},
		{"", ""},
		{"self", "the share of samples in the function itself"},
		{"total", "the share in it, or in anything that it called"},
	};

	for (int i = 0; i < MIN((int)ARRAY_SIZE(keys), height - 1); i++) {
		start_line(FIRST_ROW + 1 + i, A_NORMAL);
		put(COLOR_PAIR(PAIR_ACCENT), "%-14s", keys[i][0]);
		put(A_NORMAL, "%s", keys[i][1]);
	}
}

/* The selected row in full, since its columns may have cut it. */
static void draw_detail(struct top_screen *screen, int y)
{
	struct top_view *view = &screen->view;
	const struct top_page *page = top_view__page(view);
	const struct frame *frame = view->rows.count ? view->rows.items[page->cursor].frame : NULL;
	struct buffer text = {0};

	start_line(y, A_NORMAL);
	if (screen->notice.size) {
		escape__text(&text, buffer__string(&screen->notice));
		put_and_release(COLS, COLOR_PAIR(PAIR_WARM) | A_BOLD, &text);
		return;
	}
	if (!frame || screen->helping)
		return;
	buffer__printf(&text, "%zu/%zu  ", page->cursor + 1, view->rows.count);
	if (page->key == KEY_SYMBOL && frame->unknown)
		buffer__puts(&text, unknown_reason__text(frame->unknown));
	else if (page->key != KEY_BINARY)
		frame__label(frame, &text);
	buffer__puts(&text, page->key == KEY_BINARY ? "" : "  ");
	frame__describe_file(frame, &text);
	put_and_release(COLS, A_DIM, &text);
}

static void draw_keys(struct top_screen *screen, int y)
{
	static const char *const keys[][2] = {
		{"Enter", "open"}, {"Esc", "back"},	 {"/", "filter"}, {"t", "sort"},
		{"p", "pause"},	   {"f", "flame graph"}, {"?", "help"},	  {"q", "quit"},
	};
	struct buffer text = {0};

	start_line(y, A_NORMAL);
	if (screen->typing) {
		put(COLOR_PAIR(PAIR_ACCENT) | A_BOLD, "filter: ");
		escape__text(&text, top_view__page(&screen->view)->filter);
		put_and_release(COLS, A_NORMAL, &text);
		put(A_REVERSE, " ");
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		put(COLOR_PAIR(PAIR_ACCENT) | A_BOLD, "%s%s", i ? "  " : "", keys[i][0]);
		put(A_NORMAL, " %s", keys[i][1]);
	}
}

/* Returns whether there was any. */
static bool draw_output(const struct terminal *terminal, int y)
{
	struct buffer line = {0}, text = {0};

	terminal__last_line(terminal, &line);
	if (!line.size)
		return false;
	start_line(y, A_NORMAL);
	put(COLOR_PAIR(PAIR_ACCENT), "output: ");
	escape__text(&text, buffer__string(&line));
	put_and_release(COLS, A_NORMAL, &text);
	buffer__release(&line);
	return true;
}

void top_screen__draw(struct top_screen *screen)
{
	int bottom = LINES;

	erase();
	draw_title(screen);
	if (LINES >= FIRST_ROW) {
		draw_totals(&screen->view);
		draw_tabs(top_view__page(&screen->view));
	}
	/* In a low window, the rows come first. */
	if (LINES > FIRST_ROW + 4) {
		draw_keys(screen, --bottom);
		bottom -= draw_output(screen->terminal, bottom - 1);
		draw_detail(screen, --bottom);
	}
	if (screen->helping)
		draw_help(bottom - FIRST_ROW);
	else if (top_page__lists_calls(top_view__page(&screen->view)))
		draw_calls(screen, bottom - FIRST_ROW);
	else
		draw_list(screen, bottom - FIRST_ROW);
	refresh();
}
