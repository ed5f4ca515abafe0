#include "binary/owner.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <linux/capability.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/regular_file.h"
#include "base/trust.h"
#include "binary/verify.h"

#define ENTRY_SIZE 16384

int owner__init(struct owner *owner, uid_t uid, gid_t gid)
{
	const char *home = getenv("HOME");

	*owner = (struct owner){.uid = uid,
				.gid = gid,
				.other = uid != geteuid(),
				.lock = PTHREAD_MUTEX_INITIALIZER};
	if (owner->other || !home || !*home)
		return 0;
	owner->home = strdup(home);
	owner->looked_up = true;
	return owner->home ? 0 : -ENOMEM;
}

int owner__init_caller(struct owner *owner)
{
	uid_t uid;
	gid_t gid;
	bool sudo = sudo__caller(&uid, &gid);

	return owner__init(owner, sudo ? uid : geteuid(), sudo ? gid : getegid());
}

void owner__release(struct owner *owner)
{
	free(owner->name);
	free(owner->home);
	free(owner->groups.items);
	free(owner->own_groups.items);
}

/* Looked up at run time: a static program must not load the host's name services. */
#define NAME_SERVICE(function) ((__typeof__(function) *)dlsym(RTLD_DEFAULT, #function))

/* By @name, or by @uid if that is NULL. */
static bool find_user(const char *name, uid_t uid, struct passwd *user,
		      char text[static ENTRY_SIZE])
{
	__typeof__(getpwuid_r) *by_uid = NAME_SERVICE(getpwuid_r);
	__typeof__(getpwnam_r) *by_name = NAME_SERVICE(getpwnam_r);
	struct passwd *found = NULL;
	FILE *users;

	if (name && by_name)
		return !by_name(name, user, text, ENTRY_SIZE, &found) && found;
	if (!name && by_uid)
		return !by_uid(uid, user, text, ENTRY_SIZE, &found) && found;
	users = fopen("/etc/passwd", "re");
	if (!users)
		return false;
	while (!fgetpwent_r(users, user, text, ENTRY_SIZE, &found) &&
	       (name ? strcmp(user->pw_name, name) != 0 : user->pw_uid != uid))
		;
	fclose(users);
	return found;
}

int64_t owner__uid_of(const char *name)
{
	char text[ENTRY_SIZE];
	struct passwd user;

	return find_user(name, 0, &user, text) ? (int64_t)user.pw_uid : -1;
}

/* A group that is missed only means that less is copied. */
static void find_groups(struct owner *owner, const char *name)
{
	__typeof__(getgrouplist) *list = NAME_SERVICE(getgrouplist);
	struct group group, *found;
	char text[ENTRY_SIZE];
	int count = 0;
	FILE *groups;

	if (list) {
		list(name, owner->gid, &(gid_t){0}, &count);
		if (!array__reserve(&owner->groups, count) &&
		    list(name, owner->gid, owner->groups.items, &count) >= 0)
			owner->groups.count = (size_t)count;
		return;
	}
	groups = fopen("/etc/group", "re");
	if (!groups)
		return;
	while (!fgetgrent_r(groups, &group, text, sizeof(text), &found))
		for (char **member = group.gr_mem; *member; member++)
			if (!strcmp(*member, name))
				array__push(&owner->groups, group.gr_gid);
	fclose(groups);
}

void owner__look_up(struct owner *owner)
{
	char text[ENTRY_SIZE];
	struct passwd user;
	int count;

	pthread_mutex_lock(&owner->lock);
	if (!owner->looked_up) {
		if (find_user(NULL, owner->uid, &user, text)) {
			owner->name = strdup(user.pw_name);
			owner->home = *user.pw_dir ? strdup(user.pw_dir) : NULL;
			find_groups(owner, user.pw_name);
		}
		count = getgroups(0, NULL);
		if (count > 0 && !array__reserve(&owner->own_groups, count) &&
		    getgroups(count, owner->own_groups.items) == count)
			owner->own_groups.count = (size_t)count;
	}
	owner->looked_up = true;
	pthread_mutex_unlock(&owner->lock);
}

/* The C library's setgroups() would change every thread. */
static bool become(uid_t uid, gid_t gid, const gid_t *groups, size_t count)
{
	bool changed = !syscall(SYS_setgroups, count, groups);

	setfsgid(gid);
	setfsuid(uid);
	return changed && (gid_t)setfsgid(gid) == gid && (uid_t)setfsuid(uid) == uid;
}

int owner__call(const struct owner *owner, int (*work)(void *context), void *context)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct held[2] = {0}, none[2];
	int ret = -EPERM, death_signal = 0;

	if (!owner->other || (uid_t)setfsuid((uid_t)-1) == owner->uid)
		return work(context);
	if (syscall(SYS_capget, &header, held))
		return -EPERM;
	memcpy(none, held, sizeof(none));
	none[0].effective = none[1].effective = 0;
	/* Each change of identity clears this signal. */
	prctl(PR_GET_PDEATHSIG, &death_signal);
	if (become(owner->uid, owner->gid, owner->groups.items, owner->groups.count) &&
	    !syscall(SYS_capset, &header, none)) {
		prctl(PR_SET_PDEATHSIG, death_signal);
		ret = work(context);
	}
	syscall(SYS_capset, &header, held);
	become(geteuid(), getegid(), owner->own_groups.items, owner->own_groups.count);
	syscall(SYS_capset, &header, held);
	prctl(PR_SET_PDEATHSIG, death_signal);
	return ret;
}

/* For a file that has been replaced, such as a library after an upgrade. */
static bool could_have_found(const struct candidate *candidate, const char *name)
{
	const char *base = strrchr(name, '/');
	char inside[PATH_MAX + 2];
	struct stat directory;

	if (candidate->status.st_nlink || candidate->foreign || !base)
		return false;
	snprintf(inside, sizeof(inside), "%.*s/.", (int)(base - name), name);
	return !stat(inside, &directory) && directory.st_dev == candidate->status.st_dev;
}

int owner__open(const struct owner *owner, const struct candidate *candidate, const char *name)
{
	/* The kernel lets users see into their own processes, and no others. */
	if (owner->other && candidate->status.st_uid != owner->uid &&
	    !verify__is_here(name, &candidate->status) && !could_have_found(candidate, name) &&
	    (candidate->route == ROUTE_OTHER_PATH ||
	     readlinkat(candidate->process->dir_fd, "root", &(char){0}, 1) < 0))
		return -EACCES;
	return regular_file__reopen(candidate->found_fd);
}
