/*
 * The rule for paths that other users can reach. A run trusts root, its own user and whoever ran
 * sudo. Anyone else is a stranger, and privilege gains a stranger nothing:
 *
 * - a stranger's link is followed only to where that user could go unaided;
 * - so is a path that a stranger's code names, such as that of its source;
 * - a stranger's FIFO or terminal gets no output;
 * - a stranger's file names the code of that user's processes, and of no others.
 *
 * Under sudo, caches are also written with the caller's access: see binary/owner.h.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>
#include <sys/types.h>

/* Whether root runs this for another user. If not, both ids become -1. */
bool sudo__caller(uid_t *uid, gid_t *gid);

enum path_use {
	PATH_WRITE, /* a stranger's link must lead to something of that user's */
	PATH_READ, /* or to something that everyone may read */
	PATH_READ_IN_ROOT, /* the same, and the first directory stands for "/" */
};

struct path_walk {
	enum path_use use;
	uid_t owner; /* of what is to be written, who is no stranger */

	/* The walk fills in the rest. */
	int root_fd;
	unsigned int links; /* followed so far */
	bool steered; /* a stranger's link was among them */
	uid_t stranger; /* whose; -1 for several users' */
	bool descriptor; /* the last step was one of /proc's links to an open file */
	bool untrusted; /* -EACCES came from the rule */
};

/* An O_PATH descriptor, or a negative errno. */
int trust__find(int dir_fd, const char *path, struct path_walk *walk);

/* openat() for reading, under the rule. Returns a descriptor or a negative errno. */
int trust__open(int dir_fd, const char *path, int flags);

/*
 * An O_PATH descriptor for a path that @author chose, who is -1 if that is not known. -EPERM if the
 * rule forbids reading it, or another negative errno.
 */
int trust__find_for(uid_t author, const char *path);

/* Whether output may go to @target, a FIFO or a device at the end of @walk. */
bool trust__may_receive(const struct stat *target, const struct path_walk *walk);

/* Whom a traced process runs as. Zero stands for a process that has gone. */
struct process_users {
	uid_t real, for_files;
	uid_t root; /* of its user namespace, which it may have been at its start */
};

/* @dir_fd is the process's directory in /proc. Leaves @users as it is if that cannot be read. */
void process_users__read(struct process_users *users, int dir_fd);

/* Whether the file at @fd, such as a perf map, may say what the process's code is. */
bool trust__speaks_for(int fd, const struct process_users *users);
