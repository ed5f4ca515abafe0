#include "cli/push_options.h"

#include <string.h>

#include "base/clock.h"
#include "base/macros.h"
#include "cli/commands.h"
#include "cli/heap_options.h"
#include "cli/message.h"

#define DEFAULT_FREQUENCY 19
#define DEFAULT_INTERVAL_NS (10 * NS_PER_SEC)
#define DEFAULT_TIMEOUT_NS (10 * NS_PER_SEC)
#define DEFAULT_QUEUE_SIZE (8U << 20)
#define DEFAULT_SERVICES 200
/* Up to this rate, ring buffers an eighth of the recorder's usual size are enough. */
#define LOW_FREQUENCY 100
#define LOW_RING_PER_CPU (256U << 10)
#define LOW_RING_MIN (2U << 20)
/* With the recorder's own end, this is within the 10 seconds that `docker stop` allows. */
#define LAST_WAIT_NS (5 * NS_PER_SEC)

#define FIELD(member) OPTION_FIELD(struct push_options, member)

static const struct store_label *find_label(const struct store_api *api, const char *key)
{
	for (size_t i = 0; i < api->label_count; i++)
		if (!strcmp(api->labels[i].key, key))
			return &api->labels[i];
	return NULL;
}

static int add_label(struct push_options *options, const struct store_label *label)
{
	bool is_service = !strcmp(label->key, LABEL_SERVICE);
	struct store_api *api = &options->sender.api;

	if (is_service ? options->services.only != NULL : find_label(api, label->key) != NULL)
		return message__usage("the label '%s' is given twice", label->key);
	if (is_service) {
		options->service = *label;
		options->services.only = options->service.value;
	} else if (api->label_count < STORE_LABELS_MAX) {
		api->labels[api->label_count++] = *label;
	} else {
		return message__usage("'--label' can add at most %d labels", STORE_LABELS_MAX);
	}
	return 0;
}

static int take_labels(void *field, const char *text, const struct option_spec *spec)
{
	int status;

	do {
		struct store_label label;
		const char *start = text, *fault = store_api__parse_label(&text, &label);

		status = fault ? message__usage("the label '%s' %s", start, fault)
			       : add_label(CONTAINER_OF(field, struct push_options, sender.api),
					   &label);
	} while (!status && *text);
	return status;
}

static int take_tenant(void *field, const char *text, const struct option_spec *spec)
{
	const char *fault = store_api__check_tenant(text);

	return fault ? message__usage("the tenant '%s' %s", text, fault)
		     : option__text(field, text, spec);
}

/* The text is not repeated, since what follows a colon would be a password. */
static int take_username(void *field, const char *text, const struct option_spec *spec)
{
	return strchr(text, ':')
		       ? message__usage(
				 "'--username' takes no colon; a password goes in --password-file")
		       : option__path(field, text, spec);
}

static const struct option_spec server_specs[] = {
	{0, "store", "STORE", "what runs at URL: pyroscope (default) or parca", option__choice,
	 FIELD(sender.api.kind), .choices = "pyroscope|parca"},
	{0, "tenant", "NAME", "the tenant, which is sent as X-Scope-OrgID", take_tenant,
	 FIELD(http.tenant)},
	{0, "token-file", "FILE", "send the bearer token in this file", option__path,
	 FIELD(token_path), .manual = "The file is read again for each request."},
	{0, "username", "NAME", "use basic authentication as this user", take_username,
	 FIELD(http.username), .expected = "a name"},
	{0, "password-file", "FILE", "with the password in this file", option__path,
	 FIELD(password_path), .manual = "The file is read again for each request."},
	{0, "ca-file", "FILE", "trust these PEM certificates, not the system's", option__path,
	 FIELD(http.ca_file)},
	{0, "timeout", "SECS", "how long one request may take (10)", option__seconds,
	 FIELD(http.timeout_ns), .min = 10 * NS_PER_MS, .max = 3600 * NS_PER_SEC,
	 .expected = "seconds from 0.01 to 3600",
	 .manual = "A request that was sent and got no answer is not sent again."},
	{0, "queue-size", "SIZE", "how much to keep while the server is away (8M)", option__size,
	 FIELD(sender.queue_limit), .min = 1024, .max = 1U << 30,
	 .expected = "a size from 1K to 1G", .manual = "The oldest profiles are dropped first."},
};
const struct option_group push_server_options = OPTION_GROUP("Server", server_specs);

