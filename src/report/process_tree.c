#include "report/process_tree.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/json.h"
#include "base/macros.h"
#include "model/family.h"
#include "report/timestamp.h"

#define DEPTH_SHOWN 32 /* deeper processes are indented no further; their PPID places them */

/* One process, over all its generations. The totals include its descendants. */
struct tree_sums {
	uint64_t of[TREE_ORDERS];
	bool whole; /* it started and ended within the recording */
};

/* What happened in one generation of a process. */
struct tree_row {
	uint64_t samples;
	uint32_t threads;
};

struct tree {
	const struct tree_query *query;
	const struct model *model;
	struct family_node *nodes;
	const struct family_node *first; /* of those without a parent, before any sorting */
	size_t *first_row; /* by process */
	struct tree_row *rows;
	struct tree_sums *sums; /* by process */
	struct bounds times; /* of the samples, forks, execs and exits */
	uint64_t unowned; /* samples of no known process */
	bool timed;
	int time_width;
	bool has_more[DEPTH_SHOWN]; /* whether the ancestor at each depth has a sibling to come */
	struct printer *out;
	struct json json;
};

static struct tree_row *row_at(const struct tree *tree, const struct process *process,
			       uint64_t time)
{
	return &tree->rows[tree->first_row[process__index(process)] +
			   process__generation_at(process, time)];
}

static void note_time(struct tree *tree, uint64_t time)
{
	if (time != SEED_TIME && time < MADE_UP_TIME)
		bounds__add(&tree->times, time);
}

static int count_sample(void *context, const struct event *event)
{
	struct tree *tree = context;
	const struct process *process = model__process(tree->model, event->pid, event->time);

	note_time(tree, event->time);
	if (process && event->pid != KERNEL_PID)
		row_at(tree, process, event->time)->samples++;
	else
		tree->unowned++;
	return 0;
}

static int count_samples(struct tree *tree, struct input *input, struct error *err)
{
	size_t chunks = reader__chunk_count(input->reader);
	struct buffer scratch = {0};
	int ret = 0;

	input->doing = "counting samples";
	for (size_t i = 0; i < chunks && !ret; i++) {
		reader__progress(input->reader, i, chunks);
		ret = reader__samples(input->reader, i, &scratch, count_sample, tree, err);
	}
	input__end_samples(input);
	buffer__release(&scratch);
	return ret;
}

static int make_rows(struct tree *tree)
{
	size_t count = model__process_count(tree->model), rows = 0;
	char text[TIMESTAMP_SIZE];
	uint64_t latest = 0;

	tree->nodes = family__build(tree->model);
	tree->first_row = calloc(count + 1, sizeof(*tree->first_row));
	if (!tree->nodes || !tree->first_row)
		return -ENOMEM;
	tree->first = tree->nodes[count].first_child;
	for (size_t i = 0; i < count; i++) {
		const struct process *process = tree->nodes[i].process;
		size_t generations = process__generation_count(process);
		uint64_t end = process__lifetime(process).end;

		for (size_t at = 0; at < generations; at++)
			note_time(tree, process__generation(process, at)->since);
		note_time(tree, end);
		tree->first_row[i] = rows;
		rows += generations;
		if (end == MODEL_NOW)
			end = process__generation(process, generations - 1)->since;
		latest = MAX(latest, end);
	}
	tree->time_width = (int)strlen(latest ? timestamp__format(latest, text) : "START");
	tree->rows = calloc(rows + 1, sizeof(*tree->rows));
	if (!tree->rows)
		return -ENOMEM;

	/* The leader is in every row, and so is added to each later. */
	for (size_t i = 0; i < count; i++) {
		const struct process *process = tree->nodes[i].process;
		const struct thread *thread = process__next_thread(process, NULL);

		while ((thread = process__next_thread(process, thread)))
			row_at(tree, process, thread__lifetime(thread).start)->threads++;
	}
	return 0;
}

