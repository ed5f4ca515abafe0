/* Tells people how many samples have no function, why, in which files, and what would help. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "binary/debuginfod.h"
#include "formats/report.h"

#define FILES_NAMED 2
/* Advice is given from this share of all samples on, for the binaries that have the next. */
#define ADVICE_PERCENT 10
#define ADVISED_FILE_PERCENT 1
#define ADVISED_FILES_MAX 5

static void name_files(struct buffer *text, const struct rows *rows, enum unknown_reason reason)
{
	size_t files = 0;

	for (size_t i = 0; i < rows->count; i++) {
		const struct frame *frame = rows->items[i].frame;

		if (frame->unknown == reason && *frame->file && ++files <= FILES_NAMED)
			buffer__printf(text, "%s%s", files == 1 ? ": " : ", ", frame->file);
	}
	if (files > FILES_NAMED)
		buffer__printf(text, " and %zu more", files - FILES_NAMED);
}

static enum unknown_reason commonest(const uint64_t samples[static UNKNOWN_REASONS])
{
	enum unknown_reason best = UNKNOWN_NONE;

	for (enum unknown_reason reason = UNKNOWN_NONE; reason < UNKNOWN_REASONS; reason++)
		if (samples[reason] > samples[best])
			best = reason;
	return best;
}

/* NULL if no file that a user could fetch would help. */
static const char *advice_for(const struct frame *frame)
{
	if (frame->kind != FRAME_USER || *frame->file != '/')
		return NULL;
	if (frame->unknown == UNKNOWN_STRIPPED && frame->build_id.size)
		return "install its debug package (-dbgsym, -dbg or -debuginfo), or give --debug-dir";
	if (frame->unknown == UNKNOWN_STRIPPED)
		return "build it with -Wl,--build-id and do not strip it, then record again";
	if ((frame->unknown == UNKNOWN_MISSING || frame->unknown == UNKNOWN_OTHER_BUILD) &&
	    frame->build_id.size)
		return "give --buildid-dir the recorder's cache, or add that build with perf buildid-cache -a";
	return NULL;
}

static void advise(const struct profile *profile, const struct rows *rows, uint64_t all,
		   struct buffer *text, unknown_line_fn line, void *context)
{
	char id[2 * BUILD_ID_MAX + 1];
	bool any_id = false;
	size_t advised = 0;

	for (size_t i = 0; i < rows->count && advised < ADVISED_FILES_MAX; i++) {
		const struct frame *frame = rows->items[i].frame;
		double percent = report__percent(rows->items[i].self.samples, all);

		if (percent < ADVISED_FILE_PERCENT || !advice_for(frame))
			continue;
		if (!advised++)
			line(context, "To name them:", true);
		text->size = 0;
		buffer__printf(text, "%7.1f%%  %s", percent, frame->file);
		if (frame->build_id.size)
			buffer__printf(text, ", build ID %s",
				       build_id__format(&frame->build_id, id));
		line(context, buffer__string(text), false);
		text->size = 0;
		buffer__printf(text, "%10s%s", "", advice_for(frame));
		line(context, buffer__string(text), false);
		any_id |= frame->build_id.size;
	}
	if (advised && profile->caches.size && profile->debug_dir.size) {
		text->size = 0;
		buffer__printf(
			text,
			"Looked in %.*s, at and beside each path, and in %.*s and its .build-id.",
			(int)profile->caches.size, profile->caches.data,
			(int)profile->debug_dir.size, profile->debug_dir.data);
		line(context, buffer__string(text), false);
	}
	if (any_id && !debuginfod__is_configured())
		line(context,
		     "Or run synthtrace report with DEBUGINFOD_URLS set to your distribution's server.",
		     false);
}

/* The second of two lines: what would help most, and that there is more to know. */
static void advise_briefly(const struct rows *rows, uint64_t all, bool more_reasons,
			   struct buffer *text)
{
	for (size_t i = 0;
	     report__percent(rows->sum.samples, all) >= ADVICE_PERCENT && i < rows->count; i++) {
		const struct frame *frame = rows->items[i].frame;

		if (advice_for(frame) &&
		    report__percent(rows->items[i].self.samples, all) >= ADVISED_FILE_PERCENT) {
			buffer__printf(text, "For %s, %s. report -v says more.",
				       basename(frame->file), advice_for(frame));
			return;
		}
	}
	if (more_reasons)
		buffer__puts(text, "report -v lists the other reasons.");
}

static void explain_briefly(const struct rows *rows, const uint64_t samples[static UNKNOWN_REASONS],
			    uint64_t all, struct buffer *text, unknown_line_fn line, void *context)
{
	const enum unknown_reason reason = commonest(samples);
	const bool more_reasons = samples[reason] < rows->sum.samples;

	if (more_reasons)
		buffer__printf(text, " for %" PRIu64 " of them,", samples[reason]);
	buffer__printf(text, " %s", unknown_reason__text(reason));
	name_files(text, rows, reason);
	line(context, buffer__string(text), true);
	text->size = 0;
	advise_briefly(rows, all, more_reasons, text);
	if (text->size)
		line(context, buffer__string(text), false);
}

static void list_reasons(const struct rows *rows, uint64_t samples[static UNKNOWN_REASONS],
			 struct buffer *text, unknown_line_fn line, void *context)
{
	line(context, buffer__string(text), true);
	for (enum unknown_reason reason; (reason = commonest(samples)); samples[reason] = 0) {
		text->size = 0;
		buffer__printf(text, "%8" PRIu64 "  %s", samples[reason],
			       unknown_reason__text(reason));
		name_files(text, rows, reason);
		line(context, buffer__string(text), false);
	}
}

int report__explain_unknown(const struct profile *profile, uint32_t event, bool verbose,
			    unknown_line_fn line, void *context)
{
	uint64_t samples[UNKNOWN_REASONS] = {0}, all = 0;
	struct buffer text = {0};
	struct rows rows;
	int ret = rows__unknown(&rows, profile, event);

	for (size_t i = 0; i < rows.count; i++)
		samples[rows.items[i].frame->unknown] += rows.items[i].self.samples;
	for (size_t i = 0; i < profile->events.count; i++)
		if (profile__selects(profile, event, i))
			all += profile->events.items[i].counts.samples;
	buffer__printf(&text, "%" PRIu64 " of %" PRIu64 " samples (%.1f%%) stayed unknown:",
		       rows.sum.samples, all, report__percent(rows.sum.samples, all));
	if (rows.count && verbose) {
		list_reasons(&rows, samples, &text, line, context);
		advise(profile, &rows, all, &text, line, context);
	} else if (rows.count) {
		explain_briefly(&rows, samples, all, &text, line, context);
	}
	ret = ret ?: buffer__status(&text);
	buffer__release(&text);
	free(rows.items);
	return ret;
}
