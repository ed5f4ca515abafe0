/* Whether it was for want of privilege that a mapped file could not be read. */
#pragma once

#include "base/error.h"
#include "binary/file_locator.h"

enum denied_access {
	DENIED_PROCESS = 1, /* its links in /proc */
	DENIED_FILE = 2, /* or a directory on the way to it */
	DENIED_MAP_FILES = 4,
};

/*
 * After a search that found nothing: the denied that a capability we lack would lift. @unreadable
 * says that the search came to the file but could not open it. For worker threads.
 */
unsigned int missing_caps__find(const struct mapping_ref *ref, bool unreadable);

void missing_caps__warn(const struct notifier *notifier, const struct mapping_ref *ref,
			unsigned int denied);