static const char *time_cell(const struct tree *tree, uint64_t time,
			     char text[static TIMESTAMP_SIZE])
{
	if (time == SEED_TIME || time == MODEL_NOW || !tree->timed)
		return "-";
	return timestamp__format(time, text);
}

static void draw_branches(struct tree *tree, size_t depth, bool by_exec)
{
	for (size_t level = 0; level < MIN(depth, DEPTH_SHOWN); level++) {
		if (level + 1 == MIN(depth, DEPTH_SHOWN) && !by_exec)
			buffer__puts(&tree->out->text, tree->has_more[level] ? "|- " : "`- ");
		else
			buffer__puts(&tree->out->text, tree->has_more[level] ? "|  " : "   ");
	}
}

static void name_generation(struct buffer *line, const struct process *process,
			    const struct generation *generation, uint64_t end)
{
	const struct thread *leader = process__next_thread(process, NULL);
	const char *first = thread__comm(leader, generation->since);
	const char *last = thread__comm(leader, end > generation->since ? end - 1 : end);

	if (generation->by_exec)
		buffer__puts(line, "exec ");
	if (*first && strcmp(first, last) != 0) {
		escape__text(line, first);
		buffer__puts(line, " -> ");
	}
	escape__text(line, *last ? last : "?");
	if (generation->program) {
		buffer__puts(line, " (");
		escape__text(line, generation->program->info.name);
		buffer__puts(line, ")");
	}
	/* A forked child's is its parent's. */
	if (generation->args && (generation->by_exec || generation->since == SEED_TIME)) {
		buffer__puts(line, ": ");
		escape__text(line, generation->args);
	}
	buffer__puts(line, "\n");
}

/*
 * A recorded command starts as a copy of the recorder, of which only the name is written. It is
 * the first process, and its rows begin with its exec.
 */
static bool waits_for_exec(const struct tree *tree, const struct process *process)
{
	const struct generation *first = process__generation(process, 0);

	return tree->first && tree->first->process == process &&
	       process__generation_count(process) > 1 && first->since == SEED_TIME &&
	       !process__maps(process, SEED_TIME) && !row_at(tree, process, SEED_TIME)->samples;
}

static uint64_t generation_end(const struct process *process, size_t index)
{
	return index + 1 < process__generation_count(process)
		       ? process__generation(process, index + 1)->since
		       : process__lifetime(process).end;
}

static void sum_process(struct tree *tree, const struct process *process)
{
	const struct tree_row *rows = &tree->rows[tree->first_row[process__index(process)]];
	struct tree_sums *sums = &tree->sums[process__index(process)];
	uint64_t start = process__generation(process, waits_for_exec(tree, process))->since;
	uint64_t end = process__lifetime(process).end;

	sums->whole = start != SEED_TIME && end != MODEL_NOW;
	start = MAX(start, tree->times.least);
	end = MIN(end, tree->times.most);
	sums->of[ORDER_DURATION] = sums->of[ORDER_TOTAL_TIME] = end - MIN(start, end);
	for (size_t i = 0; i < process__generation_count(process); i++)
		sums->of[ORDER_SAMPLES] += rows[i].samples;
	sums->of[ORDER_TOTAL_SAMPLES] = sums->of[ORDER_SAMPLES];
}

/* The largest first. ORDER_START's values are all 0, which leaves the order of appearance. */
static int compare_nodes(const void *left, const void *right, void *context)
{
	size_t a = *(const size_t *)left, b = *(const size_t *)right;
	const struct tree *tree = context;
	enum tree_order order = tree->query->order;

	return COMPARE(tree->sums[b].of[order], tree->sums[a].of[order]) ?: COMPARE(a, b);
}

