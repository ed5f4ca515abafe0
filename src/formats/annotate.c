/* A function's source, and that of the functions inlined into it, with each line's share. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/escape.h"
#include "base/macros.h"
#include "base/strings.h"
#include "elf/aliases.h"
#include "formats/report.h"
#include "formats/source_file.h"
#include "profile/program_starts.h"

#define FUNCTION_LINES_MAX 5000
#define SHARE_WIDTH 18

/* The rows of one function in one file, by line. */
struct listing {
	const struct row *rows;
	size_t count;
	bool is_wanted; /* it is the function that was asked for */
	struct counts total;
};

struct annotation {
	const struct profile *profile;
	const struct report_style *style;
	uint64_t whole;
	struct buffer *out;
};

static int compare_listed(const struct frame *a, const struct frame *b)
{
	return frame_order__by_name(a, b, NULL) ?: strcmp(a->line_file ?: "", b->line_file ?: "");
}

static int compare_rows(const void *left, const void *right)
{
	const struct frame *a = ((const struct row *)left)->frame;
	const struct frame *b = ((const struct row *)right)->frame;

	return compare_listed(a, b) ?: COMPARE(a->line, b->line);
}

static int compare_listings(const void *left, const void *right)
{
	const struct listing *a = left, *b = right;
	int order =
		COMPARE(b->is_wanted, a->is_wanted) ?: COMPARE(b->total.weight, a->total.weight);

	return order ?: COMPARE(a->rows, b->rows);
}

/* Where the braces that open on @first or after it are closed again, or 0. */
static uint32_t last_line_of(const struct source_file *source, uint32_t first)
{
	size_t end = MIN(source->lines.count, (size_t)first + FUNCTION_LINES_MAX);
	bool opened = false;
	long depth = 0;

	for (uint32_t line = first; line && line <= end; line++) {
		for (const char *at = source->lines.items[line - 1]; *at; at++) {
			depth += (*at == '{') - (*at == '}');
			opened |= *at == '{';
		}
		if (opened && depth <= 0)
			return line;
	}
	return 0;
}

/* The line at or above @line that defines the Python function @name, or else @line. */
static uint32_t definition_of(const struct source_file *source, const char *name, uint32_t line)
{
	const char *dot = strrchr(name, '.'), *plain = dot ? dot + 1 : name;

	for (uint32_t at = line <= source->lines.count ? line : 0; at; at--) {
		const char *found = strstr(source->lines.items[at - 1], "def ");

		if (found && starts_with(found + 4, plain) && found[4 + strlen(plain)] == '(')
			return at;
	}
	return line;
}

static void print_share(const struct annotation *annotation, struct counts counts)
{
	if (counts.weight)
		buffer__printf(annotation->out, "%6.2f%% %8" PRIu64 "  ",
			       report__percent(counts.weight, annotation->whole), counts.weight);
	else
		buffer__printf(annotation->out, "%*s", SHARE_WIDTH, "");
}

/* Tabs become blanks, and a backslash stays one. All else that is not text is escaped. */
static void print_source(struct buffer *out, const char *text)
{
	const size_t start = out->size;
	struct buffer piece = {0};

	for (size_t length; *text; text += length + !!text[length]) {
		piece.size = 0;
		buffer__append(&piece, text, length = strcspn(text, "\t\\"));
		escape__text(out, buffer__string(&piece));
		if (text[length] == '\t')
			buffer__printf(out, "%*s", (int)(8 - (out->size - start) % 8), "");
		else if (text[length])
			buffer__puts(out, "\\");
	}
	out->failed |= piece.failed;
	buffer__release(&piece);
}

/* @row may be NULL. */
static void print_line(const struct annotation *annotation, const struct source_file *source,
		       uint32_t line, const struct row *row)
{
	print_share(annotation, row ? row->self : (struct counts){0});
	print_share(annotation, row ? row->total : (struct counts){0});
	if (line)
		buffer__printf(annotation->out, "%6" PRIu32, line);
	else
		buffer__puts(annotation->out, "     ?");
	if (line && line <= source->lines.count && *source->lines.items[line - 1]) {
		buffer__puts(annotation->out, "  ");
		print_source(annotation->out, source->lines.items[line - 1]);
	}
	buffer__puts(annotation->out, "\n");
}

