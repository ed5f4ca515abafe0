/* Whether it was for want of privilege that a mapped file could not be read. */
#pragma once

#include "base/error.h"
#include "binaries/reach.h"

enum denial {
	DENIED_PROCESS = 1, /* its links in /proc */
	DENIED_FILE = 2, /* or a directory on the way to it */
	DENIED_MAP_FILES = 4,
};

/*
 * After a search that found nothing: the denials that a capability we lack would lift. @unreadable
 * says that the search came to the file but could not open it. For worker threads.
 */
unsigned int denial__find(const struct sighting *sighting, bool unreadable);

void denial__warn(const struct notifier *notifier, const struct sighting *sighting,
		  unsigned int denials);
