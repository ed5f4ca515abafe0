/* Draws a tree of calls as a flame graph in one SVG file. */
#pragma once

#include "formats/report.h"
#include "profile/call_tree.h"
#include "profile/compare/share_change.h"

struct flame_graph {
	const struct profile *profile;
	struct call_tree tree;
	const char *title, *summary; /* any bytes */
	const struct share_change *changes; /* by call, to colour the boxes by; or NULL */
	struct share_change whole; /* with those, for the box of all */
};

/* 0 or a negative errno. */
int flame_graph__write(const struct flame_graph *graph, struct printer *printer);
