#include "collect/jit_maps.h"

#include <stdlib.h>

#include "base/macros.h"

/* The time between two polls is how closely the lines of a map can be dated. */
#define BUSY_POLL_NS (10 * NS_PER_MS)
#define IDLE_POLL_NS (200 * NS_PER_MS)
#define BUSY_FOR_NS NS_PER_SEC
#define FORKS_MAX 64
#define HOLDING_MAX 64
#define LOG_MAX ((size_t)64 << 20)
#define ALL_LOGS_MAX ((size_t)512 << 20)

static struct jit_maps *maps_of(struct collector_part *part)
{
	return CONTAINER_OF(part, struct jit_maps, part);
}

static struct job_table *jobs_of(const struct jit_maps *maps)
{
	return &maps->part.collector->jobs;
}

static void submit(struct jit_maps *maps, struct jit_follower *follower, bool stores_now)
{
	const struct jit_program *program = follower->program;
	struct jit_request *request = &follower->request;
	size_t left = ALL_LOGS_MAX - MIN(ALL_LOGS_MAX, maps->log_bytes);

	request->until = program->generation->until;
	request->log_limit = MIN(LOG_MAX, follower->log.size + left);
	request->stores_now = stores_now || program->generation->until != STILL_RUNNING;
	request->seeded_too = program->generation->since < maps->switched;
	if (!request->dump && program->dump)
		request->dump = image__get(program->dump);
	while (follower->unsent.count &&
	       !array__push(&request->sampled, follower->unsent.items[follower->unsent.count - 1]))
		follower->unsent.count--;
	pool__submit(jobs_of(maps)->pool, &follower->job);
}

/* A child may run code that only the maps of its ancestors name. */
static int follow(struct jit_maps *maps, struct jit_program *program)
{
	for (; program && !program->follower; program = jit_program__parent(program)) {
		struct jit_follower *follower =
			jit_follower__new(jobs_of(maps)->context, program, maps->symbols.run_id);

		if (!follower)
			return -ENOMEM;
		if (array__push(&maps->followers, follower)) {
			follower->job.free(&follower->job);
			return -ENOMEM;
		}
		program->follower = follower;
		generation__get(program->generation);
		follower->request.may_hold = maps->followers.count <= HOLDING_MAX;
		submit(maps, follower, false);
	}
	return 0;
}

int jit_maps__hit(struct jit_maps *maps, const struct generation *generation)
{
	return maps->enabled ? follow(maps, jit_program__of(generation)) : 0;
}

/* Also for its ancestors, whose maps may name the code. */
static int note_address(struct jit_program *program, uint64_t address)
{
	for (int i = 0; program && program->follower && i < FORKS_MAX; i++) {
		struct jit_follower *follower = program->follower;

		if (table__get(&follower->seen, address))
			return 0;
		if (array__push(&follower->unsent, address) ||
		    table__put(&follower->seen, address, follower))
			return -ENOMEM;
		program = jit_program__parent(program) ?: follower->seeded_from;
	}
	return 0;
}

int jit_maps__keep_name(const struct generation *generation, uint64_t address)
{
	return note_address(jit_program__of(generation), address);
}

static void adopt_parent(struct jit_follower *follower, struct jit_program *parent)
{
	const address_list *lists[] = {&follower->request.sampled, &follower->unsent};

	follower->seeded_from = parent;
	generation__get(parent->generation);
	for (size_t list = 0; list < ARRAY_SIZE(lists); list++)
		for (size_t i = 0; i < lists[list]->count; i++)
			note_address(parent, lists[list]->items[i]);
}

/* Whether the cache lacks names of code that was sampled after the program's files were read. */
static bool owes_names(const struct jit_follower *follower)
{
	return follower->private && follower->unsent.count;
}

/* Takes in the results of a job that is done. Without memory, the parent is tried again later. */
static void collect(struct jit_maps *maps, struct jit_follower *follower)
{
	struct jit_program *parent =
		follower->seed_parent
			? jit_program__of_seed(maps->symbols.model, follower->seed_parent)
			: NULL;

	maps->log_bytes += follower->log.size - follower->counted;
	follower->counted = follower->log.size;
	if (parent && !follow(maps, parent) && !follower->seeded_from &&
	    jobs_of(maps)->context->owner.other)
		adopt_parent(follower, parent);
}

