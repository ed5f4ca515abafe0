/*
 * A flame graph in one SVG file. The boxes that are wide enough to see are drawn here, for viewers
 * that run no script. The whole tree goes along as data, from which flame_graph.js draws any part.
 */
#include "formats/flame_graph.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/embed.h"
#include "base/escape.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/macros.h"

/* In pixels. The script is handed those that it needs. */
#define WIDTH 1200
#define MARGIN 12
#define HEADER 92
#define ROW 18
#define CHARACTER 6.65
#define PADDING 4
#define NARROWEST 0.5

/* Keeps the file to a few megabytes, and the browser quick. */
#define CALLS_MAX 400000

EMBED(flame_graph_style, EMBED_FILE("src/formats/flame_graph.css"));
EMBED(flame_graph_script, EMBED_FILE("src/formats/flame_graph.js"));

struct picture {
	const struct flame_graph *graph;
	const struct call_tree *tree;
	struct printer *printer;
	bool has_waits;
	bool has_language[LANGUAGES];
	double scale; /* pixels for a unit of weight */
	struct buffer text, data;
	struct json json; /* writes to ->data */
};

/* Empties @text, which is valid UTF-8 without controls, and passes a failed allocation on. */
static void put_xml(struct buffer *out, struct buffer *text)
{
	for (const char *at = buffer__string(text); *at;) {
		size_t plain = strcspn(at, "<>&");

		buffer__append(out, at, plain);
		at += plain;
		if (*at)
			buffer__puts(out, *at == '<' ? "&lt;" : (*at == '>' ? "&gt;" : "&amp;"));
		at += *at != '\0';
	}
	out->failed |= text->failed;
	text->size = 0;
}

/* Empties ->text into an item of the data. */
static void put_text_item(struct picture *picture)
{
	json__string(&picture->json, NULL, buffer__string(&picture->text));
	picture->data.failed |= picture->text.failed;
	picture->text.size = 0;
}

/* Moves the data so far into the document. */
static int drain_data(struct picture *picture)
{
	put_xml(&picture->printer->text, &picture->data);
	return printer__drain(picture->printer);
}

/* The class that colours a box: its kind, and a shade by which neighbours can be told apart. */
static void put_class(struct buffer *out, const struct frame *frame, bool waiting)
{
	static const char *const kinds[] = {
		[FRAME_ROOT] = "root",	   [FRAME_USER] = "user",      [FRAME_JIT] = "jit",
		[FRAME_KERNEL] = "kernel", [FRAME_TRUNCATED] = "root", [FRAME_STATE] = "runnable",
	};

	buffer__printf(out, "\"%s s%u%s\"",
		       frame->unknown		     ? "unknown"
		       : frame->inlined		     ? "inlined"
		       : frame->kind == FRAME_SCRIPT ? languages[frame->language].key
						     : kinds[frame->kind],
		       (unsigned int)(hash__string(0, frame->name) % 5), waiting ? " waiting" : "");
}

static bool is_mostly_waiting(const struct call *call)
{
	return call->lasting > call->weight / 2;
}

/* The class of a box in a comparison. Its shade is by how much the time changed for its size. */
static const char *class_of_change(const struct share_change *change)
{
	static const char *const shades[][3] = {{"shrank c0", "shrank c1", "shrank c2"},
						{"grew c0", "grew c1", "grew c2"}};
	const double *shares = change->shares;
	const double ratio =
		MIN(shares[BEFORE], shares[AFTER]) / MAX(shares[BEFORE], shares[AFTER]);

	if (!share_change__is_significant(change))
		return "noise";
	if (!ratio)
		return shares[AFTER] ? "new" : "vanished";
	return shades[share_change__size(change) > 0][(ratio < 0.85) + (ratio < 0.6)];
}

static int legend_width(const char *text)
{
	return 30 + 7 * (int)strlen(text);
}

#define LEGEND_MAX (7 + LANGUAGES)

/* Each is a class and its text. Returns how many there are. */
static size_t list_kinds(const struct picture *picture, const char *kinds[LEGEND_MAX][2])
{
	static const char *const of_code[][2] = {
		{"user", "user"}, {"inlined", "inlined"}, {"kernel", "kernel"}, {"jit", "JIT"}};
	static const char *const others[][2] = {
		{"unknown", "unknown"}, {"user waiting", "waiting"}, {"runnable", "runnable"}};
	size_t count = ARRAY_SIZE(of_code);

	memcpy(kinds, of_code, sizeof(of_code));
	for (int i = 0; i < LANGUAGES; i++) {
		kinds[count][0] = languages[i].key;
		kinds[count][1] = languages[i].title;
		count += picture->has_language[i];
	}
	memcpy(kinds + count, others, sizeof(others));
	return count + (picture->has_waits ? ARRAY_SIZE(others) : 1);
}