static int sum_and_sort(struct tree *tree)
{
	size_t count = model__process_count(tree->model), listed = 0, depth = 0;
	struct family_node *root = &tree->nodes[count];
	size_t *list = calloc(count + 1, sizeof(*list));

	tree->sums = calloc(count + 1, sizeof(*tree->sums));
	if (!list || !tree->sums) {
		free(list);
		return -ENOMEM;
	}
	for (const struct family_node *node = root; (node = family__next(node, root, &depth));) {
		sum_process(tree, node->process);
		list[listed++] = process__index(node->process);
	}
	/* Backwards, each process comes after all its descendants. */
	for (size_t i = listed; i--;) {
		struct family_node *parent = tree->nodes[list[i]].parent;
		uint64_t *sum = tree->sums[parent - tree->nodes].of;

		sum[ORDER_TOTAL_TIME] += tree->sums[list[i]].of[ORDER_TOTAL_TIME];
		sum[ORDER_TOTAL_SAMPLES] += tree->sums[list[i]].of[ORDER_TOTAL_SAMPLES];
		parent->first_child = NULL;
	}
	qsort_r(list, listed, sizeof(*list), compare_nodes, tree);
	for (size_t i = listed; i--;) {
		struct family_node *node = &tree->nodes[list[i]];

		node->next_sibling = node->parent->first_child;
		node->parent->first_child = node;
	}
	free(list);
	return 0;
}

/* With no @sums, the cells are empty. */
static void print_totals(const struct tree *tree, const struct tree_sums *sums)
{
	char duration[TIMESTAMP_SIZE] = "-", time[TIMESTAMP_SIZE] = "-";
	char samples[TIMESTAMP_SIZE] = "-";

	if (!tree->query->totals)
		return;
	if (sums && tree->timed) {
		snprintf(duration, sizeof(duration), "%s%.6f", sums->whole ? "" : ">",
			 (double)sums->of[ORDER_DURATION] / NS_PER_SEC);
		snprintf(time, sizeof(time), "%.6f",
			 (double)sums->of[ORDER_TOTAL_TIME] / NS_PER_SEC);
	}
	if (sums)
		snprintf(samples, sizeof(samples), "%" PRIu64, sums->of[ORDER_TOTAL_SAMPLES]);
	buffer__printf(&tree->out->text, "%12s %12s %13s  ", duration, time, samples);
}

static void put_time(struct tree *tree, const char *name, uint64_t time, bool known)
{
	if (known && tree->timed)
		json__uint(&tree->json, name, time);
	else
		json__null(&tree->json, name);
}

static void put_generation(struct tree *tree, const struct process *process, size_t index)
{
	const struct generation *generation = process__generation(process, index);
	const struct tree_row *row = &tree->rows[tree->first_row[process__index(process)] + index];
	uint64_t end = generation_end(process, index);
	struct json *json = &tree->json;

	json__begin_object(json, NULL);
	json__bool(json, "exec", generation->by_exec);
	json__uint(json, "samples", row->samples);
	json__uint(json, "threads", row->threads + 1);
	put_time(tree, "start", generation->since, generation->since != SEED_TIME);
	put_time(tree, "end", end, end != MODEL_NOW);
	json__string(json, "comm",
		     thread__comm(process__next_thread(process, NULL),
				  end > generation->since ? end - 1 : end));
	json__string(json, "path", generation->program ? generation->program->info.name : NULL);
	json__string(json, "args", generation->args);
	json__end_object(json);
}

/* The list is flat, since parsers limit how deeply JSON may nest. */
static void put_process(struct tree *tree, const struct process *process, size_t depth)
{
	const struct tree_sums *sums = &tree->sums[process__index(process)];
	struct json *json = &tree->json;

	json__break_line(json, 0);
	json__begin_object(json, NULL);
	json__uint(json, "pid", process__pid(process));
	json__uint(json, "ppid", process__ppid(process));
	json__uint(json, "depth", depth);
	json__bool(json, "whole", sums->whole);
	json__uint(json, "samples", sums->of[ORDER_SAMPLES]);
	json__uint(json, "total_samples", sums->of[ORDER_TOTAL_SAMPLES]);
	put_time(tree, "duration", sums->of[ORDER_DURATION], true);
	put_time(tree, "total_time", sums->of[ORDER_TOTAL_TIME], true);
	json__begin_array(json, "programs");
	for (size_t i = waits_for_exec(tree, process); i < process__generation_count(process); i++)
		put_generation(tree, process, i);
	json__end_array(json);
	json__end_object(json);
	printer__drain(tree->out);
}

