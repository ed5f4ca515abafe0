#include "formats/report_format.h"

#include <string.h>

#include "base/macros.h"
#include "formats/firefox/firefox.h"
#include "formats/html/html.h"

/* An ending that ends with another comes before it. */
static const struct report_format formats[] = {
	{
		.name = "table",
		.endings = {".txt", ".log"},
		.traits = FORMAT_SEPARATES_EVENTS | FORMAT_HAS_ROWS | FORMAT_FOR_TERMINAL,
		.write = report__table,
		.write_diff = diff__table,
	},
	{
		.name = "folded",
		.endings = {".folded"},
		.traits = FORMAT_INVERTS,
		.detail = DETAIL_INLINED,
		.write = report__folded,
	},
	{
		.name = "firefox",
		.endings = {".firefox.json", ".firefox.json.gz"},
		.traits = FORMAT_NEEDS_TIMELINE | FORMAT_MAY_GZIP,
		.detail = DETAIL_INLINED,
		.write = report__firefox,
	},
	{
		.name = "json",
		.endings = {".json"},
		.traits = FORMAT_SEPARATES_EVENTS | FORMAT_HAS_ROWS,
		.detail = DETAIL_INLINED,
		.write = report__json,
		.write_diff = diff__json,
	},
	{
		.name = "pprof",
		.endings = {".pb.gz", ".pprof"},
		.traits = FORMAT_SEPARATES_EVENTS | FORMAT_BINARY,
		.detail = DETAIL_INLINED | DETAIL_LINES | DETAIL_ADDRESSES,
		.write = report__pprof,
	},
	{
		.name = "svg",
		.endings = {".svg"},
		.traits = FORMAT_INVERTS,
		.detail = DETAIL_INLINED,
		.write = report__flame_graph,
		.write_diff = diff__flame_graph,
	},
	{
		.name = "html",
		.endings = {".html", ".htm"},
		.traits = FORMAT_INTERACTIVE | FORMAT_SEPARATES_EVENTS,
		.detail = DETAIL_INLINED | DETAIL_LINES,
		.roots = HTML_ROOTS,
		.write = report__html,
		.write_diff = diff__html,
	},
};

const struct report_format *report_format__named(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (!strcmp(name, formats[i].name))
			return &formats[i];
	return NULL;
}

static bool has_ending(const char *path, const char *ending)
{
	return strlen(path) >= strlen(ending) &&
	       !strcasecmp(path + strlen(path) - strlen(ending), ending);
}

const struct report_format *report_format__of_path(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		for (const char *const *ending = formats[i].endings; *ending; ending++)
			if (has_ending(path, *ending))
				return &formats[i];
	return NULL;
}

bool report_format__gzips(const struct report_format *format, const char *path)
{
	return (format->traits & FORMAT_MAY_GZIP) && has_ending(path, ".gz");
}
