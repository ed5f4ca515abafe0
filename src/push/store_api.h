/* What Pyroscope and Parca expect of a request, and what their refusals mean. */
#pragma once

#include "push/http.h"
#include "push/upload.h"

#define LABEL_SERVICE "service_name"
#define LABEL_HOST "host"
/* Pyroscope takes 30 in all, and adds some itself. */
#define STORE_LABELS_MAX 20
/* With every byte escaped, that is the 2,048 that Pyroscope takes. */
#define LABEL_VALUE_SIZE_MAX 512

enum store_kind {
	STORE_PYROSCOPE,
	STORE_PARCA,
};

struct store_label {
	char key[128];
	char value[LABEL_VALUE_SIZE_MAX + 1];
};

struct store_api {
	enum store_kind kind;
	const char *url; /* of the server; it may have a path */
	struct store_label labels[STORE_LABELS_MAX + 1]; /* besides the service; with the host */
	size_t label_count;
};

/* These return what is wrong, as the rest of a sentence about it, or NULL. */
const char *store_api__check_url(const char *url);
const char *store_api__check_tenant(const char *tenant);
/* Takes the first of KEY=VALUE,KEY=VALUE, and moves *@rest to the next or to the end. */
const char *store_api__parse_label(const char **rest, struct store_label *label);

/* A failed allocation shows in the request's buffers. */
struct http_request store_api__request(const struct store_api *api, const struct upload *upload);

enum store_verdict {
	VERDICT_STORED,
	VERDICT_TRY_AGAIN, /* also if there was no answer */
	VERDICT_TOO_LARGE,
	VERDICT_REFUSED,
	VERDICT_WEB_PAGE, /* Parca's answer to any path that it does not know, and a login page's */
};

enum store_verdict store_api__verdict(const struct http_reply *reply);
