/*
 * Owns the terminal while a screen is up, and gives it back as it was. What this process or its
 * command would write there meanwhile is kept, and written at the end.
 */
#pragma once

#include <stdio.h>

#include "base/buffer.h"
#include "base/error.h"

struct terminal {
	FILE *keys, *screen;
	int saved[3]; /* the standard descriptors that were the terminal, or -1 */
	int output_fd; /* reads what is written to those */
	int signal_fd;
	struct buffer output; /* its end */
	bool output_cut;
	void *curses; /* while the screen is up */
};

/* Whether stdout is a terminal that can hold a screen, and there are keys to read. */
bool terminal__is_usable(const struct notifier *notifier);

/* Before the command is forked. Close the terminal after a failure too. */
int terminal__open(struct terminal *terminal, struct error *err);
/* After that, and in the main thread: has resizes and Ctrl-Z come through ->signal_fd. */
int terminal__watch_signals(struct terminal *terminal, struct error *err);
void terminal__close(struct terminal *terminal, const struct notifier *notifier);

/* These four are for the thread that draws. */
int terminal__start_screen(struct terminal *terminal, struct error *err);
void terminal__end_screen(struct terminal *terminal);
void terminal__take_signal(struct terminal *terminal);
/* False if there was none to read. */
bool terminal__take_output(struct terminal *terminal);

/* The last line of that output which has text, as any bytes. */
void terminal__last_line(const struct terminal *terminal, struct buffer *line);

/* For a signal handler that is about to end the process. It does nothing unless a screen is up. */
void terminal__restore_at_once(void);
