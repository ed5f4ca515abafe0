#include "cli/record_summary.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/macros.h"
#include "cli/message.h"
#include "formats/report.h"
#include "formats/report_json.h"

static void add_count(struct buffer *out, uint64_t count, const char *one, const char *many)
{
	buffer__printf(out, "%" PRIu64 " %s", count, count == 1 ? one : many);
}

static void describe(struct buffer *out, const struct recording_stats *stats)
{
	bool small = stats->bytes < 1 << 20;

	add_count(out, stats->counts[EVENT_SAMPLE], "sample, ", "samples, ");
	add_count(out, stats->processes, "process, ", "processes, ");
	add_count(out, stats->counts[EVENT_MAP], "map", "maps");
	buffer__printf(out, " in %.1f s (%.1f %s)",
		       (double)stats->phase_ns[PHASE_RECORD] / NS_PER_SEC,
		       (double)stats->bytes / (small ? 1 << 10 : 1 << 20), small ? "KiB" : "MiB");
}

void record_summary__status(const struct recording_stats *stats)
{
	struct buffer line = {0};

	buffer__puts(&line, "recording: ");
	describe(&line, stats);
	if (stats->lost_changes || stats->lost_samples)
		buffer__printf(&line, ", %" PRIu64 " lost",
			       stats->lost_changes + stats->lost_samples);
	buffer__puts(&line, "; ^C stops");
	message__status(buffer__string(&line));
	buffer__release(&line);
}

static void suggest(const struct recording_config *config, const struct recording_stats *stats)
{
	struct buffer cache = {0}, input = {0};

	if (config->collector.cache_dir) {
		buffer__puts(&cache, " --buildid-dir ");
		escape__shell(&cache, config->collector.cache_dir);
	}
	if (strcmp(stats->path, "perf.data") != 0) {
		buffer__puts(&input, " -i ");
		escape__shell(&input, stats->path);
	}
	/* Already escaped, and for a shell: message__print() would do it again. */
	if (stats->counts[EVENT_SAMPLE])
		fprintf(stderr,
			"synthtrace: next, try: synthtrace report%s%s   or: perf%s report%s\n",
			buffer__string(&cache), buffer__string(&input), buffer__string(&cache),
			buffer__string(&input));
	else
		fprintf(stderr,
			"synthtrace: next, try: synthtrace tree%s   or: perf script --show-mmap-events%s\n",
			buffer__string(&input), buffer__string(&input));
	buffer__release(&cache);
	buffer__release(&input);
}

static void describe_chains(struct buffer *out, const uint64_t chains[static CHAIN_ENDS])
{
	static const char *const cures[CHAIN_ENDS] = {
		[CHAIN_COPY_TOO_SHORT] = "; --call-graph auto,BYTES copies more",
		[CHAIN_DEPTH_LIMIT] = "; --max-stack raises it",
		[CHAIN_RECORDER_BEHIND] = "; lower -F or raise --buffer",
	};
	enum chain_end worst = CHAIN_WHOLE + 1;
	uint64_t all = 0, tenths;

	for (enum chain_end end = CHAIN_WHOLE; end < CHAIN_ENDS; end++) {
		all += chains[end];
		if (chain_end__is_truncated(end) && chains[end] > chains[worst])
			worst = end;
	}
	if (!all)
		return;
	tenths = chains[CHAIN_WHOLE] * 1000 / all;
	buffer__printf(out, "; %g%% of user call chains are whole", (double)tenths / 10);
	if (tenths < 990)
		buffer__printf(out, " (most of the rest: %s%s)", chain_end__text(worst),
			       cures[worst] ?: "");
}

