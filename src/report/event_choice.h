/* Chooses which events of a prepared profile are shown, and tells the user what that leaves out. */
#pragma once

#include "base/error.h"
#include "profile/filter.h"
#include "profile/profile.h"

/* For -e and for --wall. Each fails if the profile lacks them. */
int event_choice__named(struct profile *profile, const name_list *names, struct error *err);
int event_choice__wall_time(struct profile *profile, struct error *err);

/* Hides the kinds that are shown on request, and says what they hold. */
void event_choice__usual(struct profile *profile, const struct notifier *notifier);
/* Of those that are shown and have samples. Cycles and page faults in one graph mean nothing. */
void event_choice__first(struct profile *profile, const struct notifier *notifier);
/* The first event, and if that is a clock, the waits between its samples. */
void event_choice__timeline(struct profile *profile, const struct notifier *notifier);

/* The first event that both have samples of. Fails if there is none. */
int event_choice__common(struct profile *before, struct profile *after,
			 const struct notifier *notifier, struct error *err);
/* Warns if only one of the two has shown samples of the kernel, say, because of how it was made. */
void event_choice__warn_of_modes(const struct profile *before, const struct profile *after,
				 const struct notifier *notifier);
