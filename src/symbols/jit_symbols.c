#include "symbols/jit_symbols.h"

#include <stdlib.h>

#include "base/macros.h"
#include "base/once.h"
#include "base/regular_file.h"
#include "binary/jit_log.h"
#include "binary/jit_maps.h"
#include "symbols/jit_files.h"
#include "symbols/jit_names.h"
#include "symbols/symtab.h"

#define ANCESTORS_MAX 64

/* The ->data of a program. */
struct jit_sources {
	struct once loading;
	struct jit_names kept; /* what the recorder saw */
	struct jit_names found; /* what the files hold now, unless the recorder saw it all */
	enum unknown_reason no_map;
	size_t log_read; /* in a live run */
	atomic_bool missed; /* an address got no name, for want of a usable file */
};

static void free_sources(void *data)
{
	struct jit_sources *sources = data;

	jit_names__release(&sources->kept);
	jit_names__release(&sources->found);
	free(sources);
}

void jit_symbols__init(struct jit_symbols *jits, const struct lookup_config *config)
{
	*jits = (struct jit_symbols){config, {!config->live, .free_data = free_sources}};
}

int jit_symbols__observe(struct jit_symbols *jits, const struct event *event)
{
	return jit_programs__observe(&jits->programs, event);
}

/* An archive holds what the files said when it was made. This machine's are of other programs. */
static int read_files(const struct jit_symbols *jits, const struct jit_program *program,
		      struct jit_sources *sources, struct buffer *log)
{
	const struct lookup_config *config = jits->config;
	const struct build_id id =
		jit_log__id(~jits->programs.run_id, program->pid, program->since);
	const struct lookup_answer *packed = lookup_place__recall(&config->places.origin, &id);
	int ret = 0;

	if (packed) {
		sources->no_map = packed->unknown;
		ret = regular_file__read(lookup_place__open(&config->places.origin, &id, CACHE_JIT),
					 log);
	} else if (!config->places.origin.open) {
		ret = jit_files__read(config, program, program->since ?: sources->kept.started, log,
				      &sources->no_map);
	}
	lookup_observer__tell(&config->observer,
			      &(struct lookup_result){.name = CACHE_NAME_JIT,
						      &id,
						      CACHE_JIT,
						      log,
						      .answer = &(struct lookup_answer){
							      id, .unknown = sources->no_map}});
	return ret == -ENOENT ? 0 : ret;
}

static int load(const struct jit_symbols *jits, const struct jit_program *program,
		struct jit_sources *sources)
{
	const struct build_id id = jit_log__id(jits->programs.run_id, program->pid, program->since);
	struct buffer log = {0};
	int ret = -ENOENT;

	if (jits->programs.run_id)
		ret = regular_file__read(lookup_places__open(&jits->config->places, &id, CACHE_JIT),
					 &log);
	if (!ret)
		lookup_observer__tell(
			&jits->config->observer,
			&(struct lookup_result){.name = CACHE_NAME_JIT, &id, CACHE_JIT, &log});
	if (ret != -ENOMEM)
		ret = ret ? 0 : jit_names__add(&sources->kept, log.data, log.size);
	log.size = 0;
	if (!ret && !(sources->kept.complete && sources->kept.has_map))
		ret = read_files(jits, program, sources, &log)
			      ?: jit_names__add(&sources->found, log.data, log.size);
	buffer__release(&log);
	return ret;
}

static int catch_up(struct jit_maps *maps, const struct jit_program *program, uint64_t time,
		    struct jit_sources *sources)
{
	const struct jit_follower *follower;
	size_t read = sources->log_read;

	if (!maps || time <= sources->kept.map.read_until)
		return 0;
	follower = jit_maps__catch_up(maps, program, time);
	if (!follower || follower->log.failed)
		return 0;
	sources->kept.map.read_until = follower->complete && !follower->full ? STILL_RUNNING
									     : follower->polled ?: 1;
	sources->log_read = follower->log.size;
	return jit_names__add(&sources->kept, follower->log.data + read, follower->log.size - read);
}

/* Leaves the program's ->data set, with what is known of @time. */
static int prepare(struct jit_symbols *jits, struct jit_program *program, uint64_t time)
{
	struct jit_sources *sources = program->data;

	if (!sources) {
		void *other = NULL;

		sources = calloc(1, sizeof(*sources));
		if (!sources)
			return -ENOMEM;
		if (!atomic_compare_exchange_strong(&program->data, &other, sources)) {
			free(sources);
			sources = other;
		}
	}
	if (jits->config->live)
		return catch_up(jits->config->jit_maps, program, time, sources);
	if (once__begin(&sources->loading))
		once__finish(&sources->loading, load(jits, program, sources));
	return sources->loading.result;
}

static struct jit_answer ask(const struct jit_sources *sources, uint64_t address, uint64_t time)
{
	struct jit_answer kept = {0}, found;

	/* The seeds of two files of one recording can give one PID to two programs. */
	if (time >= sources->kept.started)
		kept = jit_names__find(&sources->kept, address, time);
	if (kept.symbol)
		return kept;
	found = jit_names__find(&sources->found, address, time);
	/* A jitdump may have been flushed since, and then has the exact answer. */
	if (kept.conflict && !(found.symbol && sources->found.dump.entries.count))
		return kept;
	found.later = found.later ?: kept.later;
	return found;
}

