#include "cli/report_options.h"

#include <stdlib.h>
#include <string.h>

#include "cli/browser.h"
#include "cli/commands.h"
#include "cli/message.h"
#include "cli/reading.h"

#define NAMES_SUGGESTED 3
#define THREADS_MAX 1024
#define BLANKS " \t\r"
#define FIELD(member) OPTION_FIELD(struct report_options, member)
#define FILTER(member) FIELD(member), OPTION_GIVEN(struct report_options, filtered)

int option__format(void *field, const char *text, const struct option_spec *spec)
{
	const struct report_format **format = field;

	*format = report_format__named(text);
	return *format ? 0 : -EINVAL;
}

int option__time_span(void *field, const char *text, const struct option_spec *spec)
{
	struct error err = {0};
	int ret = time_span__parse(field, spec->name, text, &err);

	return ret == SPAN_SENSELESS ? message__usage("%s", err.text) : ret;
}

static bool is_word(const char *word, const char *text, size_t length)
{
	return word && strlen(word) == length && !memcmp(word, text, length);
}

static enum profile_key find_key(const char *text, size_t length)
{
	static const char *const perf_names[PROFILE_KEYS] = {[KEY_SYMBOL] = "sym",
							     [KEY_LINE] = "srcline",
							     [KEY_BINARY] = "dso",
							     [KEY_THREAD] = "comm",
							     [KEY_PROCESS] = "pid"};

	for (enum profile_key key = KEY_SYMBOL; key < PROFILE_KEYS; key++)
		if (is_word(profile_key__name(key), text, length) ||
		    is_word(perf_names[key], text, length))
			return key;
	return KEY_NONE;
}

static int take_keys(void *field, const char *text, const struct option_spec *spec)
{
	struct profile_view *view = field;
	size_t count = 0, length;

	memset(view->keys, 0, sizeof(view->keys));
	for (const char *at = text;; at += length + 1) {
		enum profile_key key = find_key(at, length = strcspn(at, ","));

		if (!key)
			return -EINVAL;
		if (!(profile_view__keys(view) & 1U << key))
			view->keys[count++] = key;
		if (!at[length])
			return 0;
	}
}

static int take_function(void *field, const char *text, const struct option_spec *spec)
{
	enum call_side side = strcmp(spec->name, "callers") ? CALLS_CALLEES : CALLS_CALLERS;
	struct profile_view *view = field;

	if (view->side && view->side != side)
		return message__usage("--callers and --callees cannot be used together");
	view->side = side;
	view->function = text;
	view->by_total = true;
	return *text ? 0 : -EINVAL;
}

static int take_weight(void *field, const char *text, const struct option_spec *spec)
{
	enum profile_weight *weight = field;

	*weight = strcmp(text, "period") ? WEIGHT_SAMPLES : WEIGHT_PERIOD;
	return *weight == WEIGHT_PERIOD || !strcmp(text, "samples") ? 0 : -EINVAL;
}

/* perf needs it to print a table, which is the default here. */
static int take_stdio(void *field, const char *text, const struct option_spec *spec)
{
	return 0;
}

static const struct option_spec output_specs[] = {
	{'o', "output", "FILE", "write here; .html, .svg, .pb.gz, .json or .folded sets the format",
	 option__text, FIELD(output), .repeat = REPEAT_REFUSED,
	 .manual = "So do .pprof, .firefox.json and .firefox.json.gz."},
	{0, "format", "FORMAT",
	 "what to write: table (default), html, svg, folded, json, pprof, firefox", option__format,
	 FIELD(format), .choices = "table|folded|json|pprof|svg|html|firefox",
	 .repeat = REPEAT_NOTED,
	 .manual =
		 "html is one page for exploring the profile, which works offline. svg is a flame graph with zoom and search. firefox is a timeline for the Firefox Profiler, which is compressed if the output's name ends with .gz."},
	{'v', "verbose", NULL, "say in full why samples are unknown, and what would help",
	 option__set, FIELD(style.verbose)},
	{0, "stdio", NULL, "change nothing; it is accepted as in perf", .take = take_stdio},
};
const struct option_group report_output_options = OPTION_GROUP("Output", output_specs);

static const struct option_spec open_specs[] = {
	{0, "open", NULL,
	 "write the page, by default to " BROWSER_DEFAULT_PAGE ", and open it in a browser",
	 option__set, FIELD(opens),
	 .manual =
		 "It runs the program that BROWSER names, or else xdg-open. Under sudo, that runs as you."},
};
const struct option_group open_options = OPTION_GROUP(NULL, open_specs);

