/* The members that the JSON of a report has in common with other JSON. */
#pragma once

#include "base/json.h"
#include "profile/rows.h"

/* A string, or null if @text is NULL or empty. */
void report_json__text(struct json *json, const char *key, const char *text);
/* Those that say what a row stands for. */
void report_json__keys(struct json *json, const struct profile *profile,
		       const struct profile_view *view, const struct row *row);
void report_json__sort(struct json *json, const struct profile_view *view);
void report_json__origin(struct json *json, const struct profile *profile);
/* Counts call chains by how they end. */
void report_json__chains(struct json *json, const uint64_t chains[static CHAIN_ENDS]);
