/* The command line of `synthtrace push`. */
#pragma once

#include <limits.h>

#include "cli/record_options.h"
#include "push/sender.h"
#include "push/services.h"

struct push_options {
	struct record_options record;
	struct sender_config sender;
	struct http_config http;
	struct services services;
	uint64_t interval_ns;
	const char *token_path, *password_path;
	struct store_label service; /* from --label */
};

extern const struct option_group push_server_options, push_profile_options, push_rate_options;

/* Returns what options__parse() does. Release ->record either way. */
int push_options__parse(struct push_options *options, int argc, char **argv);
