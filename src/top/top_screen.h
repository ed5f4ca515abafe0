/* The screen of `top`: reads keys and intervals, and draws. It has a thread of its own. */
#pragma once

#include "profile/stack_filter.h"
#include "session/intervals.h"
#include "session/output_file.h"
#include "top/terminal.h"
#include "top/top_view.h"

struct top_screen {
	struct terminal *terminal;
	struct top_view view;
	const char *target; /* safe text, such as "PID 12" */
	bool has_command;
	struct stack_filter *stack_filter;
	bool inverts; /* the flame graphs that it saves */
	void (*stop_run)(void);
	bool (*is_stopping)(void);
	struct output_file *(*prepare_output)(const char *path, struct error *err);

	/* The rest starts as zero. */
	ARRAY(int) keys; /* read, and from ->next_key on not yet taken */
	size_t next_key;
	bool typing, helping;
	struct buffer notice; /* any bytes; shown until the next key */
	/* The first row in sight: of the list or the callers, and of the callees. */
	size_t scroll[2];
};

/* Returns after the last interval, with the terminal's screen ended. 0 or a negative errno. */
int top_screen__run(struct top_screen *screen, struct intervals *intervals, struct error *err);
void top_screen__release(struct top_screen *screen);

/* In top_draw.c. */
void top_screen__choose_colors(void);
void top_screen__draw(struct top_screen *screen);
