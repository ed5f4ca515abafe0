#include "runtime/jit/jit_follower.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/io.h"
#include "base/macros.h"
#include "base/regular_file.h"
#include "cache/cache.h"
#include "runtime/jit/jit_log.h"
#include "procfs/task.h"

#define TMP_COPIES_LIMIT (256ULL << 20)
/* The whole log is written each time, so a long one is written less often. */
#define STORE_PAUSE_NS(bytes) (NS_PER_SEC + (bytes) * (NS_PER_SEC >> 20))

/* One run of the job. */
struct jit_poll {
	struct jit_follower *self;
	struct proc_dir process;
	int64_t wall_offset;
	int map_fd, dump_fd; /* under sudo, opened with the recorder's own access */
};

static uint32_t innermost_pid(const struct proc_dir *process, uint32_t pid)
{
	struct buffer status = {0};
	char *at = io__read_file(process->dir_fd, "status", &status)
			   ? NULL
			   : strstr(status.data, "\nNStgid:");

	for (at = at ? at + strlen("\nNStgid:") : NULL; at && *at == '\t';)
		pid = (uint32_t)strtoul(at, &at, 10);
	buffer__release(&status);
	return pid;
}

static void note(struct jit_follower *self, enum jit_record_type type, uint64_t from, uint64_t to)
{
	jit_log__append(&self->log, (struct jit_record){type, 0, from, to}, NULL);
}

/* A process that has already gone is taken to have shared our /tmp. */
static void begin(struct jit_poll *poll, const struct task_stat *task)
{
	struct jit_follower *self = poll->self;

	self->begun = self->native = true;
	if (poll->process.dir_fd >= 0) {
		self->start_ticks = task->start_ticks;
		process_users__read(&self->users, poll->process.dir_fd);
		self->inner_pid = innermost_pid(&poll->process, self->pid);
		self->native = self->inner_pid == self->pid &&
			       poll->process.view == self->jobs->locator.own_view;
	}
	if (poll->process.dir_fd >= 0 && self->since == SEED_TIME) {
		self->started = clock__of_start(task->start_ticks);
		if (task->never_execed)
			self->seed_parent = task->ppid;
	}
	self->copy.started = (int64_t)self->started + poll->wall_offset;
	note(self, JIT_STARTED, self->started, 0);
	/*
	 * /proc rounds down, which could put the fork before its parent's code or even its start.
	 */
	if (self->seed_parent)
		note(self, JIT_FORKED, self->started + clock__ns_per_tick(), self->seed_parent);
}

static void open_process(struct jit_poll *poll)
{
	struct jit_follower *self = poll->self;
	struct task_stat task = {0};
	int fd;

	if (self->request.until == STILL_RUNNING && proc_dir__open(&poll->process, self->pid)) {
		fd = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
		if (procfs__stat(fd, self->pid, &task) ||
		    (self->begun && task.start_ticks != self->start_ticks))
			proc_dir__close(&poll->process);
		io__close(&fd);
	}
	if (!self->begun)
		begin(poll, &task);
}

static void hold(struct jit_poll *poll, int *held, int found)
{
	struct process_users *users = &poll->self->users;

	/* A process may have changed its user since the last look. */
	if (found >= 0 && !trust__speaks_for(found, users)) {
		process_users__read(users, poll->process.dir_fd);
		if (!trust__speaks_for(found, users))
			io__close(&found);
	}
	if (found >= 0) {
		io__close(held);
		*held = found;
	}
}