static void print_process(struct tree *tree, const struct process *process, size_t depth)
{
	const struct tree_row *rows = &tree->rows[tree->first_row[process__index(process)]];
	size_t count = process__generation_count(process), first = waits_for_exec(tree, process);

	for (size_t i = first; i < count; i++) {
		const struct generation *generation = process__generation(process, i);
		uint64_t end = generation_end(process, i);
		char from[TIMESTAMP_SIZE], to[TIMESTAMP_SIZE];

		buffer__printf(&tree->out->text, "%7u %7u %*s %*s %8" PRIu64 " %7u  ",
			       process__pid(process), process__ppid(process), tree->time_width,
			       time_cell(tree, generation->since, from), tree->time_width,
			       time_cell(tree, end, to), rows[i].samples, rows[i].threads + 1);
		print_totals(tree, i == first ? &tree->sums[process__index(process)] : NULL);
		draw_branches(tree, depth, generation->by_exec);
		name_generation(&tree->out->text, process, generation, end);
		printer__drain(tree->out);
	}
}

static void print_family(struct tree *tree, const struct family_node *top)
{
	size_t depth = 0;

	for (const struct family_node *node = top; node; node = family__next(node, top, &depth)) {
		if (depth)
			tree->has_more[MIN(depth, DEPTH_SHOWN) - 1] = node->next_sibling;
		if (tree->query->format == TREE_JSON)
			put_process(tree, node->process, depth);
		else
			print_process(tree, node->process, depth);
	}
}

static void print_families(struct tree *tree, const struct process *only)
{
	const struct family_node *root = &tree->nodes[model__process_count(tree->model)];

	if (only) {
		print_family(tree, &tree->nodes[process__index(only)]);
		return;
	}
	for (const struct family_node *top = root->first_child; top; top = top->next_sibling)
		print_family(tree, top);
}

static void print_json(struct tree *tree, const struct process *only)
{
	struct json *json = &tree->json;

	json__begin_object(json, NULL);
	json__begin_array(json, "processes");
	print_families(tree, only);
	json__break_line(json, 0);
	json__end_array(json);
	json__uint(json, "other_samples", only ? 0 : tree->unowned);
	json__end_object(json);
	buffer__puts(json->out, "\n");
}

static void print_tree(struct tree *tree, const struct process *only)
{
	struct buffer *out = &tree->out->text;

	buffer__printf(out, "%7s %7s %*s %*s %8s %7s  ", "PID", "PPID", tree->time_width, "START",
		       tree->time_width, "END", "SAMPLES", "THREADS");
	if (tree->query->totals)
		buffer__printf(out, "%12s %12s %13s  ", "DURATION", "TOTAL-TIME", "TOTAL-SAMPLES");
	buffer__puts(out, "PROCESS\n");
	print_families(tree, only);
	if (only || !tree->unowned)
		return;
	buffer__printf(out, "%7s %7s %*s %*s %8" PRIu64 " %7s  ", "-", "-", tree->time_width, "-",
		       tree->time_width, "-", tree->unowned, "-");
	print_totals(tree, NULL);
	buffer__puts(out, "(idle, or tasks that are not recorded)\n");
}

int process_tree__write(struct input *input, const struct tree_query *query, struct printer *out,
			struct error *err)
{
	struct tree tree = {.query = query,
			    .model = reader__model(input->reader),
			    .timed = reader__summary(input->reader)->timed,
			    .out = out,
			    .json.out = &out->text};
	int ret = make_rows(&tree) ?: count_samples(&tree, input, err) ?: sum_and_sort(&tree);

	if (!ret && query->format == TREE_JSON)
		print_json(&tree, query->only);
	else if (!ret)
		print_tree(&tree, query->only);
	free(tree.nodes);
	free(tree.first_row);
	free(tree.rows);
	free(tree.sums);
	return ret;
}
