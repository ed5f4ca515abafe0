#include "push/store_api.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/json.h"
#include "base/macros.h"
#include "base/strings.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define TENANT_SIZE_MAX 150

const char *store_api__check_url(const char *url)
{
	const char *host = strstr(url, "://");

	if (strchr(url, '@'))
		return "must not hold a user or a password, which other users could read; use --username and --password-file";
	if (strncasecmp(url, "http://", 7) != 0 && strncasecmp(url, "https://", 8) != 0)
		return "must start with http:// or https://";
	if (!host[3] || host[3] == '/')
		return "has no host";
	if (strpbrk(url, "?#"))
		return "must not have a query or a fragment";
	for (; *url; url++)
		if ((unsigned char)*url <= ' ')
			return "must not hold a space or a control character";
	return NULL;
}

const char *store_api__check_tenant(const char *tenant)
{
	size_t length = strspn(tenant, LETTERS DIGITS "!-_.*'()");

	if (!length || tenant[length] || length > TENANT_SIZE_MAX)
		return "must be 1 to 150 letters, digits or characters of !-_.*'()";
	return NULL;
}

/* Whether a comma before @rest ends a value: before the end, or before something like a key. */
static bool starts_label(const char *rest)
{
	size_t length = strspn(rest += strspn(rest, " "), LETTERS DIGITS "_-.");

	return !*rest || (length && rest[length] == '=');
}

static const char *parse_value(const char **text, char value[static LABEL_VALUE_SIZE_MAX + 1])
{
	const char *at = *text;
	size_t length = 0;

	for (; *at && !(*at == ',' && starts_label(at + 1)); at++) {
		at += starts_with(at, "\\,") && starts_label(at + 2);
		if (length == LABEL_VALUE_SIZE_MAX)
			return "has a value of more than 512 bytes";
		value[length++] = *at;
	}
	value[length] = '\0';
	*text = *at ? at + 1 + strspn(at + 1, " ") : at;
	return length ? NULL : "must be KEY=VALUE";
}

const char *store_api__parse_label(const char **rest, struct store_label *label)
{
	const char *text = *rest;
	size_t length = strcspn(text, "=");

	if (!text[length])
		return "must be KEY=VALUE";
	if (!length || isdigit((unsigned char)*text) || strspn(text, LETTERS DIGITS "_") < length ||
	    length >= sizeof(label->key))
		return "needs a key of up to 127 letters, digits and underscores, with no digit first";
	if (starts_with(text, "__") || starts_with(text, "pyroscope_spy="))
		return "has a key that the store keeps for itself";
	snprintf(label->key, sizeof(label->key), "%.*s", (int)length, text);
	*rest += length + 1;
	return parse_value(rest, label->value);
}

/* The URL may already end with @path. */
static void put_endpoint(struct buffer *out, const char *url, const char *path)
{
	size_t size = strlen(url), path_size = strlen(path);
	const char *after_host = strchrnul(strstr(url, "://") + 3, '/');

	while (url[size - 1] == '/')
		size--;
	if (url + size >= after_host + path_size &&
	    !memcmp(url + size - path_size, path, path_size))
		size -= path_size;
	buffer__append(out, url, size);
	buffer__puts(out, path);
}

static void put_in_query(struct buffer *out, const char *text)
{
	for (; *text; text++)
		buffer__printf(out, strchr(LETTERS DIGITS "-._", *text) ? "%c" : "%%%02X",
			       (unsigned char)*text);
}

/* The syntax has no quoting, and Pyroscope trims spaces, so such bytes are spelled out as well. */
static void put_pyroscope_label(struct buffer *name, const char *key, const char *value)
{
	struct buffer text = {0};

	escape__text(&text, value);
	buffer__printf(name, "%s=", key);
	for (size_t i = 0; i < text.size; i++) {
		char byte = text.data[i];
		bool special = strchr(",{}", byte) || (byte == ' ' && (!i || i == text.size - 1));

		buffer__printf(name, special ? "\\x%02x" : "%c", byte);
	}
	name->failed |= text.failed;
	buffer__release(&text);
}

/* APPLICATION{KEY=VALUE,...}. The application allows few characters, and only the label is kept. */
static void put_pyroscope_name(struct buffer *url, const struct store_api *api, const char *service)
{
	struct buffer name = {0};

	for (const char *at = service; *at; at++)
		buffer__append(&name, strchr(LETTERS DIGITS "-._/", *at) ? at : "_", 1);
	buffer__puts(&name, "{");
	put_pyroscope_label(&name, LABEL_SERVICE, service);
	for (size_t i = 0; i < api->label_count; i++) {
		buffer__puts(&name, ",");
		put_pyroscope_label(&name, api->labels[i].key, api->labels[i].value);
	}
	buffer__puts(&name, "}");
	put_in_query(url, buffer__string(&name));
	url->failed |= name.failed;
	buffer__release(&name);
}