static const struct option_spec source_specs[] = {
	{0, "source", NULL, "put the source around each sampled line into the page", option__set,
	 FIELD(style.with_source)},
	{0, "source-dir", "DIR", "the same, and look here first for source files", option__text,
	 FIELD(style.source_dir), OPTION_GIVEN(struct report_options, style.with_source),
	 .repeat = REPEAT_NOTED},
};
const struct option_group source_options = OPTION_GROUP(NULL, source_specs);

static const struct option_spec weight_specs[] = {
	{0, "weight", "WHAT", "count samples, or period: the events that they stand for",
	 take_weight, FIELD(weight), .choices = "samples|period", .repeat = REPEAT_NOTED,
	 .manual =
		 "The default is period for an event whose periods vary, and for a clock at several rates. For diff it is always period."},
	{0, "no-inline", NULL, "leave out the frames of inlined functions", option__set,
	 FIELD(no_inline)},
	{0, "wall", NULL, "add up the time on and off the CPU, in microseconds", option__set,
	 FIELD(wall), .manual = "It needs a recording that was made with --off-cpu."},
	{0, "no-idle", NULL, "leave out threads that only wait for work", option__set,
	 FILTER(stack_filter.drops_idle),
	 .manual =
		 "Those are the threads that spent less than 1% of their time on a CPU, or waiting for a CPU, a disk or a lock. It is meant for --wall."},
	{0, "title", "TEXT", "the title of the flame graph or the timeline", option__text,
	 FIELD(style.title), .repeat = REPEAT_NOTED},
};
const struct option_group weight_options = OPTION_GROUP(NULL, weight_specs);

static const struct option_spec row_specs[] = {
	{'s', "sort", "KEY,...",
	 "rows by symbol (default), function, line, binary, thread, process...", take_keys,
	 FIELD(style.view), .choices = "symbol|function|line|binary|thread|tid|process|cgroup|cpu",
	 .expected =
		 "symbol, function, line, binary, thread, tid, process, cgroup or cpu, with commas between several",
	 .repeat = REPEAT_NOTED,
	 .manual =
		 "A function is the innermost one, inlined or not, and a line is its file and line in the source. Several keys give a row for each combination. The last four also become the first frames of every stack."},
	{0, "callers", "FUNCTION", "rows for the functions that call this one", take_function,
	 FIELD(style.view), .expected = "a function's name", .repeat = REPEAT_NOTED},
	{0, "callees", "FUNCTION", "rows for the functions that this one calls", take_function,
	 FIELD(style.view), .expected = "a function's name", .repeat = REPEAT_NOTED},
	{0, "children", NULL, "order rows by their total, callees included", option__set,
	 FIELD(style.view.by_total)},
	{0, "top", "N", "show only N rows, or all for 0; 30 on a terminal", option__number,
	 FIELD(style.rows), .max = UINT32_MAX, OPTION_GIVEN(struct report_options, has_top),
	 .repeat = REPEAT_NOTED},
};
const struct option_group row_options = OPTION_GROUP("Rows", row_specs);

static int add_name(name_list *names, const char *name, size_t length, const char *list)
{
	char *copy = strndup(name, length);

	if (copy && !array__push(names, ((struct listed_name){.name = copy, .list = list})))
		return 0;
	free(copy);
	return -ENOMEM;
}

static int take_names(void *field, const char *text, const struct option_spec *spec)
{
	const char *at = text + strspn(text, BLANKS ",\n");
	int ret = *at ? 0 : add_name(field, text, strlen(text), text);

	while (!ret && *at) {
		size_t length = strcspn(at, ",\t\n");

		while (strchr(BLANKS, at[length - 1]))
			length--;
		ret = add_name(field, at, length, text);
		at += length + strspn(at + length, BLANKS ",\n");
	}
	return ret;
}

static const struct option_spec filter_specs[] = {
	{'p', "pid", "PID,...", "only these processes", option__ids, FILTER(request.filter.pids)},
	{'t', "tid", "TID,...", "only these threads", option__ids, FILTER(request.filter.tids)},
	{'c', "comm", "NAME,...", "only threads or processes with these names", take_names,
	 FILTER(request.filter.names)},
	{0, "time", "FROM,TO", "only this span: 06:58,06:59 or 1s,-20s or 10%/2", option__time_span,
	 FILTER(span), .expected = TIME_SPAN_EXPECTED, .repeat = REPEAT_REFUSED,
	 .manual =
		 "Either end may be empty. A time with a unit counts from the start, or after a minus sign back from the end. Bare seconds are as perf script prints them. A clock time is local unless it ends with UTC or an offset, and may start with a date such as 2025-03-14. Percentages are as in perf. Recordings outside the span are skipped."},
	{0, "peak", NULL, "show heap-live at the moment of the most live bytes", option__set,
	 FIELD(request.at_peak),
	 .manual = "With --time or -p, it is the peak within that span or of those processes."},
	{'e', "event", "NAME,...", "only these events", take_names, FIELD(events)},
};
const struct option_group filter_options = OPTION_GROUP("Filters", filter_specs);

