#include "push/http.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/libcurl.h"
#include "base/macros.h"
#include "base/regular_file.h"
#include "base/version.h"
#include "base/trust.h"
#include "push/secret.h"

#define ANSWER_SIZE 1024 /* more than is shown, so that no secret is cut before it is masked */
#define RETRY_AFTER_MAX_SECONDS 3600
#define WAIT_MAX_MS 60000
#define IDLE_MAX_SECONDS 118 /* libcurl's default */

struct transfer {
	CURL *easy; /* NULL if the slot is free */
	struct curl_slist *headers;
	void *tag;
	struct buffer body, secret, credentials, answer;
	size_t sent;
	uint64_t started;
	char error[CURL_ERROR_SIZE];
};

struct http {
	struct http_config config;
	struct libcurl curl;
	CURLM *multi;
	struct buffer secret;
	uint64_t unanswered; /* when the latest request that got no answer started */
	struct transfer transfers[HTTP_REQUESTS_MAX];
};

static int check_url(const struct http *http, struct error *err)
{
	CURLU *url = http->curl.url();
	bool valid = url && !http->curl.url_set(url, CURLUPART_URL, http->config.url, 0);

	http->curl.url_cleanup(url);
	return valid ? 0 : error__set(err, -EINVAL, "the URL has no valid host or port");
}

static int read_secret(struct http *http, int fd, struct error *err)
{
	return secret__read(fd, http->config.secret_path,
			    http->config.username ? SECRET_PASSWORD : SECRET_TOKEN, &http->secret,
			    err);
}

static int read_files(struct http *http, struct error *err)
{
	const struct http_config *config = &http->config;
	int fd;

	if (config->ca_file) {
		fd = regular_file__open(AT_FDCWD, config->ca_file, NULL);
		if (fd == -ENODEV)
			return error__set(err, fd, "'%s' is not a regular file", config->ca_file);
		if (fd < 0)
			return error__system(err, fd, "cannot read '%s'", config->ca_file);
		close(fd);
	}
	if (!config->secret_path)
		return 0;
	fd = trust__open(AT_FDCWD, config->secret_path, O_RDONLY | O_NOCTTY);
	return read_secret(http, fd, err);
}

struct http *http__new(const struct http_config *config, struct error *err)
{
	struct http *http = calloc(1, sizeof(*http));
	int ret = -ENOMEM;

	if (http) {
		http->config = *config;
		ret = libcurl__load(&http->curl, err) ?: check_url(http, err) ?: read_files(http, err);
	}
	if (!ret && (http->multi = http->curl.multi_init())) {
		http->curl.multi_setopt(http->multi, CURLMOPT_MAXCONNECTS, (long)HTTP_REQUESTS_MAX);
		return http;
	}
	error__system(err, ret ?: -ENOMEM, "cannot start an HTTP client");
	http__free(http);
	return NULL;
}

void http__free(struct http *http)
{
	if (!http)
		return;
	if (http->multi)
		http->curl.multi_cleanup(http->multi);
	buffer__release(&http->secret);
	free(http);
}

static size_t give_body(char *into, size_t size, size_t count, void *context)
{
	struct transfer *transfer = context;

	count = MIN(size * count, transfer->body.size - transfer->sent);
	memcpy(into, transfer->body.data + transfer->sent, count);
	transfer->sent += count;
	return count;
}

/*
 * If a reused connection closes, libcurl sends the request again, though it may have been stored.
 */
static int rewind_body(void *context, curl_off_t offset, int origin)
{
	struct transfer *transfer = context;

	if (transfer->sent == transfer->body.size || offset)
		return CURL_SEEKFUNC_FAIL;
	transfer->sent = 0;
	return 0;
}

static size_t keep_answer(const char *bytes, size_t size, size_t count, void *context)
{
	struct buffer *answer = context;

	buffer__append(answer, bytes, MIN(size * count, ANSWER_SIZE - answer->size));
	return size * count;
}

static int add_header(struct http *http, struct transfer *transfer, const char *start,
		      const char *rest)
{
	struct buffer line = {0};
	struct curl_slist *headers = NULL;

	buffer__printf(&line, "%s%s", start, rest);
	buffer__string(&line);
	if (!line.failed)
		headers = http->curl.slist_append(transfer->headers, line.data);
	buffer__release(&line);
	transfer->headers = headers ?: transfer->headers;
	return headers ? 0 : -ENOMEM;
}

