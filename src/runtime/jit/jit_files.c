#include "runtime/jit/jit_files.h"

#include <fcntl.h>
#include <string.h>

#include "base/io.h"
#include "base/macros.h"
#include "base/regular_file.h"
#include "base/trust.h"
#include "runtime/jit/jit_log.h"
#include "runtime/jit/jitdump.h"
#include "runtime/jit/perf_map_copy.h"
#include "procfs/origin.h"
#include "procfs/task.h"

#define LOG_MAX ((size_t)1 << 30)
#define BLOCK_SIZE (64 << 10)
/* For a clock that is only estimated, and for the copies that version 0.1.0 made after an exit. */
#define ESTIMATE_SLACK_NS NS_PER_SEC
#define LATE_COPY_SLACK_NS (3 * NS_PER_SEC)

/* When a program ran, in nanoseconds since 1970. */
struct program_lifetime {
	int64_t from, to;
	bool start_known;
	bool unwatched; /* it outlived the recording and has gone since, so ->to is only a bound */
	struct process_users users; /* if it still runs */
};

/*
 * perf's default clock is tied to no date. It runs close to CLOCK_MONOTONIC, which helps within
 * one boot, and no event is later than the recording's file.
 */
static int64_t date_of(const struct lookup_config *config, uint64_t time)
{
	int64_t offset = config->wall_offset;

	if (!offset) {
		offset = (int64_t)((uint64_t)config->recorded_at - config->last_time);
		if (lookup_config__same_boot(config))
			offset = MIN(offset, clock__wall_offset());
	}
	return (int64_t)(time + (uint64_t)offset);
}

/* When the process that has @pid now began, in nanoseconds since 1970; 0 if there is none. */
static int64_t present_start(uint32_t pid, struct process_users *users)
{
	int proc = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct task_stat task;
	int dir_fd = procfs__open(proc, pid, ".");
	bool found = !procfs__stat(proc, pid, &task);

	process_users__read(users, dir_fd);
	io__close(&dir_fd);
	io__close(&proc);
	return found ? (int64_t)clock__of_start(task.start_ticks) + clock__wall_offset() : 0;
}

static struct program_lifetime lifetime_of(const struct lookup_config *config,
					   const struct jit_program *program, uint64_t started)
{
	uint64_t slack = config->wall_offset ? 0 : ESTIMATE_SLACK_NS;
	struct program_lifetime life = {date_of(config, started - slack), .to = INT64_MAX, started};
	struct process_users users = {0};
	int64_t present;

	if (program->generation->until != STILL_RUNNING) {
		life.to = date_of(config, program->generation->until + slack + FILE_TIME_SLACK_NS);
		/* Without a clock, the estimate from this boot can be early by any amount. */
		if (!config->wall_offset)
			life.to = MAX(life.to, config->written_at);
		return life;
	}
	present = present_start(program->generation->pid, &users);
	/* A process that began later than this is another. */
	if (present && present - (int64_t)ESTIMATE_SLACK_NS <=
			       MAX(config->recorded_at, date_of(config, started))) {
		if (!started)
			life.from = present;
		life.start_known = true;
		life.users = users;
		return life;
	}
	life.unwatched = true;
	if (present)
		life.to = present;
	return life;
}

static enum unknown_reason check_file(const struct lookup_config *config,
				      const struct program_lifetime *life, int fd,
				      const struct stat *file)
{
	uint64_t late = file->st_mode == (S_IFREG | PERF_MAP_COPY_MODE) ? LATE_COPY_SLACK_NS : 0;

	if (lookup_config__other_host(config) || (int64_t)jit_log__written_by(file, 0) < life->from)
		return UNKNOWN_STALE_MAP;
	if ((int64_t)((uint64_t)clock__stamp(file->st_mtim) - late) > life->to ||
	    (life->unwatched &&
	     jit_file__made_at(fd) - (int64_t)ESTIMATE_SLACK_NS > config->written_at))
		return UNKNOWN_AMBIGUOUS;
	return trust__speaks_for(fd, &life->users) ? UNKNOWN_NONE : UNKNOWN_UNTRUSTED_MAP;
}

/* Appends the first @size bytes of a map. Holes and NULs hold no line, and get no memory. */
static int append_text(int fd, off_t size, struct buffer *log)
{
	size_t total = 0;

	for (off_t at = 0; at < size;) {
		char *block = buffer__reserve(log, BLOCK_SIZE);
		ssize_t got;

		if (!block)
			return -ENOMEM;
		at = lseek(fd, at, SEEK_DATA);
		if (at < 0 || at >= size)
			return at >= 0 || errno == ENXIO ? 0 : -errno;
		got = pread(fd, block, (size_t)MIN(size - at, BLOCK_SIZE), at);
		if (got <= 0)
			return got ? -errno : 0;
		at += got;
		total += (size_t)got;
		if (total > LOG_MAX)
			return -EFBIG;
		for (ssize_t i = 0; i < got; i++)
			if (block[i])
				log->data[log->size++] = block[i];
	}
	return 0;
}

