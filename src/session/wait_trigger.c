#include "session/wait_trigger.h"

#include <errno.h>

#include "base/macros.h"
#include "event/waits/wait_facts.h"
#include "profile/profile_sink.h"

/*
 * A wait counts when it ends, so that the file has its waker. One that goes on, as in a deadlock,
 * also counts once while its start and what led to it are still in memory.
 */
static bool is_long_wait(const struct wait_trigger *trigger, const struct sample_event *sample)
{
	uint64_t overdue = MAX(trigger->least_ns, trigger->destination->config->keep_ns / 2);

	if (sample->kind != KIND_WAIT)
		return false;
	if (!(sample->flags & WAIT_UNFINISHED))
		return sample->size >= trigger->least_ns;
	return !(sample->flags & WAIT_BEGAN_EARLIER) && sample->size >= overdue &&
	       sample->size < overdue + sample->period;
}

/* A wait that has to sit out this pause is still in memory at its end. */
static void fire(struct wait_trigger *trigger, uint64_t time)
{
	destination__ask_for_file(trigger->destination, time,
				  trigger->destination->config->keep_ns);
}

static int watch_event(struct sink *sink, const struct event *event, struct error *err)
{
	struct wait_trigger *trigger = CONTAINER_OF(sink, struct wait_trigger, sink);

	if (event->type != EVENT_SAMPLE)
		return trigger->feeder ? sink__write(trigger->feeder, event, err) : 0;
	/* A file that is due will have this wait too. */
	if (trigger->destination->file_due != UINT64_MAX || !is_long_wait(trigger, &event->sample))
		return 0;
	if (!trigger->feeder) {
		fire(trigger, event->time);
		return 0;
	}
	trigger->latest = event->time;
	return sink__write(trigger->feeder, event, err);
}

static int match_waits(struct sink *sink, struct error *err)
{
	struct wait_trigger *trigger = CONTAINER_OF(sink, struct wait_trigger, sink);

	if (!trigger->profile.stacks.count)
		return 0;
	if (stack_filter__apply(&trigger->filter, &trigger->profile, NULL))
		return error__system(err, -ENOMEM, "cannot match the stacks of waits");
	if (trigger->profile.stacks.count)
		fire(trigger, trigger->latest);
	profile__reset(&trigger->profile);
	return 0;
}

struct sink *wait_trigger__init(struct wait_trigger *trigger,
				const struct wait_trigger_config *config,
				struct destination *destination)
{
	static const struct sink_ops ops = {.write = watch_event, .end_batch = match_waits};

	*trigger = (struct wait_trigger){
		{.ops = &ops}, config->least_ns, destination, .filter.focus = config->focus};
	return config->least_ns ? &trigger->sink : NULL;
}

int wait_trigger__connect(struct wait_trigger *trigger, struct binary_store *store,
			  struct jit_symbols *jits)
{
	struct profile_feed feed = {.profile = &trigger->profile, .jits = jits};

	if (stack_filter__is_empty(&trigger->filter))
		return 0;
	stack_filter__request(&trigger->filter, &feed.roots, &feed.detail, 0);
	if (profile_sink__add_events(&trigger->profile, trigger->destination->info))
		return -ENOMEM;
	feed.symbolizer = trigger->symbolizer = symbolizer__new_on(store);
	trigger->feeder = feed.symbolizer ? profile_sink__new(&feed) : NULL;
	return trigger->feeder ? 0 : -ENOMEM;
}

void wait_trigger__release(struct wait_trigger *trigger)
{
	sink__free(trigger->feeder);
	symbolizer__free(trigger->symbolizer);
	profile__release(&trigger->profile);
}