static const struct jit_follower *catch_up(struct jit_symbols *symbols,
					   const struct jit_program *program, uint64_t time)
{
	struct jit_maps *maps = CONTAINER_OF(symbols, struct jit_maps, symbols);
	struct jit_follower *follower = program->follower;

	if (!follower || !pool__wait_within(jobs_of(maps)->pool, &follower->job, &maps->waits))
		return NULL;
	if (follower->polled < time && !follower->complete && !follower->full) {
		submit(maps, follower, false);
		if (!pool__wait_within(jobs_of(maps)->pool, &follower->job, &maps->waits))
			return NULL;
	}
	collect(maps, follower);
	return follower;
}

static bool is_due(const struct jit_follower *follower, uint64_t now)
{
	bool busy = follower->grew && now - follower->grew < BUSY_FOR_NS;

	if (follower->program->generation->until != STILL_RUNNING)
		return true;
	return !follower->full && now - follower->polled >= (busy ? BUSY_POLL_NS : IDLE_POLL_NS);
}

static void drop(struct jit_maps *maps, struct jit_follower *follower)
{
	maps->log_bytes -= follower->counted;
	follower->program->follower = NULL;
	if (follower->seeded_from)
		generation__put(follower->seeded_from->generation);
	generation__put(follower->program->generation);
	pool__drop(jobs_of(maps)->pool, &follower->job);
}

static void poll_followers(struct collector_part *part)
{
	struct jit_maps *maps = maps_of(part);

	for (size_t i = 0; !part->collector->ending && i < maps->followers.count;) {
		struct jit_follower *follower = maps->followers.items[i++];

		if (!job__done(&follower->job))
			continue;
		collect(maps, follower);
		if (owes_names(follower) && clock__now() >= follower->store_due) {
			submit(maps, follower, true);
		} else if (follower->complete && follower->program->generation->refs == 1 &&
			   !owes_names(follower)) {
			maps->followers.items[--i] = maps->followers.items[--maps->followers.count];
			drop(maps, follower);
		} else if (!follower->complete && follower->switched != maps->switched) {
			follower->switched = maps->switched;
			submit(maps, follower, true);
		} else if (!follower->complete && is_due(follower, clock__now())) {
			submit(maps, follower, false);
		}
	}
}

static void next_file(struct collector_part *part)
{
	struct jit_maps *maps = maps_of(part);

	maps->switched_before = maps->switched;
	maps->switched = clock__now();
}

/* Keeps what has been added since the last time. */
static void finish(struct collector_part *part, uint64_t until)
{
	struct jit_maps *maps = maps_of(part);
	uint64_t now = clock__now();
	struct wait_budget budget = {.most = MIN(2 * NS_PER_SEC, until - MIN(until, now))};

	/* The last file's end was taken for a switch, but no file follows. */
	maps->switched = maps->switched_before;
	/* A poll that is under way may have begun before the last lines were written. */
	for (size_t i = 0; i < maps->followers.count; i++) {
		struct jit_follower *follower = maps->followers.items[i];

		if (!pool__wait_within(jobs_of(maps)->pool, &follower->job, &budget))
			continue;
		collect(maps, follower);
		if (!follower->complete || owes_names(follower))
			submit(maps, follower, true);
	}
	for (size_t i = 0; i < maps->followers.count; i++)
		pool__wait_within(jobs_of(maps)->pool, &maps->followers.items[i]->job, &budget);
}

static void release(struct collector_part *part)
{
	struct jit_maps *maps = maps_of(part);

	for (size_t i = 0; i < maps->followers.count; i++)
		drop(maps, maps->followers.items[i]);
	free(maps->followers.items);
}

const struct collector_part_ops jit_maps__ops = {
	.end_batch = poll_followers, .next_file = next_file, .finish = finish, .release = release};

void jit_maps__init(struct jit_maps *maps, const struct model *model, uint64_t run_id, bool enabled)
{
	maps->enabled = enabled;
	maps->waits = FILE_WAITS.remote;
	maps->symbols = (struct jit_symbols){binary_store__config(maps->part.collector->store),
					     model, catch_up, .run_id = run_id};
}