static void put_style(const struct picture *picture)
{
	struct buffer *out = &picture->printer->text;

	buffer__puts(out, "<style><![CDATA[\n");
	for (int i = 0; i < LANGUAGES; i++)
		if (picture->has_language[i])
			buffer__printf(
				out,
				".%1$s rect { fill: hsl(%2$d, 52%%, 80%%); }\n"
				".%1$s.s0 rect, .%1$s.s3 rect { fill: hsl(%2$d, 54%%, 86%%); }\n",
				languages[i].key, languages[i].hue);
	buffer__printf(out, "%s]]></style>\n", flame_graph_style);
}

static void put_legend(const struct picture *picture)
{
	static const char *const of_changes[][2] = {{"new", "new"},
						    {"grew c1", "grew"},
						    {"noise", "within noise"},
						    {"shrank c1", "shrank"},
						    {"vanished", "vanished"}};
	const char *kinds[LEGEND_MAX][2];
	const size_t count =
		picture->graph->changes ? ARRAY_SIZE(of_changes) : list_kinds(picture, kinds);
	struct buffer *out = &picture->printer->text;
	int x = -8;

	if (picture->graph->changes)
		memcpy(kinds, of_changes, sizeof(of_changes));
	for (size_t i = 0; i < count; i++)
		x -= legend_width(kinds[i][1]);
	buffer__puts(out, "<svg x=\"100%\" y=\"43\" overflow=\"visible\">\n");
	for (size_t i = 0; i < count; i++) {
		buffer__printf(
			out,
			"<g class=\"%s s2\"><rect x=\"%d\" width=\"10\" height=\"10\" rx=\"2\"/>"
			"<text class=\"note\" x=\"%d\" y=\"9\">%s</text></g>\n",
			kinds[i][0], x, x + 14, kinds[i][1]);
		x += legend_width(kinds[i][1]);
	}
	buffer__puts(out, "</svg>\n");
}

static void put_header(struct picture *picture)
{
	struct buffer *out = &picture->printer->text;

	buffer__printf(out,
		       "<g id=\"header\">\n<rect class=\"paper\" width=\"100%%\" height=\"%d\"/>\n"
		       "<text id=\"title\" x=\"%d\" y=\"29\">",
		       HEADER - 4, MARGIN);
	escape__text(&picture->text, picture->graph->title);
	put_xml(out, &picture->text);
	buffer__printf(out, "</text>\n<text id=\"summary\" class=\"note\" x=\"%d\" y=\"52\">",
		       MARGIN);
	escape__text(&picture->text, picture->graph->summary);
	put_xml(out, &picture->text);
	buffer__printf(out, "</text>\n<text id=\"details\" x=\"%d\" y=\"78\"></text>\n", MARGIN);
	put_legend(picture);
	buffer__puts(out, "</g>\n");
}

/* Cuts @text to what fits in a box, between two characters. */
static void shorten(struct buffer *text, double width)
{
	double room = (width - 2 * PADDING) / CHARACTER;
	size_t characters = 0, cut = 0;

	for (size_t i = 0; i < text->size; i++) {
		if ((text->data[i] & 0xc0) == 0x80)
			continue;
		if ((double)++characters > room) {
			text->size = room < 3 ? 0 : cut;
			buffer__puts(text, room < 3 ? "" : "…");
			return;
		}
		cut = i;
	}
}

/* A method, and no stub. A lambda's class has no file. */
static bool is_java(const struct frame *frame)
{
	return frame->language == LANGUAGE_JAVA && (*frame->file || *frame->signature);
}

/* A Java method loses its parameters and its package first, and then the start of its class. */
static void shorten_java(struct buffer *text, double width)
{
	double room = (width - 2 * PADDING) / CHARACTER;
	size_t end = strcspn(buffer__string(text), "("), start = end, characters = 0, dots = 0;
	struct buffer kept = {0};

	if ((double)text->size <= room || room < 3) {
		shorten(text, width);
		return;
	}
	while (start && (dots += text->data[start - 1] == '.') < 2 &&
	       (double)characters + 2 <= room)
		characters += (text->data[--start] & 0xc0) != 0x80;
	buffer__printf(&kept, "%s%.*s", start && dots < 2 ? "…" : "", (int)(end - start),
		       text->data + start);
	buffer__release(text);
	*text = kept;
}

