#include "report/event_choice.h"

#include <stdlib.h>
#include <string.h>

/* "cycles" stands for "cycles:ppp" too, unless an event has just that name. */
static bool show_event(struct profile *profile, const char *name)
{
	size_t length = strlen(name);
	bool found = false;

	for (int pass = 0; pass < 2 && !found; pass++) {
		for (size_t i = 0; i < profile->events.count; i++) {
			struct profile_event *event = &profile->events.items[i];

			if (!strncmp(event->name, name, length) &&
			    (!event->name[length] || (pass && strchr(":/", event->name[length]))))
				event->shown = found = true;
		}
	}
	return found;
}

/* Appends their names, with commas between them. */
static void list_events(const struct profile *profile, bool sampled_only, struct buffer *list)
{
	for (size_t i = 0; i < profile->events.count; i++)
		if (!sampled_only || profile->events.items[i].counts.samples)
			buffer__printf(list, "%s%s", list->size ? ", " : "",
				       profile->events.items[i].name);
}

int event_choice__named(struct profile *profile, const name_list *names, struct error *err)
{
	struct buffer list = {0};

	for (size_t i = 0; i < profile->events.count; i++)
		profile->events.items[i].shown = false;
	for (size_t i = 0; i < names->count; i++) {
		const struct listed_name *wanted = &names->items[i];

		if (show_event(profile, wanted->list) || show_event(profile, wanted->name))
			continue;
		list_events(profile, false, &list);
		error__set(err, -ENOENT, "%s has no event '%s'; it has %s", profile->names.data,
			   wanted->name, buffer__string(&list));
		buffer__release(&list);
		return -ENOENT;
	}
	return 0;
}

int event_choice__wall_time(struct profile *profile, struct error *err)
{
	int clock = profile__find_event(profile, KIND_CLOCK),
	    waits = profile__find_event(profile, KIND_WAIT);

	if (clock < 0 || waits < 0) {
		error__set(err, -ENOENT, "%s has no %s for --wall; record with %s",
			   profile->names.data, waits < 0 ? "time off the CPU" : "time on the CPU",
			   waits < 0 ? "--off-cpu" : "-e cpu-clock");
		return -ENOENT;
	}
	for (size_t i = 0; i < profile->events.count; i++)
		profile->events.items[i].shown = (int)i == clock || (int)i == waits;
	return 0;
}

static void hide_those_on_request(struct profile *profile)
{
	for (size_t i = 0; i < profile->events.count; i++)
		if (profile_event__kind(&profile->events.items[i])->on_request)
			profile->events.items[i].shown = false;
}

void event_choice__usual(struct profile *profile, const struct notifier *notifier)
{
	struct buffer total = {0};

	hide_those_on_request(profile);
	for (size_t i = 0; i < profile->events.count; i++) {
		const struct profile_event *event = &profile->events.items[i];
		const struct sample_kind *kind = profile_event__kind(event);

		if (!kind->hint[0] || !event->counts.samples)
			continue;
		total.size = 0;
		profile_event__put_amount(event, event->counts.period, &total);
		notifier__warn(notifier, "%s %s %s%s", kind->hint[0], buffer__string(&total),
			       kind->total, kind->hint[1]);
	}
	buffer__release(&total);
}

void event_choice__first(struct profile *profile, const struct notifier *notifier)
{
	const char *first = NULL;
	struct buffer list = {0};
	size_t sampled = 0;

	for (size_t i = 0; i < profile->events.count; i++) {
		struct profile_event *event = &profile->events.items[i];

		event->shown = event->shown && event->counts.samples && !sampled++;
		first = event->shown ? event->name : first;
	}
	if (sampled > 1) {
		list_events(profile, true, &list);
		notifier__warn(notifier, "showing only %s; -e picks from %s", first,
			       buffer__string(&list));
	}
	buffer__release(&list);
}

