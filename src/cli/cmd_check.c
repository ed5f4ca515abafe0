/* `synthtrace check`: what this kernel and these privileges allow, and how to get the rest. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/io.h"
#include "base/json.h"
#include "capture/capture.h"
#include "capture/diagnose.h"
#include "cli/commands.h"
#include "cli/message.h"
#include "event/generic.h"

#define TRIAL_FREQUENCY 1

enum verdict {
	VERDICT_OK,
	VERDICT_PARTLY, /* a recording starts, but has less or costs more than it could */
	VERDICT_NO,
	VERDICT_UNTRIED,
};

static const char *const verdict_names[] = {"ok", "partly", "no", "untried"};

struct check {
	struct host host;
	struct capture_config config;
	unsigned int as_json; /* 0 or 1, from --format */
	bool stopped; /* some row said no */
	struct buffer out;
	struct json json;
};

static void add_row(struct check *c, const char *name, enum verdict verdict, const char *detail,
		    const char *cure)
{
	if (c->as_json) {
		json__break_line(&c->json, 2);
		json__begin_object(&c->json, NULL);
		json__string(&c->json, "name", name);
		json__string(&c->json, "status", verdict_names[verdict]);
		json__string(&c->json, "detail", detail);
		if (cure)
			json__string(&c->json, "cure", cure);
		json__end_object(&c->json);
	} else {
		buffer__printf(&c->out, "%-8s%-12s", verdict_names[verdict], name);
		escape__text(&c->out, detail);
		if (cure)
			buffer__printf(&c->out, "\n%20s-> %s", "", cure);
		buffer__puts(&c->out, "\n");
	}
	c->stopped |= verdict == VERDICT_NO;
}

/* Adds a row for the first obstacle from @first to @last that stands, if there is one. */
static bool is_hindered(struct check *c, const char *name, enum verdict verdict,
			enum obstacle first, enum obstacle last)
{
	struct finding finding;

	for (enum obstacle obstacle = first; obstacle <= last; obstacle++)
		if (diagnose__find(&c->host, obstacle, &finding)) {
			add_row(c, name, verdict, finding.cause, finding.cure);
			return true;
		}
	return false;
}

static void check_basics(struct check *c)
{
	struct utsname system = {0};
	char kernel[sizeof(system)];
	struct error err = {0};

	uname(&system);
	snprintf(kernel, sizeof(kernel), "Linux %s on %s", system.release, system.machine);
	if (!is_hindered(c, "kernel", VERDICT_NO, OBSTACLE_BPF_REFUSED, OBSTACLE_OLD_KERNEL))
		add_row(c, "kernel", VERDICT_OK, kernel, NULL);
	if (!is_hindered(c, "privileges", VERDICT_NO, OBSTACLE_USER_NAMESPACE,
			 OBSTACLE_CAPABILITIES))
		add_row(c, "privileges", VERDICT_OK, "enough to load BPF", NULL);
	if (!c->config.btf_path) {
		if (!is_hindered(c, "btf", VERDICT_NO, OBSTACLE_NO_BTF, OBSTACLE_NO_BTF))
			add_row(c, "btf", VERDICT_OK, "the kernel's own", NULL);
	} else if (diagnose__btf_file(c->config.btf_path, &err)) {
		add_row(c, "btf", VERDICT_NO, err.text, NULL);
	} else {
		add_row(c, "btf", VERDICT_OK, c->config.btf_path, NULL);
	}
}

static void describe_hooks(struct check *c, enum hooks hooks)
{
	static const char misread[] = "look for a newer synthtrace, which knows this kernel's tree";

	if (hooks == HOOKS_EXACT)
		add_row(c, "hooks", VERDICT_OK, "exact: each change is read under the mmap lock",
			NULL);
	else if (hooks == HOOKS_PORTABLE)
		add_row(c, "hooks", VERDICT_PARTLY,
			"portable: they tax every system call, and a change that races with another thread's is uncertain for a moment",
			c->config.hooks == HOOKS_PORTABLE
				? "leave out --hooks"
				: "use a kernel with the mmap_lock tracepoints of Linux 5.15; if this is one, -v shows why they failed");
	else if (hooks == HOOKS_KERNEL_ITERATOR)
		add_row(c, "hooks", VERDICT_PARTLY,
			"kernel-iterator: the tree walker disagrees with /proc, so the kernel walks; this taxes every system call",
			misread);
	else
		add_row(c, "hooks", VERDICT_PARTLY,
			"proc: the tree walker disagrees with /proc, so /proc is read after each change; this taxes every system call, and misses short-lived code",
			misread);
}