/* @change is NULL unless the graph is a comparison. */
static void put_box(struct picture *picture, const struct frame *frame, const struct call *call,
		    const struct share_change *change, uint32_t row)
{
	double x = MARGIN + (double)call->start * picture->scale;
	double width = (double)call->weight * picture->scale;
	struct buffer *out = &picture->printer->text;
	uint64_t y = HEADER + (uint64_t)row * ROW;

	buffer__puts(out, "<g class=");
	if (change)
		buffer__printf(out, "\"%s\"", class_of_change(change));
	else
		put_class(out, frame, is_mostly_waiting(call));
	buffer__puts(out, "><title>");
	frame__label(frame, &picture->text);
	put_xml(out, &picture->text);
	if (change)
		buffer__printf(out, " (%.2f%% before, %.2f%% after)", 100 * change->shares[BEFORE],
			       100 * change->shares[AFTER]);
	else
		buffer__printf(out, " (%" PRIu64 " %s, %.2f%%)", call->weight,
			       profile__unit(picture->graph->profile, SHOWN_EVENTS),
			       report__percent(call->weight, picture->tree->weight));
	buffer__printf(out,
		       "</title><rect x=\"%.3f%%\" y=\"%" PRIu64
		       "\" width=\"%.3f%%\" height=\"%d\" rx=\"2\"/>",
		       100 * x / WIDTH, y, 100 * (width - MIN(1, width / 4)) / WIDTH, ROW - 1);
	frame__label(frame, &picture->text);
	(is_java(frame) ? shorten_java : shorten)(&picture->text, width);
	if (picture->text.size) {
		buffer__printf(out, "<text x=\"%.3f%%\" y=\"%" PRIu64 "\">",
			       100 * (x + PADDING) / WIDTH, y + ROW - 6);
		put_xml(out, &picture->text);
		buffer__puts(out, "</text>");
	}
	buffer__puts(out, "</g>\n");
}

static bool is_visible(const struct picture *picture, const struct call *call)
{
	return (double)call->weight * picture->scale >= NARROWEST;
}

static int put_boxes(struct picture *picture)
{
	static const struct frame all = {.name = "all", .file = "", .kind = FRAME_ROOT};
	const struct share_change *changes = picture->graph->changes;
	const struct call_tree *tree = picture->tree;
	int ret = 0;

	buffer__puts(&picture->printer->text, "<g id=\"frames\">\n");
	if (tree->weight)
		put_box(picture, &all, &(struct call){.weight = tree->weight},
			changes ? &picture->graph->whole : NULL, 0);
	for (size_t i = 0; !ret && i < tree->calls.count; i++) {
		const struct call *call = &tree->calls.items[i];

		if (is_visible(picture, call))
			put_box(picture, tree->functions.firsts[call->function], call,
				changes ? &changes[i] : NULL, call->depth + 1);
		ret = printer__drain(picture->printer);
	}
	buffer__puts(&picture->printer->text, "</g>\n");
	return ret;
}

/* That of all, and then each call's, is [before, after, noise, class]. */
static int put_changes(struct picture *picture)
{
	struct json *json = &picture->json;
	int ret = 0;

	json__begin_array(json, "changes");
	for (size_t i = 0; !ret && i <= picture->tree->calls.count; i++) {
		const struct share_change *change =
			i ? &picture->graph->changes[i - 1] : &picture->graph->whole;

		json__break_line(json, 0);
		json__begin_array(json, NULL);
		json__double(json, NULL, change->shares[BEFORE], 6);
		json__double(json, NULL, change->shares[AFTER], 6);
		json__double(json, NULL, change->noise, 3);
		json__string(json, NULL, class_of_change(change));
		json__end_array(json);
		ret = drain_data(picture);
	}
	json__end_array(json);
	return ret;
}

/* Each is [label, class, where, Java]; with waits, all follow once more in their colours for those.
 */
static int put_functions(struct picture *picture)
{
	const struct ranking *functions = &picture->tree->functions;
	struct json *json = &picture->json;
	int ret = 0;

	json__begin_array(json, "functions");
	for (size_t i = 0; !ret && i < functions->count << picture->has_waits; i++) {
		const struct frame *frame = functions->firsts[i % functions->count];

		json__break_line(json, 0);
		json__begin_array(json, NULL);
		frame__label(frame, &picture->text);
		put_text_item(picture);
		put_class(json__raw(json, NULL), frame, i >= functions->count);
		frame__describe_file(frame, &picture->text);
		buffer__puts(&picture->text, frame->inlined ? ": inlined" : "");
		if (frame->unknown)
			buffer__printf(&picture->text, "%s%s", *frame->file ? ": " : "",
				       unknown_reason__text(frame->unknown));
		put_text_item(picture);
		if (is_java(frame))
			buffer__puts(json__raw(json, NULL), "1");
		json__end_array(json);
		ret = drain_data(picture);
	}
	json__end_array(json);
	return ret;
}