static void find_files(struct jit_poll *poll)
{
	struct jit_follower *self = poll->self;
	const struct image *dump = self->dump_fd < 0 ? self->request.dump : NULL;
	int root = openat(poll->process.dir_fd, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct stat status;
	char path[32];

	if (root < 0 && self->native)
		root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
	snprintf(path, sizeof(path), "/tmp/perf-%u.map", self->inner_pid);
	if (root >= 0)
		hold(poll, &self->map_fd, regular_file__find_in_root(root, ".", path, NULL));
	else if (self->tmp_fd >= 0)
		hold(poll, &self->map_fd,
		     regular_file__find_in_root(self->tmp_fd, ".", path + strlen("/tmp"), NULL));
	if (self->map_fd >= 0)
		io__close(&self->tmp_fd);
	else if (root >= 0 && !self->native && self->tmp_fd < 0)
		self->tmp_fd = openat(root, "tmp", O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (root >= 0 && dump) {
		hold(poll, &self->dump_fd,
		     regular_file__find_in_root(root, ".", dump->info.name, &status));
		if (self->dump_fd >= 0 && status.st_ino != dump->info.file.inode)
			io__close(&self->dump_fd);
	}
	io__close(&root);
}

static int open_file(struct jit_poll *poll, int found_fd, int privileged_fd,
		     const struct stat *status, const char *name)
{
	const struct candidate file = {found_fd, *status, ROUTE_PATH, true, &poll->process};
	int fd = owner__open(&poll->self->jobs->owner, &file, name);

	if (fd != -EACCES || privileged_fd < 0)
		return fd;
	poll->self->private = true;
	return fcntl(privileged_fd, F_DUPFD_CLOEXEC, 0);
}

/* A JVM writes its whole map anew each time that it is asked. */
static bool has_only_grown(const struct jit_follower *self, int fd, const struct stat *now)
{
	size_t size = MIN((size_t)self->map_read, sizeof(self->map_tail));
	char tail[sizeof(self->map_tail)];

	return io__same_inode(now, &self->map) && now->st_size >= self->map.st_size &&
	       pread(fd, tail, size, self->map_read - (off_t)size) == (ssize_t)size &&
	       !memcmp(tail, self->map_tail, size);
}

/*
 * A compiler that writes line by line lists code before it runs it, so new lines are younger than
 * the last poll. That does not hold for the first lines that we find, for a map that is written
 * anew, or for a writer that fills a buffer first, which shows by stopping in mid-line.
 */
static void add_lines(struct jit_follower *self, const char *text, size_t size, uint64_t by)
{
	const char *last = memrchr(text, '\n', size);
	size_t whole = last ? (size_t)(last + 1 - text) : 0;
	bool prompt = self->map_read && !self->rewritten && !self->buffers && whole == size;

	self->mid_line = whole != size;
	self->buffers |= self->mid_line;
	if (self->request.until != STILL_RUNNING)
		whole = size;
	if (!whole)
		return;
	if (self->inherited)
		note(self, JIT_STALE, 0, 0);
	else
		jit_log__append(&self->log,
				(struct jit_record){JIT_LINES, (uint32_t)whole,
						    prompt ? self->polled : 0, by},
				text);
	if (!self->native && !self->private && self->run_id)
		perf_map_copy__write(&self->copy, &self->map, self->map_read, text, whole);
	self->map_read += (off_t)whole;
	self->has_names = true;
}

static void read_lines(struct jit_poll *poll, int fd, const struct stat *now)
{
	struct jit_follower *self = poll->self;
	size_t room = self->request.log_limit - MIN(self->request.log_limit, self->log.size);
	size_t size, tail;
	ssize_t got;
	char *text;

	self->inherited = !self->map_read && !self->rewritten &&
			  jit_runtime__may_inherit_map(self->runtime, fd,
						       self->started ? self->copy.started : 0);
	if (self->map_read && !has_only_grown(self, fd, now)) {
		self->map_read = 0;
		self->rewritten = true;
	}
	self->map = *now;
	size = (size_t)(now->st_size - self->map_read);
	text = malloc(MIN(size, room) + 1);
	got = text ? pread(fd, text, MIN(size, room), self->map_read) : -1;
	if (got > 0)
		add_lines(self, text, (size_t)got,
			  MIN(clock__now(), jit_log__written_by(now, poll->wall_offset)));
	free(text);
	tail = MIN((size_t)self->map_read, sizeof(self->map_tail));
	if (pread(fd, self->map_tail, tail, self->map_read - (off_t)tail) < 0 || got < 0 ||
	    size > room)
		self->full = true;
}

static bool pid_is_reused(const struct jit_follower *self)
{
	int proc = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct task_stat task;
	bool reused = self->start_ticks && !procfs__stat(proc, self->pid, &task) &&
		      task.start_ticks != self->start_ticks;

	io__close(&proc);
	return reused;
}

static void read_map(struct jit_poll *poll)
{
	struct jit_follower *self = poll->self;
	uint64_t until = self->request.until, written;
	struct stat now;
	char path[32];
	int fd;

	if (self->map_fd < 0 || fstat(self->map_fd, &now) ||
	    (io__same_inode(&now, &self->map) && now.st_size == self->map.st_size &&
	     clock__stamp(now.st_mtim) == clock__stamp(self->map.st_mtim) &&
	     !(self->mid_line && until != STILL_RUNNING)))
		return;
	written = jit_log__written_by(&now, poll->wall_offset);
	if (!written || written < self->started) {
		if (!self->stale)
			note(self, JIT_STALE, 0, 0);
		self->stale = true;
		return;
	}
	/* The next program with this PID has written to it. */
	if (until != STILL_RUNNING &&
	    (uint64_t)(clock__stamp(now.st_mtim) - poll->wall_offset) > until)
		return;
	/* Or it may have: the file's clock lags, and so does the news of an exit. */
	if (self->native && pid_is_reused(self)) {
		self->full = true;
		return;
	}
	snprintf(path, sizeof(path), "/tmp/perf-%u.map", self->inner_pid);
	fd = open_file(poll, self->map_fd, poll->map_fd, &now, path);
	if (fd >= 0)
		read_lines(poll, fd, &now);
	io__close(&fd);
}

static void read_dump(struct jit_poll *poll)
{
	struct jit_follower *self = poll->self;
	uint64_t before = self->dump.at;
	struct stat now;
	int fd;

	if (self->dump_fd < 0 || fstat(self->dump_fd, &now) || (uint64_t)now.st_size <= before)
		return;
	fd = open_file(poll, self->dump_fd, poll->dump_fd, &now, self->request.dump->info.name);
	if (fd >= 0 && !jitdump__read(&self->dump, fd, &self->log, self->request.log_limit) &&
	    self->dump.at != before) {
		note(self, JIT_DUMP_READ, 0, self->dump.cut ? self->dump.latest : STILL_RUNNING);
		self->has_names = true;
	}
	io__close(&fd);
}

static int fill(int fd, void *context)
{
	struct jit_follower *self = context;
	bool ended = self->request.until != STILL_RUNNING && !self->full && !self->mid_line;
	const struct jit_record last = {JIT_MAP_READ,
					.to = ended ? STILL_RUNNING : self->listed_until};
	struct buffer sampled = {0};
	const struct buffer *log = self->private ? &sampled : &self->log;
	int ret;

	if (self->private)
		jit_filter__apply(&self->log, &self->request.sampled, &sampled);
	ret = buffer__status(log) ?: io__write_all(fd, log->data, log->size, NULL)
		       ?: io__write_all(fd, &last, sizeof(last), NULL);
	buffer__release(&sampled);
	return ret;
}

static bool has_news(const struct jit_follower *self)
{
	return self->log.size != self->stored_size ||
	       (self->private && self->request.sampled.count != self->stored_addresses);
}

static void store(struct jit_follower *self)
{
	struct cache_entry entry = {.name = CACHE_NAME_JIT, .item = CACHE_JIT};
	struct buffer dir = {0};

	if (!job_context__cache_dir(self->jobs, &dir)) {
		const struct cache cache = {dir.data, self->jobs->cache_limit};

		entry.id = jit_log__id(self->run_id, self->pid, self->since);
		cache__store(&cache, &entry, fill, self);
		entry.id = jit_log__id(self->run_id, self->pid, SEED_TIME);
		if (self->request.seeded_too && self->since != SEED_TIME)
			cache__store(&cache, &entry, fill, self);
	}
	buffer__release(&dir);
	self->stored_size = self->log.size;
	self->stored_addresses = self->request.sampled.count;
	self->store_due = clock__now() + STORE_PAUSE_NS(self->log.size);
}

static int read_and_store(void *context)
{
	struct jit_poll *poll = context;
	struct jit_follower *self = poll->self;
	uint64_t began = clock__now();
	size_t before = self->log.size;

	if (!self->full) {
		read_map(poll);
		read_dump(poll);
	}
	self->full |= self->log.failed || self->log.size >= self->request.log_limit;
	if (!self->full)
		self->polled = began;
	if (self->log.size != before)
		self->grew = began;
	self->listed_until = self->buffers ? MIN(self->polled,
						 jit_log__written_by(&self->map, poll->wall_offset))
					   : self->polled;
	if (self->request.stores_now)
		perf_map_copy__trim(&self->copy);
	if (self->run_id && !self->log.failed &&
	    (self->has_names || self->stale || self->seed_parent) &&
	    (self->request.stores_now || (has_news(self) && began >= self->store_due)))
		store(self);
	return 0;
}

static void close_files(struct jit_follower *self)
{
	io__close(&self->tmp_fd);
	io__close(&self->map_fd);
	io__close(&self->dump_fd);
}

static bool run(struct job *job)
{
	struct jit_follower *self = CONTAINER_OF(job, struct jit_follower, job);
	struct jit_poll poll = {self, {.dir_fd = -1}, clock__wall_offset(), -1, -1};

	open_process(&poll);
	find_files(&poll);
	if (self->jobs->owner.other && self->map_fd >= 0)
		poll.map_fd = regular_file__reopen(self->map_fd);
	if (self->jobs->owner.other && self->dump_fd >= 0)
		poll.dump_fd = regular_file__reopen(self->dump_fd);
	owner__look_up(&self->jobs->owner);
	owner__call(&self->jobs->owner, read_and_store, &poll);
	io__close(&poll.map_fd);
	io__close(&poll.dump_fd);
	self->complete = self->request.until != STILL_RUNNING;
	if (self->complete || !self->request.may_hold)
		close_files(self);
	proc_dir__close(&poll.process);
	return false;
}

static void free_follower(struct job *job)
{
	struct jit_follower *self = CONTAINER_OF(job, struct jit_follower, job);

	close_files(self);
	image__put(self->request.dump);
	buffer__release(&self->log);
	table__release(&self->seen);
	free(self->unsent.items);
	free(self->request.sampled.items);
	free(self);
}

struct jit_follower *jit_follower__new(struct job_context *jobs, struct jit_program *program,
				       uint64_t run_id)
{
	const struct generation *generation = program->generation;
	struct jit_follower *self = malloc(sizeof(*self));

	if (!self)
		return NULL;
	*self = (struct jit_follower){
		.job = {.run = run, .free = free_follower, .lane = lane__of(LANE_PERF_MAP, 0, 0)},
		.program = program,
		.runtime = program->runtime,
		.jobs = jobs,
		.run_id = run_id,
		.pid = generation->pid,
		.inner_pid = generation->pid,
		.since = generation->since,
		.started = generation->since,
		.tmp_fd = -1,
		.map_fd = -1,
		.dump_fd = -1,
		.copy = {generation->pid, .limit = MIN(jobs->cache_limit, TMP_COPIES_LIMIT)},
	};
	if (generation->parent)
		note(self, JIT_FORKED, generation->since, generation->parent->pid);
	return self;
}
