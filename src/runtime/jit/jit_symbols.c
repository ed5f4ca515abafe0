#include "runtime/jit/jit_symbols.h"

#include <stdlib.h>

#include "base/macros.h"
#include "base/once.h"
#include "base/regular_file.h"
#include "runtime/jit/jit_log.h"
#include "runtime/jit/jit_follower.h"
#include "runtime/jit/jit_files.h"
#include "runtime/jit/jit_names.h"
#include "symbols/symtab.h"

#define ANCESTORS_MAX 64
/* A process is still sampled for a moment after its exit has been reported. */
#define AFTER_EXIT_NS (100 * NS_PER_MS)

/* The ->names of a program. */
struct jit_sources {
	struct generation_state state;
	struct once loading;
	struct jit_names kept; /* what the recorder saw */
	struct jit_names found; /* what the files hold now, unless the recorder saw it all */
	enum unknown_reason no_map;
	size_t log_read; /* in a live run */
	atomic_bool missed; /* an address got no name, for want of a usable file */
};

static struct jit_sources *sources_of(const struct jit_program *program)
{
	struct generation_state *names = program->names;

	return names ? CONTAINER_OF(names, struct jit_sources, state) : NULL;
}

static void free_sources(struct generation_state *state)
{
	struct jit_sources *sources = CONTAINER_OF(state, struct jit_sources, state);

	jit_names__release(&sources->kept);
	jit_names__release(&sources->found);
	free(sources);
}

int jit_symbols__observe(struct jit_symbols *jits, const struct event *event)
{
	int ret = jit_program__observe(event);

	if (event->type == EVENT_MAP && event->map.image->info.kind == IMAGE_ANON)
		jits->run_id = event->map.image->info.file.generation ?: jits->run_id;
	if (ret > 0 && !(ret = array__push(&jits->with_code, event->generation)))
		generation__get(event->generation);
	return ret;
}

/* An archive holds what the files said when it was made. This machine's are of other programs. */
static int read_files(const struct jit_symbols *jits, const struct jit_program *program,
		      struct jit_sources *sources, struct buffer *log)
{
	const struct lookup_config *config = jits->config;
	const struct build_id id =
		jit_log__id(~jits->run_id, program->generation->pid, program->generation->since);
	const struct lookup_answer *packed = lookup_place__recall(&config->places.origin, &id);
	int ret = 0;