void event_choice__timeline(struct profile *profile, const struct notifier *notifier)
{
	int waits = profile__find_event(profile, KIND_WAIT);
	bool only_clocks = true;

	hide_those_on_request(profile);
	event_choice__first(profile, notifier);
	for (size_t i = 0; i < profile->events.count; i++)
		only_clocks &= !profile->events.items[i].shown ||
			       profile->events.items[i].kind == KIND_CLOCK;
	if (waits >= 0)
		profile->events.items[waits].shown = only_clocks;
}

/* The ":uP" of "cycles:uP", or the end. The colon in "sched:sched_switch" is none. */
static const char *modifiers_of(const char *name)
{
	const char *colon = strrchr(name, ':');

	return colon && !colon[1 + strspn(colon + 1, "ukhIGHpPSDWeb")] ? colon
								       : name + strlen(name);
}

/* cpu-clock and task-clock both measure CPU time, and cycles:ppp is still cycles. */
static bool are_alike(const struct profile_event *a, const struct profile_event *b)
{
	const size_t length = (size_t)(modifiers_of(a->name) - a->name);

	return (a->kind == KIND_CLOCK && b->kind == KIND_CLOCK) ||
	       (length == (size_t)(modifiers_of(b->name) - b->name) &&
		!strncmp(a->name, b->name, length));
}

/* Prefers an event of the same name. NULL if none is alike. */
static struct profile_event *find_alike(const struct profile *profile,
					const struct profile_event *wanted)
{
	struct profile_event *found = NULL;

	for (size_t i = 0; i < profile->events.count; i++) {
		struct profile_event *event = &profile->events.items[i];

		if (event->counts.samples && are_alike(event, wanted) &&
		    (!found || !strcmp(event->name, wanted->name)))
			found = event;
	}
	return found;
}

/* Returns how many others have samples. */
static size_t show_only(struct profile *profile, const struct profile_event *wanted)
{
	size_t others = 0;

	for (size_t i = 0; i < profile->events.count; i++) {
		struct profile_event *event = &profile->events.items[i];

		event->shown = event == wanted;
		others += !event->shown && event->counts.samples;
	}
	return others;
}

int event_choice__common(struct profile *before, struct profile *after,
			 const struct notifier *notifier, struct error *err)
{
	const struct profile_event *first = NULL, *second = NULL;
	struct buffer of_before = {0}, of_after = {0};

	for (size_t i = 0; !second && i < before->events.count; i++) {
		first = &before->events.items[i];
		second = first->counts.samples ? find_alike(after, first) : NULL;
	}
	list_events(before, true, &of_before);
	list_events(after, true, &of_after);
	if (!second)
		error__set(err, -ENOENT,
			   "cannot compare different events: %s has %s, but %s has %s",
			   before->names.data, buffer__string(&of_before), after->names.data,
			   buffer__string(&of_after));
	else if (show_only(before, first) + show_only(after, second))
		notifier__warn(
			notifier, "comparing only %s; -e picks from %s", first->name,
			buffer__string(of_after.size > of_before.size ? &of_after : &of_before));
	buffer__release(&of_before);
	buffer__release(&of_after);
	return second ? 0 : -ENOENT;
}

static bool samples_mode(const struct profile_event *event, char mode)
{
	const char *modifiers = modifiers_of(event->name);

	return !strpbrk(modifiers, "uk") || strchr(modifiers, mode);
}

void event_choice__warn_of_modes(const struct profile *before, const struct profile *after,
				 const struct notifier *notifier)
{
	for (size_t i = 0; i < before->events.count; i++) {
		const struct profile_event *first = &before->events.items[i];
		const struct profile_event *second = first->shown ? find_alike(after, first) : NULL;

		if (second && (samples_mode(first, 'u') != samples_mode(second, 'u') ||
			       samples_mode(first, 'k') != samples_mode(second, 'k')))
			notifier__warn(
				notifier,
				"%s and %s differ in whether they sample user and kernel code, which changes every share",
				first->name, second->name);
	}
}
