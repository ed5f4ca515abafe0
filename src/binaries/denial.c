#include "binaries/denial.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/capabilities.h"
#include "base/escape.h"
#include "base/io.h"
#include "symbols/regular_file.h"

static unsigned int curable(void)
{
	uint64_t lacking = ~capabilities__effective();

	return (lacking >> CAP_SYS_PTRACE & 1 ? DENIED_PROCESS : 0) |
	       (lacking >> CAP_DAC_READ_SEARCH & lacking >> CAP_DAC_OVERRIDE & 1 ? DENIED_FILE
										 : 0) |
	       (lacking >> CAP_CHECKPOINT_RESTORE & lacking >> CAP_SYS_ADMIN & 1 ? DENIED_MAP_FILES
										 : 0);
}

/* Takes the result of an open, and returns 0 or its negative errno. */
static int outcome(int fd)
{
	if (fd < 0)
		return fd;
	close(fd);
	return 0;
}

static unsigned int ask_from_outside(const struct sighting *sighting)
{
	const struct image_info *info = &sighting->mapping.image->info;
	char path[32], first;
	unsigned int denials = 0;

	snprintf(path, sizeof(path), "/proc/%u/root", sighting->pid);
	if (readlink(path, &first, 1) < 0 && errno == EACCES)
		denials |= DENIED_PROCESS;
	if (info->kind == IMAGE_FILE && outcome(reach__find_here(info->name, NULL)) == -EACCES)
		denials |= DENIED_FILE;
	return denials;
}

static unsigned int ask_through(const struct target *target, const struct mapping *mapping)
{
	int root = openat(target->dir_fd, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
	int ret = outcome(regular_file__find_in_root(root, mapping->image->info.name, NULL));

	io__close(&root);
	if (ret == -EACCES)
		return DENIED_FILE;
	ret = outcome(reach__find_mapped(target, mapping));
	if (ret == -EACCES)
		return DENIED_FILE;
	return ret == -EPERM ? DENIED_MAP_FILES : 0;
}

unsigned int denial__find(const struct sighting *sighting, bool unreadable)
{
	unsigned int wanted = curable(), denials;
	struct target target;

	if (unreadable || !wanted)
		return wanted & DENIED_FILE;
	if (!target__open(&target, sighting->pid))
		return wanted & ask_from_outside(sighting);
	denials = ask_through(&target, &sighting->mapping);
	target__close(&target);
	return wanted & denials;
}

static const char *cure(unsigned int denials)
{
	if (denials == DENIED_MAP_FILES)
		return "CAP_CHECKPOINT_RESTORE";
	if (denials == DENIED_FILE)
		return "CAP_DAC_READ_SEARCH";
	return denials == DENIED_PROCESS ? "CAP_SYS_PTRACE"
					 : "CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH";
}

void denial__warn(const struct notifier *notifier, const struct sighting *sighting,
		  unsigned int denials)
{
	struct buffer name = {0};

	escape__text(&name, sighting->mapping.image->info.name);
	notifier__warn(
		notifier,
		"may not read %.800s of process %u, so code in it and in any such file is not named; %s would help",
		buffer__string(&name), sighting->pid, cure(denials));
	buffer__release(&name);
}
