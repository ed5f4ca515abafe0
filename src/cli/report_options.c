#include "cli/report_options.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/parse.h"
#include "cli/message.h"
#include "cli/moment.h"

#define THREADS_MAX 1024

const char report_options__help[] =
	"Usage: synthtrace report [-i FILE] [-o OUT] [options]\n"
	"Shows where a recording's samples fell.\n"
	"\n"
	"  synthtrace report                        the hottest functions\n"
	"  synthtrace report -o flame.svg           a flame graph, for any browser\n"
	"  synthtrace report -s process --top 10    the ten busiest processes\n"
	"\n"
	"  -i, --input FILE       the recording: perf.data by default, - for standard input\n"
	"  -o, --output OUT       not standard output; .svg .pb.gz .json .folded pick the format\n"
	"      --format FORMAT    table (the default), folded, json, pprof or svg\n"
	"  -s, --sort KEY         a row for each symbol (the default), binary, thread, process\n"
	"                         or cgroup; the last two also head every stack\n"
	"      --children         order rows by their total, callees included\n"
	"      --top N            only N rows, or all for 0; 30 on a terminal\n"
	"      --weight WHAT      samples (the default), or period: the events they stand for\n"
	"      --title TEXT       the flame graph's\n"
	"\n"
	"  -p, --pid PID,...      only these processes\n"
	"  -t, --tid TID,...      only these threads\n"
	"  -c, --comm NAME,...    only threads or processes with these names\n"
	"      --time FROM,TO     only this span, as `perf script` prints times; one may be empty\n"
	"  -e, --event NAME       only this event; may be repeated\n"
	"\n"
	"  -j, --jobs N           threads, by default one for each CPU; the output is the same\n"
	"      --buildid-dir DIR  the cache of binaries, ~/.debug by default\n"
	"      --debug-dir DIR    separate debug files, /usr/lib/debug by default\n"
	"  -h, --help             this text\n";

enum {
	OPTION_FORMAT = 256,
	OPTION_CHILDREN,
	OPTION_TOP,
	OPTION_WEIGHT,
	OPTION_TITLE,
	OPTION_TIME,
	OPTION_BUILDID_DIR,
	OPTION_DEBUG_DIR,
};

static const struct option long_options[] = {
	{"input", required_argument, NULL, 'i'},
	{"output", required_argument, NULL, 'o'},
	{"format", required_argument, NULL, OPTION_FORMAT},
	{"sort", required_argument, NULL, 's'},
	{"children", no_argument, NULL, OPTION_CHILDREN},
	{"top", required_argument, NULL, OPTION_TOP},
	{"weight", required_argument, NULL, OPTION_WEIGHT},
	{"title", required_argument, NULL, OPTION_TITLE},
	{"pid", required_argument, NULL, 'p'},
	{"tid", required_argument, NULL, 't'},
	{"comm", required_argument, NULL, 'c'},
	{"time", required_argument, NULL, OPTION_TIME},
	{"event", required_argument, NULL, 'e'},
	{"jobs", required_argument, NULL, 'j'},
	{"buildid-dir", required_argument, NULL, OPTION_BUILDID_DIR},
	{"debug-dir", required_argument, NULL, OPTION_DEBUG_DIR},
	{"help", no_argument, NULL, 'h'},
	{0},
};

static const struct report_format formats[] = {
	{"table", NULL, report__table, true},	     {"folded", ".folded", report__folded, false},
	{"json", ".json", report__json, true},	     {"pprof", ".pb.gz", report__pprof, true},
	{"svg", ".svg", report__flame_graph, false},
};

static int out_of_memory(void)
{
	return message__failure(&(struct error){0}, -ENOMEM);
}

static int parse_format(struct report_options *options, const char *text)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (!strcmp(text, formats[i].name)) {
			options->format = &formats[i];
			return EXIT_SUCCESS;
		}
	}
	return message__usage("--format needs table, folded, json, pprof or svg, not '%s'", text);
}

static const struct report_format *format_of_output(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		const char *suffix = formats[i].suffix;

		if (suffix && strlen(path) >= strlen(suffix) &&
		    !strcasecmp(path + strlen(path) - strlen(suffix), suffix))
			return &formats[i];
	}
	return &formats[0];
}

static int parse_key(struct report_options *options, const char *text)
{
	static const char *const perf_names[] = {
		[KEY_SYMBOL] = "sym",  [KEY_BINARY] = "dso",	[KEY_THREAD] = "comm",
		[KEY_PROCESS] = "pid", [KEY_CGROUP] = "cgroup",
	};

	for (enum profile_key key = KEY_SYMBOL; key < ARRAY_SIZE(perf_names); key++) {
		if (!strcmp(text, profile_key__name(key)) || !strcmp(text, perf_names[key])) {
			options->request.key = key;
			return EXIT_SUCCESS;
		}
	}
	return message__usage("--sort needs symbol, binary, thread, process or cgroup, not '%s'",
			      text);
}

