#include "binary/debuginfod.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/escape.h"
#include "base/io.h"
#include "base/on_demand.h"
#include "base/strings.h"
#include "binary/owner.h"
#include "elf/build_id.h"
#include "elf/elf_file.h"

#define LIBRARY "libdebuginfod.so.1"
#define PROGRESS_INTERVAL (100 * NS_PER_MS)

/* As in elfutils/debuginfod.h, which the build then does not need. */
struct debuginfod_library {
	void *(*begin)(void);
	void (*end)(void *client);
	void (*set_progressfn)(void *client, int (*progress)(void *client, long done, long total));
	void (*set_verbose_fd)(void *client, int fd);
	int (*find[DEBUGINFOD_FILES])(void *client, const unsigned char *id, int size, char **path);
};

struct debuginfod_request {
	struct build_id id;
	enum debuginfod_file file;
};

struct debuginfod {
	struct debuginfod_config config;
	struct owner owner; /* of the library's cache */
	pthread_mutex_t lock;
	struct debuginfod_library library;
	void *client; /* NULL until the library is loaded, and if it cannot be */
	bool tried_loading, warned_of_timeout, warned_of_error;
	uint64_t spent_ns;
	ARRAY(struct debuginfod_request) failed; /* each part of a binary would ask again */

	/* The download that is running. */
	const struct debuginfod_request *request;
	const char *name;
	uint64_t began, progress_due;
	bool cancelled;
};

/* For on_progress(), which cannot reach debuginfod_get_user_data() without this structure. */
static _Thread_local struct debuginfod *downloading;

bool debuginfod__is_configured(void)
{
	const char *urls = getenv("DEBUGINFOD_URLS");

	return urls && urls[strspn(urls, " ")];
}

/* Under sudo, the cache is the caller's. The library learns of it only from the environment. */
static int choose_cache(struct owner *owner)
{
	struct buffer caches = {0};
	int ret = owner__init_caller(owner);

	if (ret || !owner->other)
		return ret;
	owner__look_up(owner);
	if (!owner->home)
		return 0;
	buffer__printf(&caches, "%s/.cache", owner->home);
	ret = setenv("XDG_CACHE_HOME", buffer__string(&caches), false) ? -ENOMEM
								       : buffer__status(&caches);
	buffer__release(&caches);
	return ret;
}

struct debuginfod *debuginfod__new(const struct debuginfod_config *config)
{
	struct debuginfod *debuginfod = calloc(1, sizeof(*debuginfod));

	if (!debuginfod || choose_cache(&debuginfod->owner)) {
		debuginfod__free(debuginfod);
		return NULL;
	}
	debuginfod->config = *config;
	return debuginfod;
}

void debuginfod__free(struct debuginfod *debuginfod)
{
	if (!debuginfod)
		return;
	if (debuginfod->client)
		debuginfod->library.end(debuginfod->client);
	owner__release(&debuginfod->owner);
	free(debuginfod->failed.items);
	free(debuginfod);
}

static void show_progress(const struct debuginfod *self, long done, long total)
{
	struct buffer text = {0};

	buffer__puts(&text, "debuginfod: ");
	escape__text(&text, basename(self->name));
	if (total > 0)
		buffer__printf(&text, ": %.0f%%", 100 * (double)done / (double)total);
	self->config.status(buffer__string(&text));
	buffer__release(&text);
}

/* Called at least once a second. Returns whether to give up. */
static int on_progress(void *client, long done, long total)
{
	struct debuginfod *self = downloading;
	uint64_t now = clock__now();

	if (now >= self->progress_due) {
		self->progress_due = now + PROGRESS_INTERVAL;
		show_progress(self, done, total);
	}
	self->cancelled = self->spent_ns + (now - self->began) >= self->config.timeout_ns;
	return self->cancelled;
}

/* Returns why it failed, or NULL. The library stays loaded, as libcurl may have threads running. */
static const char *load_library(struct debuginfod *self)
{
	struct debuginfod_library *library = &self->library;
	on_demand_open_fn *load = on_demand__opener();
	void *handle;

	if (!load)
		return "a static build cannot load " LIBRARY;
	handle = load(LIBRARY, RTLD_NOW | RTLD_LOCAL);
	if (!handle || !(library->begin = dlsym(handle, "debuginfod_begin")) ||
	    !(library->end = dlsym(handle, "debuginfod_end")) ||
	    !(library->set_progressfn = dlsym(handle, "debuginfod_set_progressfn")) ||
	    !(library->set_verbose_fd = dlsym(handle, "debuginfod_set_verbose_fd")) ||
	    !(library->find[DEBUGINFOD_DEBUG_FILE] = dlsym(handle, "debuginfod_find_debuginfo")) ||
	    !(library->find[DEBUGINFOD_EXECUTABLE] = dlsym(handle, "debuginfod_find_executable")))
		return dlerror();
	self->client = library->begin();
	if (!self->client)
		return LIBRARY " failed to start";
	library->set_progressfn(self->client, on_progress);
	return NULL;
}

static bool has_failed(const struct debuginfod *self, const struct debuginfod_request *request)
{
	for (size_t i = 0; i < self->failed.count; i++)
		if (self->failed.items[i].file == request->file &&
		    build_id__equal(&self->failed.items[i].id, &request->id))
			return true;
	return false;
}

static void explain_failure(struct debuginfod *self, const char *cause)
{
	if (self->cancelled && !self->warned_of_timeout)
		notifier__warn(
			self->config.notifier,
			"debuginfod: gave up on %s and any further downloads after %g s; --debuginfod-timeout allows more",
			self->name, (double)self->config.timeout_ns / 1e9);
	self->warned_of_timeout |= self->cancelled;
	if (self->cancelled || !cause || self->warned_of_error)
		return;
	self->warned_of_error = true;
	notifier__warn(self->config.notifier, "debuginfod: cannot fetch %s: %s", self->name, cause);
}