static enum unknown_reason why_unnamed(const struct jit_sources *sources)
{
	if (sources->kept.has_map || sources->found.has_map || sources->kept.dump.entries.count ||
	    sources->found.dump.entries.count)
		return UNKNOWN_NO_SYMBOL;
	return sources->kept.stale ? UNKNOWN_STALE_MAP : sources->no_map ?: UNKNOWN_ANONYMOUS;
}

/* The program that @program has its code from, or NULL. Sets *@forked to when it got it. */
static struct jit_program *parent_of(const struct jit_symbols *jits,
				     const struct jit_program *program, uint64_t *forked)
{
	const struct jit_sources *sources = program->data;

	*forked = program->parent ? program->since : sources->kept.forked;
	if (program->parent || !sources->kept.parent_pid)
		return program->parent;
	return jit_programs__find(&jits->programs, sources->kept.parent_pid, SEED_TIME);
}

/*
 * A child has the code that its parent had at the fork, until it lists other code there. In shared
 * memory it also gets what the parent writes later.
 */
static int search(struct jit_symbols *jits, struct jit_program *program, uint64_t time, bool shared,
		  uint64_t address, struct jit_answer *result)
{
	for (int depth = 0; program && depth < ANCESTORS_MAX; depth++) {
		int ret = prepare(jits, program, time);
		struct jit_answer answer;
		uint64_t forked;

		if (ret)
			return ret;
		answer = ask(program->data, address, time);
		/* A JVM lists only the code that it has then, which may lie where other code was.
		 */
		if (program->runtime == RUNTIME_JAVA && jit_answer__is_hindsight(&answer))
			answer = (struct jit_answer){.conflict = true};
		if (answer.conflict)
			*result = answer;
		else if (answer.symbol)
			jit_answer__consider(result, answer.symbol);
		if (!depth)
			result->later = answer.later;
		if (answer.settled || result->conflict)
			break;
		program = parent_of(jits, program, &forked);
		time = shared ? time : forked;
	}
	return 0;
}

int jit_symbols__resolve(struct jit_symbols *jits, uint32_t pid, uint64_t time,
			 const struct mapping *mapping, uint64_t address, struct place *place)
{
	struct jit_program *program = jit_programs__find(&jits->programs, pid, time);
	bool in_file = place->unknown != UNKNOWN_ANONYMOUS;
	struct jit_answer answer = {0};
	struct jit_sources *sources;
	struct symbol *symbol;
	int ret;

	place->transient = true;
	if (!program || !program->has_jit_code)
		return 0;
	ret = search(jits, program, time, mapping->flags & MAP_SHARED, address, &answer);
	if (ret)
		return ret;
	sources = program->data;
	/* Some compilers list code only after it has begun to run. */
	symbol = answer.conflict ? NULL : answer.symbol ?: answer.later;
	if (symbol || answer.conflict)
		place__set(place, symbol, address, UNKNOWN_AMBIGUOUS);
	else if (!in_file)
		place->unknown = why_unnamed(sources);
	if (!in_file && !symbol && place->unknown != UNKNOWN_NO_SYMBOL && !sources->missed)
		sources->missed = true;
	return 0;
}

static void advise(const struct jit_program *program, const struct notifier *notifier)
{
	const struct jit_sources *sources = program->data;
	bool has_names = why_unnamed(sources) == UNKNOWN_NO_SYMBOL;

	if (program->runtime == RUNTIME_JAVA)
		notifier__warn(
			notifier,
			"Java code of process %u has no names, which a perf map written later cannot give; record it with synthtrace, without --no-java",
			program->pid);
	else if (program->runtime == RUNTIME_NODE && !has_names)
		notifier__warn(
			notifier,
			"JavaScript code of process %u has no names; start node with --perf-basic-prof, or with --perf-prof if it makes and drops many functions",
			program->pid);
	else if (program->runtime == RUNTIME_NODE && !program->dump)
		notifier__warn(
			notifier,
			"process %u put new code in the place of old, and its perf map does not say when; start node with --perf-prof to name every frame",
			program->pid);
}

void jit_symbols__warn(const struct jit_symbols *jits, const struct notifier *notifier)
{
	const struct jit_program *program, *missed[JIT_RUNTIMES] = {0};
	size_t bad_lines = 0, bad_maps = 0;
	uint32_t bad_pid = UINT32_MAX;

	table__for_each(&jits->programs.by_pid, program) {
		for (; program; program = program->earlier) {
			const struct jit_sources *sources = program->data;
			const struct jit_program **first = &missed[program->runtime];

			if (!sources)
				continue;
			if (sources->missed && (!*first || program->pid < (*first)->pid))
				*first = program;
			if (!sources->kept.bad_lines && !sources->found.bad_lines)
				continue;
			bad_lines += MAX(sources->kept.bad_lines, sources->found.bad_lines);
			bad_maps++;
			bad_pid = MIN(bad_pid, program->pid);
		}
	}
	if (bad_lines)
		notifier__warn(
			notifier,
			"skipped %zu line%s of perf-%u.map%s; a line is START SIZE NAME, with both numbers in hex, and ends in a newline",
			bad_lines, bad_lines == 1 ? "" : "s", bad_pid,
			bad_maps > 1 ? " and other perf maps" : "");
	for (size_t i = 0; i < JIT_RUNTIMES; i++)
		if (missed[i])
			advise(missed[i], notifier);
}

void jit_symbols__release(struct jit_symbols *jits)
{
	jit_programs__release(&jits->programs);
}