/* Each is four numbers: function, depth, start, weight. */
static int put_calls(struct picture *picture)
{
	const struct call_tree *tree = picture->tree;
	struct json *json = &picture->json;
	int ret = 0;

	json__begin_array(json, "calls");
	for (size_t i = 0; !ret && i < tree->calls.count; i++) {
		const struct call *call = &tree->calls.items[i];

		if (i && i % 8 == 0)
			json__break_line(json, 0);
		json__uint(json, NULL,
			   call->function + (is_mostly_waiting(call) ? tree->functions.count : 0));
		json__uint(json, NULL, call->depth + 1);
		json__uint(json, NULL, call->start);
		json__uint(json, NULL, call->weight);
		ret = drain_data(picture);
	}
	json__end_array(json);
	return ret;
}

static int put_data(struct picture *picture)
{
	struct json *json = &picture->json;
	int ret;

	buffer__puts(&picture->printer->text, "<metadata id=\"data\">");
	json->out = &picture->data;
	json__begin_object(json, NULL);
	json__uint(json, "margin", MARGIN);
	json__uint(json, "header", HEADER);
	json__uint(json, "row", ROW);
	json__uint(json, "padding", PADDING);
	json__double(json, "narrowest", NARROWEST, 6);
	json__string(json, "unit", profile__unit(picture->graph->profile, SHOWN_EVENTS));
	json__uint(json, "weight", picture->tree->weight);
	ret = put_functions(picture) ?: put_calls(picture);
	if (!ret && picture->graph->changes)
		ret = put_changes(picture);
	json__end_object(json);
	ret = ret ?: drain_data(picture);
	buffer__puts(&picture->printer->text, "</metadata>\n");
	return ret;
}

static int put_document(struct picture *picture)
{
	struct buffer *out = &picture->printer->text;
	uint64_t rows = 1;
	int ret;

	for (size_t i = 0; i < picture->tree->calls.count; i++)
		if (is_visible(picture, &picture->tree->calls.items[i]))
			rows = MAX(rows, picture->tree->calls.items[i].depth + 2ULL);
	buffer__printf(out,
		       "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		       "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%" PRIu64
		       "\">\n<title>",
		       WIDTH, HEADER + rows * ROW + MARGIN);
	escape__text(&picture->text, picture->graph->title);
	put_xml(out, &picture->text);
	buffer__puts(out, "</title>\n");
	put_style(picture);
	buffer__puts(out, "<rect class=\"paper\" width=\"100%\" height=\"100%\"/>\n");
	ret = put_boxes(picture);
	put_header(picture);
	if (!ret)
		ret = put_data(picture);
	buffer__printf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", flame_graph_script);
	return ret;
}

int flame_graph__write(const struct flame_graph *graph, struct printer *printer)
{
	struct picture picture = {graph, &graph->tree, .printer = printer};
	int ret;

	for (size_t i = 0; i < graph->tree.calls.count; i++)
		picture.has_waits |= is_mostly_waiting(&graph->tree.calls.items[i]);
	for (size_t i = 0; i < graph->tree.functions.count; i++) {
		const struct frame *frame = graph->tree.functions.firsts[i];

		picture.has_language[frame->language] |= frame->kind == FRAME_SCRIPT;
	}
	picture.scale = (WIDTH - 2 * MARGIN) / (double)MAX(graph->tree.weight, 1);
	ret = put_document(&picture);
	buffer__release(&picture.text);
	buffer__release(&picture.data);
	return ret;
}

static int summarize(const struct profile *profile, struct buffer *text)
{
	uint64_t samples = 0;
	struct rows unknown;
	int ret = rows__unknown(&unknown, profile, SHOWN_EVENTS);

	for (size_t i = 0; i < profile->events.count; i++) {
		const struct profile_event *event = &profile->events.items[i];

		if (!event->shown || !event->counts.samples)
			continue;
		buffer__printf(text, "%s%" PRIu64 " samples of ", samples ? ", " : "",
			       event->counts.samples);
		buffer__puts(text, event->name);
		samples += event->counts.samples;
	}
	if (!samples)
		buffer__puts(text, "no samples");
	if (unknown.count)
		buffer__printf(text, " · %" PRIu64 " (%.1f%%) in unknown code", unknown.sum.samples,
			       report__percent(unknown.sum.samples, samples));
	if (profile->lost_records || profile->lost_samples)
		buffer__puts(text, " · events were lost");
	if (profile->cut)
		buffer__puts(text, " · the recording is cut short");
	buffer__string(text);
	free(unknown.items);
	return ret ?: buffer__status(text);
}

int report__flame_graph(const struct profile *profile, const struct report_style *style,
			struct printer *printer)
{
	struct flame_graph graph = {profile, .title = style->title ?: profile->names.data};
	struct buffer summary = {0};
	int ret = call_tree__make(&graph.tree, profile, CALLS_MAX) ?: summarize(profile, &summary);

	graph.summary = summary.data;
	ret = ret ?: flame_graph__write(&graph, printer);
	call_tree__release(&graph.tree);
	buffer__release(&summary);
	return ret;
}
