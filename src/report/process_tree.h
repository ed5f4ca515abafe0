/* The processes of a recording under their parents, with their execs, lifetimes and samples. */
#pragma once

#include "formats/report.h"
#include "report/input.h"

enum tree_order {
	ORDER_START,
	ORDER_DURATION,
	ORDER_SAMPLES,
	ORDER_TOTAL_TIME,
	ORDER_TOTAL_SAMPLES,
	TREE_ORDERS,
};

enum tree_format {
	TREE_TEXT,
	TREE_JSON
};

struct tree_query {
	const struct process *only; /* with its descendants; NULL for all */
	enum tree_order order;
	enum tree_format format;
	bool totals;
};

/* Counts the samples of the open @input, and writes the tree. 0 or a negative errno. */
int process_tree__write(struct input *input, const struct tree_query *query, struct printer *out,
			struct error *err);