/*
 * A map's lines have no times, so all of the file must date from when the program is known to have
 * run, unless no other process can have had its PID.
 */
static enum unknown_reason check_map(const struct lookup_config *config,
				     const struct program_lifetime *life, enum jit_runtime runtime,
				     int fd, const struct stat *file)
{
	const int64_t first =
		config->first_time ? date_of(config, config->first_time) : config->recorded_at;
	const int64_t last =
		config->written_at == INT64_MAX ? config->recorded_at : config->written_at;
	const enum unknown_reason reason = check_file(config, life, fd, file);
	const bool may_be_earlier =
		!life->start_known && ((int64_t)jit_log__written_by(file, 0) < first ||
				       jit_runtime__may_inherit_map(runtime, fd, first));
	const bool may_be_later = life->unwatched && clock__stamp(file->st_mtim) > last;

	if (reason)
		return reason;
	if (life->start_known && jit_runtime__may_inherit_map(runtime, fd, life->from))
		return UNKNOWN_STALE_MAP;
	return (may_be_earlier || may_be_later) &&
			       !(lookup_config__same_boot(config) &&
				 procfs__pids_are_unique(MIN(first, jit_file__made_at(fd))))
		       ? UNKNOWN_AMBIGUOUS
		       : UNKNOWN_NONE;
}

static int read_map(const struct lookup_config *config, const struct program_lifetime *life,
		    const struct jit_program *program, struct buffer *log,
		    enum unknown_reason *no_map)
{
	int ret = regular_file__openf("/tmp/perf-%u.map", program->generation->pid), fd = ret;
	struct jit_record lines = {JIT_LINES, .to = UINT64_MAX};
	const size_t start = log->size;
	struct stat file, after;

	*no_map = fd == -ENOENT || fd == -ENODEV ? UNKNOWN_ANONYMOUS : UNKNOWN_UNREADABLE;
	if (fd < 0 || fstat(fd, &file) ||
	    (*no_map = check_map(config, life, program->runtime, fd, &file))) {
		io__close(&fd);
		return ret == -ENOMEM ? ret : 0;
	}
	jit_log__append(log, lines, NULL);
	ret = buffer__status(log) ?: append_text(fd, file.st_size, log);
	/* If it was written meanwhile, some lines are younger than its time says. */
	if (config->wall_offset && !fstat(fd, &after) && after.st_size == file.st_size)
		lines.to = jit_log__written_by(&after, config->wall_offset);
	close(fd);
	if (ret) {
		*no_map = UNKNOWN_UNREADABLE;
		log->size = start;
	} else {
		lines.size = (uint32_t)(log->size - start - sizeof(lines));
		memcpy(log->data + start, &lines, sizeof(lines));
		/* The rest is still in its writer's buffer. */
		if (lines.size && log->data[log->size - 1] != '\n' && lines.to != UINT64_MAX)
			jit_log__append(log, (struct jit_record){JIT_MAP_READ, .to = lines.to},
					NULL);
	}
	return ret == -ENOMEM ? ret : 0;
}

static int read_dump(const struct lookup_config *config, const struct program_lifetime *life,
		     const struct image_info *mapped, struct buffer *log)
{
	struct jitdump dump = {.untimed = !config->monotonic};
	struct stat file;
	int fd = regular_file__open(AT_FDCWD, mapped->name, &file);

	if (fd < 0)
		return fd == -ENOMEM ? fd : 0;
	if ((!mapped->file.inode || mapped->file.inode == file.st_ino) &&
	    !check_file(config, life, fd, &file) && !jitdump__read(&dump, fd, log, LOG_MAX) &&
	    dump.cut)
		jit_log__append(log, (struct jit_record){JIT_DUMP_READ, .to = dump.latest ?: 1},
				NULL);
	close(fd);
	return 0;
}

int jit_files__read(const struct lookup_config *config, const struct jit_program *program,
		    uint64_t started, struct buffer *log, enum unknown_reason *no_map)
{
	const struct program_lifetime life = lifetime_of(config, program, started);
	int ret = read_map(config, &life, program, log, no_map);

	if (!ret && program->dump)
		ret = read_dump(config, &life, &program->dump->info, log);
	return ret ?: buffer__status(log);
}