static const struct option_spec frame_specs[] = {
	{0, "focus", "REGEX", "only samples whose stack has a frame that matches", option__pattern,
	 FILTER(stack_filter.focus),
	 .manual =
		 "As in pprof, a frame matches by a part of its function's name, its source file or its binary. The thread's name counts as a frame."},
	{0, "ignore", "REGEX", "leave those samples out", option__pattern,
	 FILTER(stack_filter.ignore)},
	{0, "hide", "REGEX", "remove such frames, and give their time to their callers",
	 option__pattern, FILTER(stack_filter.hide)},
	{0, "frames", "KIND", "keep only script, user or kernel frames, or all", option__choice,
	 FIELD(stack_filter.frames), .choices = "all|script|user|kernel", .repeat = REPEAT_NOTED,
	 .manual =
		 "script keeps the functions of interpreted and JIT-compiled languages, and gives them the time of the runtime and the kernel below them. Samples with no frame left go to a row for their thread's name."},
};
const struct option_group frame_options = OPTION_GROUP("Frames", frame_specs);

static const struct option_spec invert_specs[] = {
	{0, "invert", NULL, "turn flame graphs and folded stacks around", option__set,
	 FIELD(invert), .manual = "The sampled function then follows the thread's name."},
};
const struct option_group invert_options = OPTION_GROUP(NULL, invert_specs);

static int take_input(void *field, const char *text, const struct option_spec *spec)
{
	struct report_options *options = field;

	for (size_t i = 0; i < options->paths.count; i++)
		if (!strcmp(text, "-") && !strcmp(options->paths.items[i], "-"))
			return message__usage("standard input, '-', can be read only once");
	return array__push(&options->paths, text);
}

static const struct option_spec input_specs[] = {
	{'i', "input", "FILE", "a recording, a folder or a glob; perf.data by default, - for stdin",
	 .take = take_input, .manual = "Several recordings are added up."},
};
const struct option_group report_input_options = OPTION_GROUP("Input", input_specs);

static const struct option_spec job_specs[] = {
	{'j', "jobs", "N", "threads, by default one for each CPU; the output is the same",
	 option__number, FIELD(input.threads), .min = 1, .max = THREADS_MAX,
	 .repeat = REPEAT_NOTED},
};
const struct option_group job_options = OPTION_GROUP(NULL, job_specs);

void report_options__init(struct report_options *options)
{
	*options = (struct report_options){.input = {reading__user(), .wants_symbols = true},
					   .style.view.keys = {KEY_SYMBOL},
					   .request.filter.to = UINT64_MAX};
}

void report_options__set_request(struct report_options *options, unsigned int detail)
{
	const unsigned int unwanted = options->no_inline ? DETAIL_INLINED : 0;
	struct collect_request *request = &options->request;

	request->logs = options->format->traits & FORMAT_INTERACTIVE;
	request->roots = options->format->roots | profile_view__keys(&options->style.view);
	request->detail = (detail | profile_view__detail(&options->style.view)) & ~unwanted;
	stack_filter__request(&options->stack_filter, &request->roots, &request->detail, unwanted);
}

static int check_page_options(const struct report_options *options)
{
	const bool is_page = options->format->traits & FORMAT_INTERACTIVE;

	if (options->opens && (!is_page || !strcmp(options->output, "-")))
		return message__usage(
			"--open shows a page in a file; leave out --format, and give -o NAME.html or no -o");
	if (options->style.with_source && !is_page)
		return message__usage(
			"only a page holds source, as with -o profile.html; annotate prints it");
	return EXIT_SUCCESS;
}

