#include "top/top_screen.h"

#include <curses.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"
#include "formats/report.h"

#define KEY_ESCAPE 27
#define KEY_DELETE 127
#define KEYS_NS (20 * NS_PER_MS) /* of working on queued keys, before the screen is drawn again */
#define CONTROL(letter) ((letter)&0x1f)

/* In the present folder, by the time, and never the name of a file that is there. */
static void choose_file_name(char *name, size_t size)
{
	time_t now = time(NULL);
	struct tm local = {0};
	char stamp[32];

	localtime_r(&now, &local);
	strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", &local);
	snprintf(name, size, "flame-%s.svg", stamp);
	for (int number = 2; !access(name, F_OK); number++)
		snprintf(name, size, "flame-%s-%d.svg", stamp, number);
}

static int write_flame_graph(const struct top_screen *screen, struct output_file *file,
			     struct error *err)
{
	struct printer printer = {.fd = output_file__stage(file, err)};
	struct profile profile = {0};
	struct buffer title = {0};
	int ret, flushed;

	if (printer.fd < 0)
		return printer.fd;
	buffer__puts(&title, screen->target);
	top_view__path(&screen->view, &title);
	ret = top_view__stacks(&screen->view, &profile);
	if (!ret && screen->inverts)
		profile__invert(&profile);
	if (!ret)
		ret = report__flame_graph(&profile,
					  &(struct report_style){.title = buffer__string(&title)},
					  &printer);
	flushed = printer__finish(&printer);
	profile__release(&profile);
	buffer__release(&title);
	if (ret || flushed)
		return error__system(err, ret ?: flushed, "cannot write %s",
				     output_file__name(file));
	return output_file__publish(file, err);
}

static void save_flame_graph(struct top_screen *screen)
{
	struct output_file *file;
	struct error err = {0};
	char name[64];
	int ret;

	choose_file_name(name, sizeof(name));
	file = screen->prepare_output(name, &err);
	ret = file ? write_flame_graph(screen, file, &err) : err.code;
	output_file__free(file);
	if (ret)
		buffer__puts(&screen->notice, error__text(&err, ret));
	else
		buffer__printf(&screen->notice, "saved %s", name);
}

static void type_filter(struct top_screen *screen, int key)
{
	char *filter = top_view__page(&screen->view)->filter;
	size_t length = strlen(filter);

	if (key == KEY_ESCAPE || key == CONTROL('u')) {
		length = 0;
	} else if (key == KEY_BACKSPACE || key == KEY_DELETE || key == '\b') {
		while (length && (filter[--length] & 0xc0) == 0x80)
			continue;
	} else if (key >= ' ' && key <= UINT8_MAX && length + 1 < TOP_FILTER_SIZE) {
		filter[length++] = (char)key;
	}
	filter[length] = '\0';
	screen->typing = key != KEY_ESCAPE && key != '\r' && key != '\n' && key != KEY_ENTER;
}

static void next_tab(struct top_view *view, size_t step)
{
	size_t tab = 0;

	while (top_tabs[tab].key != top_view__page(view)->key)
		tab++;
	top_view__switch(view, top_tabs[(tab + step) % TOP_TABS].key);
}

static bool opens_row(int key)
{
	return key == '\r' || key == '\n' || key == KEY_ENTER || key == KEY_RIGHT || key == 'l';
}

/* 0 for a key that does not move the cursor. */
static long rows_moved_by(int key, bool typing)
{
	switch (typing && key <= UINT8_MAX ? 0 : key) {
	case KEY_UP:
	case 'k':
		return -1;
	case KEY_DOWN:
	case 'j':
		return 1;
	case KEY_PPAGE:
		return -LINES / 2;
	case KEY_NPAGE:
		return LINES / 2;
	case KEY_HOME:
	case 'g':
		return INT32_MIN;
	case KEY_END:
	case 'G':
		return INT32_MAX;
	default:
		return 0;
	}
}

static void switch_waits(struct top_screen *screen)
{
	int waits = profile__find_event(&screen->view.profile, KIND_WAIT);

	if (waits < 0)
		buffer__puts(&screen->notice,
			     "to see where threads wait, start top with --off-cpu");
	else
		screen->view.event = screen->view.event == (uint32_t)waits ? 0 : (uint32_t)waits;
}

/* Returns whether the rows must be made again. */
static bool run_key(struct top_screen *screen, int key)
{
	struct top_view *view = &screen->view;

	switch (key) {
	case '1' ... '0' + TOP_TABS:
		top_view__switch(view, top_tabs[key - '1'].key);
		return true;
	case '\t':
	case KEY_BTAB:
		next_tab(view, key == '\t' ? 1 : TOP_TABS - 1);
		return true;
	case KEY_ESCAPE:
	case KEY_LEFT:
	case KEY_BACKSPACE:
	case KEY_DELETE:
	case 'h':
		top_view__back(view);
		return true;
	case 't':
		view->by_total = !view->by_total;
		return true;
	case 'w':
		view->window = view->window == 1		? TOP_WINDOW_DEFAULT
			       : view->window == TOP_WINDOW_MAX ? 1
								: TOP_WINDOW_MAX;
		buffer__printf(&screen->notice, "adding up at most %zu interval%s", view->window,
			       view->window == 1 ? "" : "s");
		return true;
	case 'e':
		do
			view->event =
				view->event + 1 < view->profile.events.count ? view->event + 1 : 0;
		while (view->event &&
		       view->profile.events.items[view->event].kind == KIND_HEAP_FREED);
		return true;
	case 'o':
		switch_waits(screen);
		return true;
	case '/':
		screen->typing = true;
		break;
	case 'p':
	case ' ':
		view->paused = !view->paused;
		break;
	case 'f':
		save_flame_graph(screen);
		break;
	case '?':
		screen->helping = true;
		break;
	case CONTROL('l'):
		clearok(curscr, true);
		break;
	case 'q':
		screen->stop_run();
		break;
	default:
		break;
	}
	return false;
}