/* Starts a capture as a recording would, but with no target. Returns whether it did. */
static bool check_hooks(struct check *c)
{
	struct error err = {0};
	struct capture *capture;

	if (c->stopped) {
		add_row(c, "hooks", VERDICT_UNTRIED, "they need all of the above", NULL);
		return false;
	}
	c->config.info.events[0] = GENERIC_EVENT_DEFAULT;
	c->config.info.event_count = 1;
	c->config.info.max_stack = PERF_MAX_STACK_DEPTH;
	c->config.info.call_graph = CALL_GRAPH_AUTO;
	c->config.info.stack_size = STACK_COPY_DEFAULT;
	c->config.info.frequency = c->host.perf_refusal ? 0 : TRIAL_FREQUENCY;
	capture = capture__new(&c->config, &err);
	if (!capture) {
		if (err.code != -EPERM ||
		    !is_hindered(c, "hooks", VERDICT_NO, OBSTACLE_MEMLOCK, OBSTACLE_MEMLOCK))
			add_row(c, "hooks", VERDICT_NO, error__text(&err, -EINVAL), NULL);
		return false;
	}
	describe_hooks(c, capture__hooks(capture));
	add_row(c, "seed", VERDICT_OK,
		capture__has_iterators(capture) ? "from BPF iterators" : "from /proc", NULL);
	capture__free(capture);
	return true;
}

static void check_samples(struct check *c, bool started)
{
	if (!started)
		add_row(c, "seed", VERDICT_UNTRIED, "it needs the hooks", NULL);
	if (!is_hindered(c, "samples", VERDICT_NO, OBSTACLE_PARANOID, OBSTACLE_PERF_REFUSED))
		add_row(c, "samples", started ? VERDICT_OK : VERDICT_UNTRIED,
			started ? "cpu-clock and the other software events" : "they need the hooks",
			NULL);
	if (c->host.perf_refusal)
		add_row(c, "counters", VERDICT_UNTRIED, "they need perf_event_open", NULL);
	else if (host__has_counters())
		add_row(c, "counters", VERDICT_OK, "-e cycles can be sampled", NULL);
	else
		add_row(c, "counters", VERDICT_PARTLY,
			"no hardware counters, so -e takes only software events",
			"in a virtual machine, have the hypervisor pass them through");
}

static void check_access(struct check *c)
{
	if (!is_hindered(c, "processes", VERDICT_PARTLY, OBSTACLE_HIDEPID, OBSTACLE_OTHER_USERS))
		add_row(c, "processes", VERDICT_OK, "those of all users can be read", NULL);
	if (!is_hindered(c, "binaries", VERDICT_PARTLY, OBSTACLE_MAPPED_FILES,
			 OBSTACLE_MAPPED_FILES))
		add_row(c, "binaries", VERDICT_OK, "all can be read, deleted ones too", NULL);
	if (!is_hindered(c, "kallsyms", VERDICT_PARTLY, OBSTACLE_KERNEL_ADDRESSES,
			 OBSTACLE_KERNEL_ADDRESSES))
		add_row(c, "kallsyms", VERDICT_OK, "the kernel's frames get names", NULL);
}

static int run(int argc, char **argv)
{
	struct check *c = &(struct check){0};
	struct error err = {0};
	int ret = options__parse(&check_subcommand, c, argc, argv);

	if (ret)
		return ret;
	if (c->as_json) {
		c->json = (struct json){&c->out, .layout = JSON_SPACED};
		json__begin_object(&c->json, NULL);
		json__begin_array(&c->json, "checks");
	}
	host__probe(&c->host);
	check_basics(c);
	check_samples(c, check_hooks(c));
	check_access(c);
	if (c->as_json) {
		json__break_line(&c->json, 0);
		json__end_array(&c->json);
		json__bool(&c->json, "can_record", !c->stopped);
		json__end_object(&c->json);
		buffer__puts(&c->out, "\n");
	} else {
		buffer__printf(&c->out, "\nA recording %s start here.\n",
			       c->stopped ? "with samples cannot" : "can");
	}
	ret = io__write_out(STDOUT_FILENO, &c->out);
	buffer__release(&c->out);
	if (ret)
		return message__failure(&err, error__system(&err, ret, "cannot write the result"));
	return c->stopped ? EXIT_FAILURE : EXIT_SUCCESS;
}

static const struct option_spec specs[] = {
	{0, "format", "FORMAT", "what to print: text (default) or json", option__choice,
	 OPTION_FIELD(struct check, as_json), .choices = "text|json"},
};
static const struct option_group check_options = OPTION_GROUP("Options", specs);

const struct subcommand check_subcommand = {
	.name = "check",
	.job = "say what this kernel and these privileges allow, and how to get the rest",
	.usage = "[OPTIONS]",
	.examples = "  sudo synthtrace check\n",
	.notes =
		"It loads the hooks, but traces nothing. The exit status is 0 if a recording with\n"
		"samples can start, and 1 if not.\n",
	.run = run,
	.uses = {{&check_options, 0}, {&kernel_options, offsetof(struct check, config)}},
};