	if (packed) {
		sources->no_map = packed->unknown;
		ret = regular_file__read(lookup_place__open(&config->places.origin, &id, CACHE_JIT),
					 log);
	} else if (!config->places.origin.open) {
		ret = jit_files__read(config, program,
				      program->generation->since ?: sources->kept.started, log,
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
	const struct build_id id =
		jit_log__id(jits->run_id, program->generation->pid, program->generation->since);
	struct buffer log = {0};
	int ret = -ENOENT;

	if (jits->run_id)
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

static int catch_up(struct jit_symbols *jits, const struct jit_program *program, uint64_t time,
		    struct jit_sources *sources)
{
	const struct jit_follower *follower;
	size_t read = sources->log_read;

	if (time <= sources->kept.map.read_until)
		return 0;
	follower = jits->catch_up(jits, program, time);
	if (!follower || follower->log.failed)
		return 0;
	sources->kept.map.read_until = follower->complete && !follower->full ? STILL_RUNNING
									     : follower->listed_until ?: 1;
	sources->log_read = follower->log.size;
	return jit_names__add(&sources->kept, follower->log.data + read, follower->log.size - read);
}

/* Leaves the program's ->names set, with what is known of @time. */
static int prepare(struct jit_symbols *jits, struct jit_program *program, uint64_t time)
{
	struct jit_sources *sources = sources_of(program);

	if (!sources) {
		struct generation_state *other = NULL;

		sources = calloc(1, sizeof(*sources));
		if (!sources)
			return -ENOMEM;
		sources->state.release = free_sources;
		if (!atomic_compare_exchange_strong(&program->names, &other, &sources->state)) {
			free(sources);
			sources = sources_of(program);
		}
	}
	if (jits->catch_up)
		return catch_up(jits, program, time, sources);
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
	const struct jit_sources *sources = sources_of(program);
	struct jit_program *parent = jit_program__parent(program);

	*forked = parent ? program->generation->since : sources->kept.forked;
	if (parent || !sources->kept.parent_pid)
		return parent;
	return jit_program__of_seed(jits->model, sources->kept.parent_pid);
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
		answer = ask(sources_of(program), address, time);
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
		if (answer.listed_by_then || result->conflict)
			break;
		program = parent_of(jits, program, &forked);
		time = shared ? time : forked;
	}
	return 0;
}

int jit_symbols__resolve(struct jit_symbols *jits, const struct generation *generation,
			 uint64_t time, const struct mapping *mapping, uint64_t address,
			 struct location *location)
{
	struct jit_program *program = jit_program__of(generation);
	bool in_file = location->unknown != UNKNOWN_ANONYMOUS;
	struct jit_answer answer = {0};
	struct jit_sources *sources;
	struct symbol *symbol;
	int ret;

	/* A JIT's map never overrules an ELF file that could be read. */
	if (!mapping || !location__lacks_file(location) || !mapping__may_hold_jit_code(mapping))
		return 0;
	location->transient = true;
	if (!jits || !program || time - MIN(time, AFTER_EXIT_NS) > generation->until)
		return 0;
	ret = search(jits, program, time, mapping->flags & MAP_SHARED, address, &answer);
	if (ret)
		return ret;
	sources = sources_of(program);
	/* Some compilers list code only after it has begun to run. */
	symbol = answer.conflict ? NULL : answer.symbol ?: answer.later;
	if (symbol || answer.conflict)
		location__set(location, symbol, address, UNKNOWN_AMBIGUOUS);
	else if (!in_file)
		location->unknown = why_unnamed(sources);
	if (!in_file && !symbol && location->unknown != UNKNOWN_NO_SYMBOL && !sources->missed)
		sources->missed = true;
	return 0;
}

static void advise(const struct jit_program *program, const struct notifier *notifier)
{
	const struct jit_sources *sources = sources_of(program);
	bool has_names = why_unnamed(sources) == UNKNOWN_NO_SYMBOL;

	if (program->runtime == RUNTIME_JAVA)
		notifier__warn(
			notifier,
			"Java code of process %u has no names, which a perf map written later cannot give; record it with synthtrace, without --no-java",
			program->generation->pid);
	else if (program->runtime == RUNTIME_NODE && !has_names)
		notifier__warn(
			notifier,
			"JavaScript code of process %u has no names; record it with synthtrace, without --no-javascript, or start node with --perf-basic-prof",
			program->generation->pid);
	else if (program->runtime == RUNTIME_NODE && !program->dump)
		notifier__warn(
			notifier,
			"process %u put new code in the place of old, and its perf map does not say when; start node with --perf-prof to name every frame",
			program->generation->pid);
}

void jit_symbols__warn(const struct jit_symbols *jits, const struct notifier *notifier)
{
	const struct jit_program *missed[JIT_RUNTIMES] = {0};
	size_t bad_lines = 0, bad_maps = 0;
	uint32_t bad_pid = UINT32_MAX;

	for (size_t i = 0; i < jits->with_code.count; i++) {
		const struct jit_program *program = jit_program__of(jits->with_code.items[i]);
		const struct jit_sources *sources = sources_of(program);
		const struct jit_program **first = &missed[program->runtime];
		const uint32_t pid = program->generation->pid;

		if (!sources)
			continue;
		if (sources->missed && (!*first || pid < (*first)->generation->pid))
			*first = program;
		if (!sources->kept.bad_lines && !sources->found.bad_lines)
			continue;
		bad_lines += MAX(sources->kept.bad_lines, sources->found.bad_lines);
		bad_maps++;
		bad_pid = MIN(bad_pid, pid);
	}
	if (bad_lines)
		notifier__warn(
			notifier,
			"skipped %zu line%s of perf-%u.map%s; a line is START SIZE NAME, with both numbers in hex, and ends in a newline",
			bad_lines, bad_lines == 1 ? "" : "s", bad_pid,
			bad_maps > 1 ? " and other perf maps" : "");
	for (size_t i = 0; i < JIT_RUNTIMES; i++)
		if (missed[i] && !(i == RUNTIME_NODE && jits->has_javascript))
			advise(missed[i], notifier);
}

void jit_symbols__release(struct jit_symbols *jits)
{
	for (size_t i = 0; i < jits->with_code.count; i++)
		generation__put(jits->with_code.items[i]);
	free(jits->with_code.items);
}