/* Rows are made only for a key that needs them, so a run of other keys costs one update. */
static int take_key(struct top_screen *screen, int key)
{
	long rows = rows_moved_by(key, screen->typing);
	struct top_view *view = &screen->view;
	int ret = 0;

	buffer__release(&screen->notice);
	if (screen->helping && key != 'q') {
		screen->helping = false;
	} else if (rows) {
		ret = top_view__update(view);
		top_view__move(view, rows);
	} else if (screen->typing) {
		type_filter(screen, key);
		view->stale = true;
	} else if (opens_row(key)) {
		ret = top_view__update(view);
		top_view__open(view);
		view->stale = true;
	} else if (run_key(screen, key)) {
		view->stale = true;
	}
	return ret;
}

/* Keys before a q need no work, unless one of them saves a file or could make the q a letter. */
static bool only_leads_to_quit(const struct top_screen *screen)
{
	for (size_t i = screen->next_key; !screen->typing && i < screen->keys.count; i++)
		if (screen->keys.items[i] == 'q' || screen->keys.items[i] == 'f' ||
		    screen->keys.items[i] == '/')
			return screen->keys.items[i] == 'q';
	return false;
}

static int take_keys(struct top_screen *screen)
{
	uint64_t until = clock__now() + KEYS_NS;
	int ret = 0;

	for (int key; !ret && (key = getch()) != ERR;)
		ret = key == KEY_RESIZE ? 0 : array__push(&screen->keys, key);
	if (only_leads_to_quit(screen))
		screen->stop_run();
	while (!ret && screen->next_key < screen->keys.count && !screen->is_stopping()) {
		ret = take_key(screen, screen->keys.items[screen->next_key++]);
		if (clock__now() >= until)
			break;
	}
	if (screen->next_key == screen->keys.count)
		screen->next_key = screen->keys.count = 0;
	return ret;
}

/* The screen comes up with the first interval, so a run that cannot start never touches it. */
static int take_interval(struct top_screen *screen, struct profile *interval, struct error *err)
{
	int ret = stack_filter__apply(screen->stack_filter, interval, NULL);

	top_view__add(&screen->view, interval);
	if (ret)
		return ret;
	if (screen->is_stopping())
		return 0;
	if (!screen->terminal->curses) {
		if (terminal__start_screen(screen->terminal, err))
			return err->code;
		top_screen__choose_colors();
	} else if (screen->has_command && !isendwin()) {
		/* It may have opened /dev/tty, and written there or changed the modes. */
		reset_prog_mode();
		redrawwin(stdscr);
	}
	return 0;
}

int top_screen__run(struct top_screen *screen, struct intervals *intervals, struct error *err)
{
	struct terminal *terminal = screen->terminal;
	int ret = 0;

	for (;;) {
		struct pollfd fds[] = {
			{.fd = intervals__fd(intervals), .events = POLLIN},
			{.fd = terminal->curses ? fileno(terminal->keys) : -1, .events = POLLIN},
			{.fd = terminal->signal_fd, .events = POLLIN},
			{.fd = terminal->output_fd, .events = POLLIN},
		};
		struct profile *interval = NULL;
		bool has_keys = !ret && !screen->is_stopping() && screen->keys.count;

		poll(fds, ARRAY_SIZE(fds), has_keys ? 0 : -1);
		if (fds[0].revents && !(interval = intervals__take(intervals)))
			break;
		/*
		 * After a failure, the command's output must still be read until the run is over.
		 */
		if (fds[3].revents)
			terminal__take_output(terminal);
		if (fds[2].revents)
			terminal__take_signal(terminal);
		if (ret) {
			intervals__free_profile(interval);
			continue;
		}
		if (interval)
			ret = take_interval(screen, interval, err);
		has_keys |= fds[1].revents != 0;
		if (!ret && has_keys)
			ret = take_keys(screen);
		if (!ret && !screen->is_stopping())
			ret = top_view__update(&screen->view);
		if (!ret && (fds[1].revents & ~POLLIN))
			ret = -EPIPE; /* the terminal has hung up */
		if (ret)
			screen->stop_run();
		/* At once, since the kernel may take a while to detach the hooks. */
		if (ret || screen->is_stopping())
			terminal__end_screen(terminal);
		else if (terminal->curses && (interval || has_keys || fds[2].revents))
			top_screen__draw(screen);
	}
	terminal__end_screen(terminal);
	return ret;
}

void top_screen__release(struct top_screen *screen)
{
	top_view__release(&screen->view);
	buffer__release(&screen->notice);
	free(screen->keys.items);
}