static int authorize(struct http *http, struct transfer *transfer)
{
	const struct http_config *config = &http->config;
	struct buffer *credentials = &transfer->credentials, pair = {0};

	/* It may have been rotated. While the file is missing or empty, the last secret holds. */
	read_secret(http, regular_file__open(AT_FDCWD, config->secret_path, NULL), NULL);
	buffer__puts(&transfer->secret, buffer__string(&http->secret));
	if (config->username) {
		buffer__printf(&pair, "%s:%s", config->username, buffer__string(&http->secret));
		escape__base64(credentials, pair.data, pair.size);
		credentials->failed |= pair.failed;
		buffer__release(&pair);
	} else {
		buffer__puts(credentials, buffer__string(&http->secret));
	}
	buffer__string(credentials);
	buffer__string(&transfer->secret);
	if (http->secret.failed || transfer->secret.failed || credentials->failed)
		return -ENOMEM;
	return add_header(http, transfer,
			  config->username ? "Authorization: Basic " : "Authorization: Bearer ",
			  credentials->data);
}

static int add_headers(struct http *http, struct transfer *transfer, const char *content_type)
{
	int ret = add_header(http, transfer, "Content-Type: ", content_type);

	/* An empty value removes the header, with which a large body would wait for a go-ahead. */
	ret = ret ?: add_header(http, transfer, "Expect:", "");
	if (!ret && http->config.tenant)
		ret = add_header(http, transfer, "X-Scope-OrgID: ", http->config.tenant);
	return ret || !http->config.secret_path ? ret : authorize(http, transfer);
}

/* What broke one connection, such as a firewall that forgot it, has broken those idle beside it. */
static long idle_limit_seconds(const struct http *http)
{
	uint64_t seconds = (clock__now() - http->unanswered) / NS_PER_SEC;

	return http->unanswered ? (long)MIN(MAX(seconds, 2) - 1, IDLE_MAX_SECONDS)
				: IDLE_MAX_SECONDS;
}

/*
 * By default, libcurl verifies certificates, takes proxies from the environment and follows no
 * redirect. Under HTTP/2 it would keep a connection that has timed out, and would not say which
 * requests the server refused unread. Under HTTP/1.1 a connection fails with one request.
 */
static bool set_options(const struct http *http, struct transfer *transfer, const char *url)
{
	const struct http_config *config = &http->config;

#define SET(name, value) (!http->curl.easy_setopt(transfer->easy, CURLOPT_##name, value))
#if CURL_AT_LEAST_VERSION(7, 87, 0)
	/* A timeout need not wait for a hung name lookup. */
	(void)SET(QUICK_EXIT, 1L);
#endif
	if (config->ca_file)
		(void)SET(CAPATH, NULL);
	return SET(URL, url) && SET(POST, 1L) && SET(POSTFIELDSIZE, (long)transfer->body.size) &&
	       SET(READFUNCTION, give_body) && SET(READDATA, transfer) &&
	       SET(SEEKFUNCTION, rewind_body) && SET(SEEKDATA, transfer) &&
	       SET(WRITEFUNCTION, keep_answer) && SET(WRITEDATA, &transfer->answer) &&
	       SET(ERRORBUFFER, transfer->error) && SET(HTTPHEADER, transfer->headers) &&
	       SET(USERAGENT, "synthtrace/" SYNTHTRACE_VERSION) && SET(NOSIGNAL, 1L) &&
	       SET(HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) &&
	       SET(MAXAGE_CONN, idle_limit_seconds(http)) &&
	       SET(TIMEOUT_MS, (long)(config->timeout_ns / NS_PER_MS)) &&
	       (!config->ca_file || SET(CAINFO, config->ca_file));
}

static void release_transfer(struct http *http, struct transfer *transfer)
{
	http->curl.multi_remove_handle(http->multi, transfer->easy);
	http->curl.easy_cleanup(transfer->easy);
	http->curl.slist_free_all(transfer->headers);
	buffer__release(&transfer->body);
	buffer__release(&transfer->secret);
	buffer__release(&transfer->credentials);
	buffer__release(&transfer->answer);
	*transfer = (struct transfer){0};
}

