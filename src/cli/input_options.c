/* The options of the subcommands that read a recording. */
#include "cli/commands.h"
#include "cli/process_query.h"

#define FIELD(member) OPTION_FIELD(struct input, member)

static const struct option_spec input[] = {
	{'i', "input", "FILE", "the recording: perf.data by default, - for stdin", option__text,
	 FIELD(path), .repeat = REPEAT_REFUSED},
};
const struct option_group input_options = OPTION_GROUP("Options", input);

static const struct option_spec symbols[] = {
	{0, "buildid-dir", "DIR", "the cache of binaries, ~/.debug by default", option__text,
	 FIELD(symbols.cache_dir), .repeat = REPEAT_REFUSED},
	{0, "debug-dir", "DIR", "separate debug files, /usr/lib/debug by default", option__text,
	 FIELD(symbols.debug_dir), .repeat = REPEAT_REFUSED},
	{0, "debuginfod-timeout", "SECS", "time for all downloads, 60 by default", option__seconds,
	 FIELD(debuginfod_timeout_ns), OPTION_GIVEN(struct input, has_debuginfod_timeout),
	 .manual =
		 "Missing symbols are downloaded only if DEBUGINFOD_URLS is set. 0 turns that off."},
};
const struct option_group symbol_options = OPTION_GROUP(NULL, symbols);

static const struct option_spec process_query[] = {
	{'p', "pid", "PID", "the process, or one of its threads", process_query__take_pid,
	 .expected = "one process ID"},
	{0, "at", "SECS", "a time from perf script; by default the last state",
	 process_query__take_time,
	 .expected = "a time in seconds as perf script prints it, such as 8123.456789",
	 .repeat = REPEAT_REFUSED},
};
const struct option_group process_query_options = OPTION_GROUP(NULL, process_query);