int report_options__parse(struct report_options *options, const struct subcommand *subcommand,
			  int argc, char **argv)
{
	int status = options__parse(subcommand, options, argc, argv);

	ids__sort(&options->request.filter.pids);
	ids__sort(&options->request.filter.tids);
	options->output = options->output ?: options->opens ? BROWSER_DEFAULT_PAGE : "-";
	options->format = options->format ?: report_format__of_path(options->output);
	if (!options->format) {
		options->format = report_format__named("table");
		options->unknown_suffix = strchr(basename(options->output), '.');
	}
	report_options__set_request(options, options->format->detail);
	if (options->format->traits & FORMAT_INTERACTIVE) {
		options->style.opens_inverted = options->invert;
		options->invert = false;
	}
	if (!status && options->invert && !(options->format->traits & FORMAT_INVERTS))
		status = message__usage(
			"--invert is for flame graphs and folded stacks; try -o flame.svg, or --callers");
	if (!status && options->style.view.side && !(options->format->traits & FORMAT_HAS_ROWS))
		status = message__usage(
			"--callers and --callees make rows, which only table and json have");
	status = status ?: check_page_options(options);
	if (!status && options->wall && (options->events.count || options->weight))
		status = message__usage(
			"--wall picks the events and their weight, so it cannot be combined with -e or --weight");
	if (options->wall)
		options->weight = WEIGHT_WALL;
	return status;
}

int report_options__take_inputs(struct report_options *options, char *const *words, int count)
{
	const bool has_inputs = options->paths.count;
	int ret = 0;

	/* After -i, more files come from a glob that the shell has expanded. */
	for (int i = 0; !ret && i < count; i++)
		ret = has_inputs && !input_set__may_name(words[i])
			      ? message__usage(
					"unexpected argument '%s'; there is no such recording",
					words[i])
			      : take_input(options, words[i], NULL);
	if (!ret && !options->paths.count)
		ret = array__push(&options->paths, INPUT_DEFAULT);
	if (!ret && (options->format->traits & FORMAT_NEEDS_TIMELINE) && options->paths.count > 1)
		ret = message__usage("a timeline shows one recording, so it takes only one -i");
	return ret < 0 ? message__failure(&(struct error){0}, ret) : ret;
}

int report_options__prepare(struct report_options *options, struct profile *profile,
			    enum profile_weight weight)
{
	if (options->stack_filter.drops_idle && profile__find_event(profile, KIND_WAIT) < 0) {
		message__print("%s has no time off the CPU for --no-idle; record with --off-cpu",
			       profile->names.data);
		return EXIT_FAILURE;
	}
	if (stack_filter__apply(&options->stack_filter, profile, options->request.timeline) ||
	    profile__prepare(profile, weight))
		return message__failure(&(struct error){0}, -ENOMEM);
	return EXIT_SUCCESS;
}

static void print_unmatched(const char *option, const frame_patterns *patterns)
{
	for (size_t i = 0; i < patterns->count; i++)
		if (!patterns->items[i].found)
			message__print("--%s: no frame matches '%s'", option,
				       patterns->items[i].text);
}

void report_options__print_filtered(const struct report_options *options)
{
	const struct stack_filter *filter = &options->stack_filter;

	print_unmatched("focus", &filter->focus);
	print_unmatched("ignore", &filter->ignore);
	print_unmatched("hide", &filter->hide);
	if (filter->drops_idle)
		message__print("left out %zu idle thread%s", filter->idle_threads,
			       filter->idle_threads == 1 ? "" : "s");
}

int report_options__check_function(const struct report_options *options,
				   const struct profile *profile)
{
	const struct profile_view *view = &options->style.view;
	const char *wanted = view->function;
	struct buffer alike = {0};
	const char *last = "";
	size_t count = 0;

	if (!view->side)
		return EXIT_SUCCESS;
	for (size_t i = 0; i < profile->frames.count; i++)
		if (profile_view__is_function(view, profile->frames.items[i]))
			return EXIT_SUCCESS;
	for (size_t i = 0; i < profile->frames.count && count < NAMES_SUGGESTED; i++) {
		const struct frame *frame = profile->frames.items[i];

		if (frame->raw_name && strcasestr(frame->name, wanted) &&
		    strcmp(frame->name, last) != 0) {
			buffer__printf(&alike, "%s'%s'", count++ ? ", " : "; it has ", frame->name);
			last = frame->name;
		}
	}
	message__print("no stack in the report has a function '%s'%s", wanted,
		       buffer__string(&alike));
	buffer__release(&alike);
	return EXIT_FAILURE;
}

static void release_names(name_list *names)
{
	for (size_t i = 0; i < names->count; i++)
		free(names->items[i].name);
	free(names->items);
}

void report_options__release(struct report_options *options)
{
	struct profile_filter *filter = &options->request.filter;

	release_names(&filter->names);
	release_names(&options->events);
	free(filter->pids.items);
	free(filter->tids.items);
	free(options->paths.items);
	time_span__release(&options->span);
	stack_filter__release(&options->stack_filter);
}