/* As debuginfod-client-config(7) has it. */
static void find_cache(struct buffer *path)
{
	const char *chosen = getenv("DEBUGINFOD_CACHE_PATH"), *home = getenv("HOME") ?: "/";
	const char *caches = getenv("XDG_CACHE_HOME");

	buffer__printf(path, "%s%s", chosen ?: home, chosen ? "" : "/.debuginfod_client_cache");
	if (chosen || !access(buffer__string(path), F_OK))
		return;
	path->size = 0;
	buffer__printf(path, "%s%s/debuginfod_client", caches ?: home, caches ? "" : "/.cache");
}

/*
 * The library takes a cancelled or failed download for a file that no server has, and leaves an
 * empty file that gives this answer for ten minutes: to gdb as well, and to the next report.
 */
static void forget_miss(const struct debuginfod_request *request)
{
	char id[2 * BUILD_ID_MAX + 1];
	struct buffer path = {0};
	struct stat status;

	find_cache(&path);
	buffer__printf(&path, "/%s/%s", build_id__format(&request->id, id),
		       request->file == DEBUGINFOD_EXECUTABLE ? "executable" : "debuginfo");
	if (!lstat(buffer__string(&path), &status) && S_ISREG(status.st_mode) && !status.st_size)
		unlink(path.data);
	buffer__release(&path);
}

/*
 * Only the library's log tells a server that failed from one that lacks the file. It has libcurl's
 * verdict on each request, with the status on a later line. NULL if nothing failed.
 */
static const char *find_trouble(char *log)
{
	static const char verdict[] = "server response ",
			  status[] = "The requested URL returned error: ";
	const char *trouble = NULL;

	for (char *line; (line = strsep(&log, "\n"));) {
		const char *refusal = strstr(line, status);

		if (refusal && !starts_with(refusal + strlen(status), "404"))
			trouble = refusal;
		else if (starts_with(line, verdict) && !strstr(line, "HTTP response code") &&
			 !strstr(line, "file://") && !strstr(line, "No error"))
			trouble = trouble ?: line + strlen(verdict);
	}
	return trouble;
}

/* Once the time is used up, this still finds what the library has in its cache. */
static int download(struct debuginfod *self, char **path, struct buffer *log)
{
	const struct debuginfod_request *request = self->request;
	int fd, log_fd = memfd_create("debuginfod", MFD_CLOEXEC);

	downloading = self;
	self->began = clock__now();
	self->progress_due = self->began + PROGRESS_INTERVAL;
	self->cancelled = false;
	self->library.set_verbose_fd(self->client, log_fd);
	fd = self->library.find[request->file](self->client, request->id.bytes, request->id.size,
					       path);
	self->library.set_verbose_fd(self->client, -1);
	self->spent_ns += clock__now() - self->began;
	if (self->progress_due != self->began + PROGRESS_INTERVAL)
		self->config.status("");
	if (!lseek(log_fd, 0, SEEK_SET))
		io__read_all(log_fd, log);
	io__close(&log_fd);
	/* As the library would have done. */
	if (getenv("DEBUGINFOD_VERBOSE"))
		io__write_all(STDERR_FILENO, log->data, log->size, NULL);
	buffer__string(log);
	return fd;
}

/* If a server gives no length, a download that broke off looks complete. The sections come last. */
static bool is_cut_short(int fd)
{
	struct elf_file file;
	int ret = elf_file__borrow(&file, fd);
	bool cut = ret ? ret == -ENOEXEC
		       : file.header.e_shoff +
					   (uint64_t)file.header.e_shnum * file.header.e_shentsize >
				   file.size;

	elf_file__close(&file);
	return cut;
}

static int fetch(void *context)
{
	struct debuginfod *self = context;
	struct build_id found = {0};
	struct buffer log = {0};
	char *path = NULL;
	int fd = download(self, &path, &log);

	if (fd < 0) {
		const char *cause =
			fd != -ENOENT ? strerror(-fd) : find_trouble(log.failed ? NULL : log.data);

		explain_failure(self, cause);
		if (self->cancelled || cause)
			forget_miss(self->request);
	} else if (path && is_cut_short(fd)) {
		explain_failure(self, "the download is not a whole ELF file");
		unlink(path);
		io__close(&fd);
	} else if (build_id__read(fd, &found) || !build_id__matches(&found, &self->request->id)) {
		notifier__warn(
			self->config.notifier,
			"debuginfod: %s is not of the recorded build of %s, so it is not used",
			path ?: "the file", self->name);
		io__close(&fd);
	}
	buffer__release(&log);
	free(path);
	return fd;
}

int debuginfod__open(struct debuginfod *debuginfod, enum debuginfod_file file,
		     const struct build_id *id, const char *name)
{
	struct debuginfod_request request = {*id, file};
	const char *problem;
	int fd = -ENOENT;

	pthread_mutex_lock(&debuginfod->lock);
	if (!debuginfod->tried_loading && (problem = load_library(debuginfod)))
		notifier__warn(debuginfod->config.notifier, "DEBUGINFOD_URLS is not used: %s",
			       problem);
	debuginfod->tried_loading = true;
	if (debuginfod->client && !has_failed(debuginfod, &request)) {
		debuginfod->name = name;
		debuginfod->request = &request;
		fd = owner__call(&debuginfod->owner, fetch, debuginfod);
		if (fd < 0)
			fd = array__push(&debuginfod->failed, request) ?: -ENOENT;
	}
	pthread_mutex_unlock(&debuginfod->lock);
	return fd;
}