static int parse_ids(id_list *ids, int option, const char *text)
{
	int ret = ids__parse(ids, text, 0);

	ids__sort(ids);
	if (ret == -EINVAL)
		return message__usage("-%c needs ids with commas between them, not '%s'", option,
				      text);
	return ret ? out_of_memory() : EXIT_SUCCESS;
}

static int add_name(struct profile_filter *filter, const char *name, size_t length)
{
	char *copy = strndup(name, length);

	if (copy && !array__push(&filter->names, copy))
		return EXIT_SUCCESS;
	free(copy);
	return out_of_memory();
}

/* A name may itself hold a comma, so the whole text counts as one too. */
static int parse_names(struct profile_filter *filter, const char *text)
{
	int status = strchr(text, ',') ? add_name(filter, text, strlen(text)) : EXIT_SUCCESS;

	for (size_t length; !status; text += length + 1) {
		length = strcspn(text, ",");
		status = add_name(filter, text, length);
		if (!text[length])
			break;
	}
	return status;
}

static int parse_span(struct profile_filter *filter, const char *text)
{
	const char *to = strchr(text, ',');
	char from[TIME_TEXT_SIZE] = "";
	bool valid = to && (size_t)(to - text) < sizeof(from);
	uint64_t unused;

	if (valid)
		memcpy(from, text, (size_t)(to++ - text));
	filter->from = 0;
	filter->to = UINT64_MAX;
	if (!valid || (*from && !moment__read_time(from, &filter->from, &unused)) ||
	    (*to && !moment__read_time(to, &unused, &filter->to)))
		return message__usage(
			"--time needs FROM,TO in seconds, such as 8123.4,8125, not '%s'", text);
	if (filter->from > filter->to)
		return message__usage("--time '%s' ends before it starts", text);
	return EXIT_SUCCESS;
}

static int parse_filter(struct report_options *options, int option, const char *text)
{
	struct profile_filter *filter = &options->request.filter;

	options->filtered = true;
	if (option == 'c')
		return parse_names(filter, text);
	if (option == OPTION_TIME)
		return parse_span(filter, text);
	return parse_ids(option == 'p' ? &filter->pids : &filter->tids, option, text);
}

static int parse_option(struct report_options *options, int option, char **argv)
{
	uint64_t number;

	switch (option) {
	case 'i':
		options->input.path = optarg;
		break;
	case 'o':
		options->output = optarg;
		break;
	case OPTION_FORMAT:
		return parse_format(options, optarg);
	case 's':
		return parse_key(options, optarg);
	case OPTION_CHILDREN:
		options->style.by_total = true;
		break;
	case OPTION_TOP:
		if (!parse__number(optarg, 0, UINT32_MAX, &number))
			return message__usage("--top needs a number of rows, not '%s'", optarg);
		options->style.rows = number;
		options->has_top = true;
		break;
	case OPTION_WEIGHT:
		options->by_period = !strcmp(optarg, "period");
		if (!options->by_period && strcmp(optarg, "samples") != 0)
			return message__usage("--weight needs samples or period, not '%s'", optarg);
		break;
	case OPTION_TITLE:
		options->style.title = optarg;
		break;
	case 'p':
	case 't':
	case 'c':
	case OPTION_TIME:
		return parse_filter(options, option, optarg);
	case 'e':
		return array__push(&options->events, optarg) ? out_of_memory() : EXIT_SUCCESS;
	case 'j':
		if (!parse__number(optarg, 1, THREADS_MAX, &number))
			return message__usage("-j needs a number of threads from 1 to %d, not '%s'",
					      THREADS_MAX, optarg);
		options->input.threads = (unsigned int)number;
		break;
	case OPTION_BUILDID_DIR:
		options->input.symbols.cache_dir = optarg;
		break;
	case OPTION_DEBUG_DIR:
		options->input.symbols.debug_dir = optarg;
		break;
	case 'h':
		options->help = true;
		break;
	default:
		return message__bad_option(option, argv);
	}
	return EXIT_SUCCESS;
}

int report_options__parse(struct report_options *options, int argc, char **argv)
{
	int option, status = EXIT_SUCCESS;

	*options = (struct report_options){.input = {.path = INPUT_DEFAULT, .wants_symbols = true},
					   .output = "-",
					   .request.filter.to = UINT64_MAX};
	while (!status && !options->help &&
	       (option = getopt_long(argc, argv, ":i:o:s:p:t:c:e:j:h", long_options, NULL)) != -1)
		status = parse_option(options, option, argv);
	if (!status && !options->help && optind < argc)
		status = input__stray_argument(argv[optind]);
	if (!options->format)
		options->format = format_of_output(options->output);
	return status;
}

void report_options__release(struct report_options *options)
{
	struct profile_filter *filter = &options->request.filter;

	for (size_t i = 0; i < filter->names.count; i++)
		free(filter->names.items[i]);
	free(filter->names.items);
	free(filter->pids.items);
	free(filter->tids.items);
	free(options->events.items);
}