/* All of the function, and any line outside it that its code is counted to, such as a macro's. */
static void print_lines(const struct annotation *annotation, const struct listing *listing,
			const struct source_file *source)
{
	const struct row *row = listing->rows, *end = row + listing->count;
	uint32_t next = row->frame->first_line, last = last_line_of(source, next);
	bool within = false;

	if (row->frame->kind == FRAME_SCRIPT && row->frame->line && source->lines.count) {
		next = definition_of(source, row->frame->name, row->frame->line);
		last = end[-1].frame->line;
	}
	for (size_t i = 0; i < listing->count; i++)
		within |= row[i].frame->line >= next && row[i].frame->line <= last;
	last = within ? last : 0;
	while (row < end || (last && next <= last)) {
		if (last && next <= last && (row == end || next < row->frame->line)) {
			print_line(annotation, source, next++, NULL);
			continue;
		}
		print_line(annotation, source, row->frame->line, row);
		next += next == row++->frame->line;
	}
}

static void print_heading(const struct listing *listing, const struct source_file *source,
			  struct buffer *out)
{
	const struct frame *frame = listing->rows->frame;

	buffer__puts(out, listing->is_wanted ? "\n" : "\ninlined: ");
	escape__text(out, frame__distinct_name(frame));
	if (frame->line) {
		buffer__puts(out, " at ");
		escape__text(out, frame->line_file);
	}
	buffer__puts(out, " in ");
	frame__describe_file(frame, out);
	if (frame->raw_name && strstr(frame->raw_name, SHARED_NAMES_SEPARATOR))
		buffer__puts(
			out,
			"\nSeveral functions share this code. The lines are those of any one.");
	if (!frame->line)
		buffer__puts(out, "\nThe debug information has no line for this code.");
	else if (source->problem)
		buffer__printf(out, "\nThe source %s. Only line numbers follow.", source->problem);
	buffer__puts(out, "\n");
}

static int print_listing(const struct annotation *annotation, const struct listing *listing)
{
	const struct frame *frame = listing->rows[listing->count - 1].frame;
	const struct source_request request = {
		frame, annotation->style->source_dir, annotation->profile->date,
		frame->kind == FRAME_SCRIPT
			? program_starts__origin(annotation->style->program_starts,
						 annotation->profile, frame->file)
			: (struct program_origin){.user = UNKNOWN_USER}};
	const char *unit = profile__unit(annotation->profile, SHOWN_EVENTS);
	struct source_file source = {0};
	int ret = frame->line ? source_file__read(&source, &request) : 0;

	if (!ret) {
		print_heading(listing, &source, annotation->out);
		buffer__printf(annotation->out, "%7s %8s  %7s %8s  %6s\n", "self", unit, "total",
			       unit, "line");
		print_lines(annotation, listing, &source);
	}
	source_file__release(&source);
	return ret;
}

/* @listings has room for one for each row. Returns how many there are. */
static size_t make_listings(struct listing *listings, struct rows *rows,
			    const struct profile_view *view)
{
	size_t count = 0;

	if (rows->count)
		qsort(rows->items, rows->count, sizeof(*rows->items), compare_rows);
	for (const struct row *row = rows->items; row < rows->items + rows->count; row++) {
		if (!count || compare_listed(row[-1].frame, row->frame))
			listings[count++] = (struct listing){
				row, .is_wanted = profile_view__is_function(view, row->frame)};
		listings[count - 1].count++;
		counts__add(&listings[count - 1].total, row->total);
	}
	qsort(listings, count, sizeof(*listings), compare_listings);
	return count;
}

int report__annotate(const struct profile *profile, const struct report_style *style,
		     struct printer *printer)
{
	struct rows rows;
	int ret = rows__by_key(&rows, profile, SHOWN_EVENTS, &style->view);
	const struct annotation annotation = {profile, style, rows.sum.weight, &printer->text};
	struct listing *listings = ret ? NULL : calloc(rows.count + 1, sizeof(*listings));
	size_t count = listings ? make_listings(listings, &rows, &style->view) : 0;

	escape__text(&printer->text, style->view.function);
	buffer__printf(&printer->text,
		       " has %.2f%% of %" PRIu64
		       " %s in its own and inlined code, and %.2f%% in total.\n",
		       report__percent(rows.function.self.weight, rows.sum.weight), rows.sum.weight,
		       profile__unit(profile, SHOWN_EVENTS),
		       report__percent(rows.function.total.weight, rows.sum.weight));
	ret = listings ? 0 : -ENOMEM;
	for (size_t i = 0; !ret && i < count; i++)
		ret = print_listing(&annotation, &listings[i]) ?: printer__drain(printer);
	free(listings);
	free(rows.items);
	return ret;
}
