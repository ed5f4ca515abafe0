#include "cli/waits/wait_input.h"

#include <getopt.h>
#include <stdlib.h>

#include "cli/message.h"

int wait_input__parse(struct report_options *options, const struct subcommand *subcommand, int argc,
		      char **argv)
{
	int status;

	report_options__init(options);
	status = report_options__parse(options, subcommand, argc, argv);
	return status ?: report_options__take_inputs(options, argv + optind, argc - optind);
}

int wait_input__graph(struct wait_graph *graph, struct profile *profile,
		      struct report_options *options)
{
	if (profile__find_event(profile, KIND_WAIT) < 0) {
		message__print("%s has no waits; record with --off-cpu", profile->names.data);
		return EXIT_FAILURE;
	}
	if (report_options__prepare(options, profile, WEIGHT_AUTO))
		return EXIT_FAILURE;
	report_options__print_filtered(options);
	if (wait_graph__build(graph, profile, options->request.timeline))
		return message__failure(&(struct error){0}, -ENOMEM);
	if (!graph->has_only_sums)
		return EXIT_SUCCESS;
	message__print(
		"%s has only sums of waits, which report -e offcpu-time shows; record again with synthtrace --off-cpu",
		profile->names.data);
	return EXIT_FAILURE;
}
