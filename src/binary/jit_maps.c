#include "binary/jit_maps.h"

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

int jit_maps__observe(struct jit_maps *maps, const struct event *event)
{
	return jit_programs__observe(&maps->programs, event);
}

static void submit(struct jit_maps *maps, struct jit_follower *follower, bool stores_now)
{
	const struct jit_program *program = follower->program;
	struct jit_request *request = &follower->request;
	size_t left = ALL_LOGS_MAX - MIN(ALL_LOGS_MAX, maps->log_bytes);

	request->until = program->until;
	request->log_limit = MIN(LOG_MAX, follower->log.size + left);
	request->stores_now = stores_now || program->until != STILL_RUNNING;
	request->seeded_too = program->since < maps->switched;
	if (!request->dump && program->dump)
		request->dump = image__get(program->dump);
	while (follower->unsent.count &&
	       !array__push(&request->sampled, follower->unsent.items[follower->unsent.count - 1]))
		follower->unsent.count--;
	pool__submit(maps->pool, &follower->job);
}

/* A child may run code that only the maps of its ancestors name. */
static int follow(struct jit_maps *maps, struct jit_program *program)
{
	for (; program && !program->data; program = program->parent) {
		struct jit_follower *follower =
			jit_follower__new(maps->jobs, program, maps->run_id);

		if (!follower)
			return -ENOMEM;
		if (array__push(&maps->followers, follower)) {
			follower->job.free(&follower->job);
			return -ENOMEM;
		}
		program->data = follower;
		program->refs++;
		follower->request.may_hold = maps->followers.count <= HOLDING_MAX;
		submit(maps, follower, false);
	}
	return 0;
}

int jit_maps__hit(struct jit_maps *maps, uint32_t pid)
{
	struct jit_program *program = table__get(&maps->programs.by_pid, pid);

	return program && program->has_jit_code ? follow(maps, program) : 0;
}

/* Also for its ancestors, whose maps may name the code. */
static int note_address(struct jit_program *program, uint64_t address)
{
	for (int i = 0; program && program->data && i < FORKS_MAX; i++) {
		struct jit_follower *follower = program->data;

		if (table__get(&follower->seen, address))
			return 0;
		if (array__push(&follower->unsent, address) ||
		    table__put(&follower->seen, address, follower))
			return -ENOMEM;
		program = program->parent ?: follower->seeded_from;
	}
	return 0;
}

int jit_maps__keep_name(struct jit_maps *maps, uint32_t pid, uint64_t address)
{
	return note_address(table__get(&maps->programs.by_pid, pid), address);
}

static void adopt_parent(struct jit_follower *follower, struct jit_program *parent)
{
	const address_list *lists[] = {&follower->request.sampled, &follower->unsent};

	follower->seeded_from = parent;
	parent->refs++;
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
			? jit_programs__find(&maps->programs, follower->seed_parent, SEED_TIME)
			: NULL;

	maps->log_bytes += follower->log.size - follower->counted;
	follower->counted = follower->log.size;
	if (parent && parent->has_jit_code && !follow(maps, parent) && !follower->seeded_from &&
	    maps->jobs->owner.other)
		adopt_parent(follower, parent);
}

static struct jit_follower *find_follower(struct jit_maps *maps, const struct jit_program *wanted)
{
	const struct jit_program *program = table__get(&maps->programs.by_pid, wanted->pid);

	if (program && program->since == wanted->since)
		return program->data;
	for (size_t i = 0; i < maps->followers.count; i++) {
		program = maps->followers.items[i]->program;
		if (program->pid == wanted->pid && program->since == wanted->since)
			return program->data;
	}
	return NULL;
}

const struct jit_follower *jit_maps__catch_up(struct jit_maps *maps,
					      const struct jit_program *program, uint64_t time)
{
	struct jit_follower *follower = find_follower(maps, program);

	if (!follower || !pool__wait_within(maps->pool, &follower->job, &maps->waits))
		return NULL;
	if (follower->polled < time && !follower->complete && !follower->full) {
		submit(maps, follower, false);
		if (!pool__wait_within(maps->pool, &follower->job, &maps->waits))
			return NULL;
	}
	collect(maps, follower);
	return follower;
}

static bool is_due(const struct jit_follower *follower, uint64_t now)
{
	bool busy = follower->grew && now - follower->grew < BUSY_FOR_NS;

	if (follower->program->until != STILL_RUNNING)
		return true;
	return !follower->full && now - follower->polled >= (busy ? BUSY_POLL_NS : IDLE_POLL_NS);
}

static void drop(struct jit_maps *maps, struct jit_follower *follower)
{
	maps->log_bytes -= follower->counted;
	follower->program->data = NULL;
	jit_programs__put(&maps->programs, follower->seeded_from);
	jit_programs__put(&maps->programs, follower->program);
	pool__drop(maps->pool, &follower->job);
}

void jit_maps__tidy(struct jit_maps *maps)
{
	for (size_t i = 0; i < maps->followers.count;) {
		struct jit_follower *follower = maps->followers.items[i++];

		if (!job__done(&follower->job))
			continue;
		collect(maps, follower);
		if (owes_names(follower) && clock__now() >= follower->store_due) {
			submit(maps, follower, true);
		} else if (follower->complete && follower->program->refs == 1 &&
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

void jit_maps__switch_file(struct jit_maps *maps)
{
	maps->switched_before = maps->switched;
	maps->switched = clock__now();
}

void jit_maps__finish(struct jit_maps *maps, uint64_t until)
{
	uint64_t now = clock__now();
	struct wait_budget budget = {.most = MIN(2 * NS_PER_SEC, until - MIN(until, now))};

	/* The last file's end was taken for a switch, but no file follows. */
	maps->switched = maps->switched_before;
	/* A poll that is under way may have begun before the last lines were written. */
	for (size_t i = 0; i < maps->followers.count; i++) {
		struct jit_follower *follower = maps->followers.items[i];

		if (!pool__wait_within(maps->pool, &follower->job, &budget))
			continue;
		collect(maps, follower);
		if (!follower->complete || owes_names(follower))
			submit(maps, follower, true);
	}
	for (size_t i = 0; i < maps->followers.count; i++)
		pool__wait_within(maps->pool, &maps->followers.items[i]->job, &budget);
}

void jit_maps__release(struct jit_maps *maps)
{
	for (size_t i = 0; i < maps->followers.count; i++)
		drop(maps, maps->followers.items[i]);
	free(maps->followers.items);
	jit_programs__release(&maps->programs);
}