static const struct option_spec profile_specs[] = {
	{0, "interval", "SECS", "the time that each profile covers (10)", option__seconds,
	 FIELD(interval_ns), .min = 100 * NS_PER_MS, .max = 1800 * NS_PER_SEC,
	 .expected = "seconds from 0.1 to 1800"},
	{0, "label", "KEY=VALUE,...", "add these labels to every series", take_labels,
	 FIELD(sender.api),
	 .manual =
		 "It can be repeated. A comma before KEY= starts the next label, unless a backslash precedes it. The keys host and service_name replace the automatic labels."},
	{0, "max-services", "N", "send any further services as 'other' (200)", option__number,
	 FIELD(services.limit), .min = 1, .max = 100000,
	 .manual = "A service stops counting after ten minutes without a sample."},
	{0, "debug-dir", "DIR", "look for debug files here, not in /usr/lib/debug", option__path,
	 FIELD(record.config.collector.debug_dir)},
	{0, "stats", "FILE", "write the counts of samples, requests and bytes as JSON",
	 option__path, FIELD(record.stats_path)},
	{0, "ready-fd", "FD", "write a byte to FD and close it once sampling has begun",
	 record_options__take_ready_fd, FIELD(record.config.ready_fd), .max = INT_MAX,
	 .expected = "a descriptor that is open for writing"},
	{'q', "quiet", NULL, "leave out the summary, unless samples were not delivered",
	 option__set, FIELD(record.quiet)},
};
const struct option_group push_profile_options = OPTION_GROUP("Profiles", profile_specs);

static const struct option_spec rate_specs[] = {
	{'F', "freq", "HZ", "samples a second on each CPU: 19 by default",
	 record_options__take_frequency, FIELD(record.config.capture.info.frequency), .min = 1,
	 .max = INT32_MAX, OPTION_GIVEN(struct push_options, record.frequency_given)},
	HEAP_OPTION(offsetof(struct push_options, record)),
};
const struct option_group push_rate_options = OPTION_GROUP("Sampling", rate_specs);

static int complete_server(struct push_options *options)
{
	struct store_api *api = &options->sender.api;
	struct store_label host = {.key = LABEL_HOST};

	if (options->token_path && (options->password_path || options->http.username))
		return message__usage(
			"'--token-file' cannot be combined with --username or --password-file");
	if (!options->password_path != !options->http.username)
		return message__usage("'--username' and --password-file must be given together");
	options->http.secret_path = options->token_path ?: options->password_path;
	if (!find_label(api, LABEL_HOST) && !gethostname(host.value, sizeof(host.value)))
		api->labels[api->label_count++] = host;
	options->sender.last_wait_ns = MAX(LAST_WAIT_NS, options->record.config.finish_timeout_ns);
	options->sender.notifier = options->services.notifier = &message__notifier;
	return 0;
}

static int complete_recording(struct record_options *options, char **command)
{
	struct recording_config *config = &options->config;

	options->command = *command ? command : NULL;
	/* -G and -u narrow this. */
	config->targets.all |=
		!*command && !config->targets.pids.count && !config->targets.tids.count;
	config->collector.keep_copies = false;
	config->collector.follow_perf_maps = true;
	config->capture.info.cgroups = true;
	config->capture.unhurried = true;
	if (!config->capture.ring_size && !options->heap &&
	    config->capture.info.frequency <= LOW_FREQUENCY)
		config->capture.ring_size = MAX(
			LOW_RING_MIN, LOW_RING_PER_CPU * (uint64_t)sysconf(_SC_NPROCESSORS_ONLN));
	if (config->capture.info.call_graph == CALL_GRAPH_DWARF)
		return message__usage(
			"'--call-graph dwarf' is for recordings that are unwound later; push takes auto, fp or none");
	return record_options__complete_without_output(options);
}

int push_options__parse(struct push_options *options, int argc, char **argv)
{
	const char *fault;
	int status;

	*options = (struct push_options){.interval_ns = DEFAULT_INTERVAL_NS,
					 .http.timeout_ns = DEFAULT_TIMEOUT_NS,
					 .sender.queue_limit = DEFAULT_QUEUE_SIZE,
					 .services.limit = DEFAULT_SERVICES};
	record_options__init(&options->record);
	options->record.config.capture.info.frequency = DEFAULT_FREQUENCY;
	status = options__parse(&push_subcommand, options, argc, argv);
	if (status)
		return status;
	if (optind == argc)
		return message__usage("push needs the server's URL, such as http://localhost:4040");
	/* The URL is never repeated, since it may hold a secret. */
	fault = store_api__check_url(argv[optind]);
	if (fault)
		return message__usage("the server's URL %s", fault);
	options->http.url = options->sender.api.url = argv[optind];

	/* More options may follow it. */
	argc -= optind;
	argv += optind;
	optind = 0;
	status = options__parse(&push_subcommand, options, argc, argv);
	return status ?: complete_server(options) ?: complete_recording(&options->record, argv + optind);
}