static struct transfer *find_transfer(struct http *http, const CURL *easy)
{
	for (size_t i = 0; i < ARRAY_SIZE(http->transfers); i++)
		if (http->transfers[i].easy == easy)
			return &http->transfers[i];
	return NULL;
}

int http__post(struct http *http, struct http_request *request, void *tag)
{
	struct transfer *transfer = find_transfer(http, NULL);
	const char *url = buffer__string(&request->url);
	int ret = -EBUSY;

	if (transfer) {
		*transfer = (struct transfer){http->curl.easy_init(), .tag = tag,
					      .body = request->body, .started = clock__now()};
		request->body = (struct buffer){0};
		ret = 0;
		if (!transfer->easy || request->url.failed || transfer->body.failed ||
		    add_headers(http, transfer, request->content_type) ||
		    !set_options(http, transfer, url) ||
		    http->curl.multi_add_handle(http->multi, transfer->easy)) {
			release_transfer(http, transfer);
			ret = -ENOMEM;
		}
	}
	buffer__release(&request->url);
	buffer__release(&request->body);
	return ret;
}

void http__wait(struct http *http, int fd, uint64_t wait_ns)
{
	struct curl_waitfd other = {fd, .events = CURL_WAIT_POLLIN};
	int running;

	http->curl.multi_poll(http->multi, &other, fd >= 0,
			      (int)MIN(wait_ns / NS_PER_MS + 1, WAIT_MAX_MS), NULL);
	http->curl.multi_perform(http->multi, &running);
}

static const char *describe_failure(const struct http *http, const struct transfer *transfer,
				    CURLcode result)
{
	if (result == CURLE_SEND_FAIL_REWIND)
		return "the connection was closed";
	/* The details would quote the proxy's URL, with its password. */
	if (result == CURLE_COULDNT_RESOLVE_PROXY || !*transfer->error)
		return http->curl.easy_strerror(result);
	return transfer->error;
}

static void describe(const struct http *http, struct transfer *transfer, CURLcode result,
		     struct http_reply *reply)
{
	const char *target = NULL;
	char text[ANSWER_SIZE];
	size_t length;

	http->curl.easy_getinfo(transfer->easy, CURLINFO_REDIRECT_URL, &target);
	if (!reply->status)
		snprintf(text, sizeof(text), "%s", describe_failure(http, transfer, result));
	else if (target)
		snprintf(text, sizeof(text), "a redirect, which push does not follow, to %s",
			 target);
	else
		snprintf(text, sizeof(text), "%s", buffer__string(&transfer->answer));
	secret__mask(text, buffer__string(&transfer->secret));
	secret__mask(text, buffer__string(&transfer->credentials));
	length = strnlen(text, sizeof(reply->text) - 1);
	while (length && isspace((unsigned char)text[length - 1]))
		length--;
	memcpy(reply->text, text, length);
}

static void end_transfer(struct http *http, struct transfer *transfer, CURLcode result,
			 struct http_reply *reply)
{
	curl_off_t seconds = 0;

	*reply = (struct http_reply){transfer->tag, .sent = transfer->sent == transfer->body.size,
				     .body_bytes = transfer->sent};
	http->curl.easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &reply->status);
	if (reply->status < 200)
		reply->status = 0;
	if (!reply->status)
		http->unanswered = MAX(http->unanswered, transfer->started);
	http->curl.easy_getinfo(transfer->easy, CURLINFO_RETRY_AFTER, &seconds);
	if (seconds > 0)
		reply->retry_after_ns =
			(uint64_t)MIN(seconds, RETRY_AFTER_MAX_SECONDS) * NS_PER_SEC;
	describe(http, transfer, result, reply);
	release_transfer(http, transfer);
}

bool http__take_reply(struct http *http, struct http_reply *reply)
{
	int left;
	const CURLMsg *done = http->curl.multi_info_read(http->multi, &left);

	if (done)
		end_transfer(http, find_transfer(http, done->easy_handle), done->data.result,
			     reply);
	return done;
}

bool http__cancel(struct http *http, struct http_reply *reply)
{
	for (size_t i = 0; i < ARRAY_SIZE(http->transfers); i++) {
		if (http->transfers[i].easy) {
			end_transfer(http, &http->transfers[i], CURLE_OPERATION_TIMEDOUT, reply);
			return true;
		}
	}
	return false;
}