void record_summary__print(const struct recording_config *config,
			   const struct recording_stats *stats, bool quiet)
{
	const char *path = config->destination.path;
	struct buffer line = {0};

	if (stats->ending == ENDING_DISK_FULL)
		message__print(
			"stopped early, because the disk of %s is nearly full; the recording is complete up to there",
			*stats->path ? stats->path : "the output");
	else if (stats->left_changes || stats->left_samples)
		message__print("to end on time, left the last %" PRIu64 " changes and %" PRIu64
			       " samples unwritten; they count as lost",
			       stats->left_changes, stats->left_samples);
	if (stats->lost_changes || stats->lost_samples > stats->skipped_samples)
		message__print("lost %" PRIu64 " changes and %" PRIu64 " samples; read %" PRIu64
			       " processes again, and left %" PRIu64 " uncertain",
			       stats->lost_changes, stats->lost_samples, stats->repairs,
			       stats->unrepaired);
	if (stats->skipped_samples)
		message__print(
			"lost %" PRIu64
			" samples that the kernel skipped, inside BPF map calls or other BPF programs",
			stats->skipped_samples);
	if (stats->throttles)
		message__print(
			"the kernel throttled sampling %" PRIu64
			" times, so samples are missing; lower -F, raise -c, or raise kernel.perf_event_max_sample_rate",
			stats->throttles);
	if (quiet)
		return;
	describe(&line, stats);
	if (stats->saved_ns)
		buffer__printf(&line, ", and saved the last %.1f s in %s",
			       (double)stats->saved_ns / NS_PER_SEC, stats->path);
	else if (stats->files > 1)
		buffer__printf(&line, ", in %" PRIu64 " files up to %s", stats->files, stats->path);
	else if (*stats->path)
		buffer__printf(&line, ", in %s", stats->path);
	else if (path)
		buffer__printf(&line, ", to %s", strcmp(path, "-") ? path : "standard output");
	describe_chains(&line, stats->chains);
	message__print("recorded %s", buffer__string(&line));
	buffer__release(&line);
	if (*stats->path && config->destination.format == FORMAT_PERF)
		suggest(config, stats);
}

static uint64_t peak_rss(void)
{
	struct rusage usage = {0};

	getrusage(RUSAGE_SELF, &usage);
	return (uint64_t)usage.ru_maxrss * 1024;
}

int record_summary__write(const struct recording_stats *stats, const struct named_count *more,
			  struct output_file *file, struct error *err)
{
	static const char *const phases[PHASES] = {"attach", "scan", "seed", "record", "finish"};
	const struct named_count counts[] = {
		{"samples", stats->counts[EVENT_SAMPLE]},
		{"processes", stats->processes},
		{"threads", stats->threads},
		{"comms", stats->counts[EVENT_COMM]},
		{"exits", stats->counts[EVENT_EXIT]},
		{"maps", stats->counts[EVENT_MAP]},
		{"unmaps", stats->counts[EVENT_UNMAP]},
		{"lost", stats->lost_changes + stats->lost_samples},
		{"lost_changes", stats->lost_changes},
		{"lost_samples", stats->lost_samples},
		{"skipped_samples", stats->skipped_samples},
		{"throttles", stats->throttles},
		{"left_changes", stats->left_changes},
		{"left_samples", stats->left_samples},
		{"repairs", stats->repairs},
		{"unrepaired", stats->unrepaired},
		{"maps_denied", stats->denied},
		{"binaries_identified", stats->collector.identified},
		{"binaries_unreachable", stats->collector.unreachable},
		{"binaries_copied", stats->collector.copied},
		{"binaries_copied_bytes", stats->collector.copied_bytes},
		{"binaries_not_copied", stats->collector.not_copied},
		{"bytes", stats->bytes},
		{"files", stats->files},
		{"heap_bytes", stats->heap_bytes},
		{"peak_rss_bytes", peak_rss()},
	};
	struct printer printer = {.fd = output_file__commit(file, err)};
	struct json json = {&printer.text, .layout = JSON_SPACED};

	if (printer.fd < 0)
		return printer.fd;
	json__begin_object(&json, NULL);
	json__string(&json, "hooks", capture__hooks_name(stats->hooks));
	json__string(&json, "seed", stats->seeded_by_iterators ? "iter" : "proc");
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
		json__uint(&json, counts[i].name, counts[i].value);
	for (; more && more->name; more++)
		json__uint(&json, more->name, more->value);
	report_json__chains(&json, stats->chains);
	json__begin_object(&json, "seconds");
	for (int phase = 0; phase < PHASES; phase++)
		buffer__printf(json__raw(&json, phases[phase]), "%.6f",
			       (double)stats->phase_ns[phase] / NS_PER_SEC);
	json__end_object(&json);
	json__end_object(&json);
	buffer__puts(json.out, "\n");
	if (printer__finish(&printer))
		return error__system(err, printer.error, "cannot write '%s'",
				     output_file__name(file));
	return output_file__close(file, err);
}