static struct http_request ask_pyroscope(const struct store_api *api, const struct upload *upload)
{
	struct http_request request = {.content_type = "application/octet-stream"};
	uint64_t from = (uint64_t)upload->date / NS_PER_SEC;
	uint64_t until = ((uint64_t)upload->date + upload->duration) / NS_PER_SEC;

	put_endpoint(&request.url, api->url, "/ingest");
	buffer__puts(&request.url, "?name=");
	put_pyroscope_name(&request.url, api, upload->service);
	buffer__printf(&request.url,
		       "&from=%" PRIu64 "&until=%" PRIu64 "&format=pprof&spyName=synthtrace", from,
		       MAX(until, from + 1));
	buffer__append(&request.body, upload->pprof, upload->size);
	return request;
}

static void put_parca_label(struct json *json, const char *key, const char *value)
{
	struct buffer text = {0};

	escape__text(&text, value);
	json__begin_object(json, NULL);
	json__string(json, "name", key);
	json__string(json, "value", buffer__string(&text));
	json__end_object(json);
	json->out->failed |= text.failed;
	buffer__release(&text);
}

static void put_parca_labels(struct json *json, const struct store_api *api,
			     const struct upload *upload)
{
	json__begin_object(json, "labels");
	json__begin_array(json, "labels");
	put_parca_label(json, "__name__", upload->is_memory ? "memory" : "process_cpu");
	put_parca_label(json, LABEL_SERVICE, upload->service);
	for (size_t i = 0; i < api->label_count; i++)
		put_parca_label(json, api->labels[i].key, api->labels[i].value);
	json__end_array(json);
	json__end_object(json);
}

/* A WriteRawRequest, in the JSON form of protocol buffers. */
static struct http_request ask_parca(const struct store_api *api, const struct upload *upload)
{
	struct http_request request = {.content_type = "application/json"};
	struct json *json = &(struct json){.out = &request.body};

	put_endpoint(&request.url, api->url, "/api/profiles/writeraw");
	json__begin_object(json, NULL);
	json__bool(json, "normalized", true);
	json__begin_array(json, "series");
	json__begin_object(json, NULL);
	put_parca_labels(json, api, upload);
	json__begin_array(json, "samples");
	json__begin_object(json, NULL);
	buffer__puts(json__raw(json, "rawProfile"), "\"");
	escape__base64(json->out, upload->pprof, upload->size);
	buffer__puts(json->out, "\"");
	json__end_object(json);
	json__end_array(json);
	json__end_object(json);
	json__end_array(json);
	json__end_object(json);
	return request;
}

struct http_request store_api__request(const struct store_api *api, const struct upload *upload)
{
	return api->kind == STORE_PARCA ? ask_parca(api, upload) : ask_pyroscope(api, upload);
}

static bool says_any(const struct http_reply *reply, const char *const *phrases)
{
	while (*phrases && !strstr(reply->text, *phrases))
		phrases++;
	return *phrases;
}

/*
 * Pyroscope's /ingest answers 422 to nearly every failure, its own too. Only the message has the
 * code of the call that failed, in Connect's spelling or gRPC's, and failures of its ring have
 * none.
 */
enum store_verdict store_api__verdict(const struct http_reply *reply)
{
	static const char *const too_large[] = {"exceeds the size limit",
						"exceeds the samples count limit",
						"exceeds maximum allowed size", NULL};
	static const char *const our_fault[] = {
		"parsing IngestInput", "invalid_argument",  "InvalidArgument",	"unauthenticated",
		"Unauthenticated",     "permission_denied", "PermissionDenied", NULL};
	long status = reply->status;

	if (!status || status >= 500 || status == 429 || status == 408)
		return VERDICT_TRY_AGAIN;
	/* Not by Content-Type, which some servers set to HTML for any text. */
	if (status < 300)
		return reply->text[strspn(reply->text, " \t\r\n")] == '<' ? VERDICT_WEB_PAGE
									  : VERDICT_STORED;
	if (status == 413 || ((status == 400 || status == 422) && says_any(reply, too_large)))
		return VERDICT_TOO_LARGE;
	return status == 422 && !says_any(reply, our_fault) ? VERDICT_TRY_AGAIN : VERDICT_REFUSED;
}
