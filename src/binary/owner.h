/* The user whose cache it is. Under sudo, what goes there is read and written as that user. */
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "base/array.h"
#include "binary/file_locator.h"

struct owner {
	uid_t uid;
	gid_t gid;
	bool other; /* than the user that the tracer runs as */

	pthread_mutex_t lock;
	bool looked_up;
	char *name, *home; /* each is NULL if there is none */
	ARRAY(gid_t) groups, own_groups;
};

/* 0 or -ENOMEM. */
int owner__init(struct owner *owner, uid_t uid, gid_t gid);
/* The same for whoever ran sudo, or else our own user. */
int owner__init_caller(struct owner *owner);
void owner__release(struct owner *owner);

/* The ID of the user called @name, or -1. */
int64_t owner__uid_of(const char *name);

/* Fills in name, home and groups. May ask the network, so it is for workers, ahead of what follows.
 */
void owner__look_up(struct owner *owner);

/*
 * Calls @work with the owner's access to files, and no capability, in this thread alone. Returns
 * its result, or -EPERM if the thread cannot take that identity. Calls may nest.
 */
int owner__call(const struct owner *owner, int (*work)(void *context), void *context);

/*
 * For use within owner__call(). Opens the candidate if the owner could have read it unaided: its
 * mode is not enough, since a directory or a container may be what keeps it private.
 */
int owner__open(const struct owner *owner, const struct candidate *candidate, const char *name);
