#include "collect/missing_caps.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/capabilities.h"
#include "base/escape.h"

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

static unsigned int ask_from_outside(const struct mapping_ref *ref)
{
	const struct image_info *info = &ref->mapping.image->info;
	char path[32], first;
	unsigned int denied = 0;

	snprintf(path, sizeof(path), "/proc/%u/root", ref->pid);
	if (readlink(path, &first, 1) < 0 && errno == EACCES)
		denied |= DENIED_PROCESS;
	if (info->kind == IMAGE_FILE &&
	    outcome(file_locator__find_here(info->name, NULL)) == -EACCES)
		denied |= DENIED_FILE;
	return denied;
}

static unsigned int ask_through(const struct proc_dir *process, const struct mapping *mapping)
{
	int ret = outcome(proc_dir__find(process, mapping->image->info.name, NULL));

	if (ret == -EACCES)
		return DENIED_FILE;
	ret = outcome(file_locator__find_mapped(process, mapping));
	if (ret == -EACCES)
		return DENIED_FILE;
	return ret == -EPERM ? DENIED_MAP_FILES : 0;
}

unsigned int missing_caps__find(const struct mapping_ref *ref, bool unreadable)
{
	unsigned int wanted = curable(), denied;
	struct proc_dir process;

	if (unreadable || !wanted)
		return wanted & DENIED_FILE;
	if (!proc_dir__open(&process, ref->pid))
		return wanted & ask_from_outside(ref);
	denied = ask_through(&process, &ref->mapping);
	proc_dir__close(&process);
	return wanted & denied;
}

static const char *cure(unsigned int denied)
{
	if (denied == DENIED_MAP_FILES)
		return "CAP_CHECKPOINT_RESTORE";
	if (denied == DENIED_FILE)
		return "CAP_DAC_READ_SEARCH";
	return denied == DENIED_PROCESS ? "CAP_SYS_PTRACE"
					: "CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH";
}

void missing_caps__warn(const struct notifier *notifier, const struct mapping_ref *ref,
			unsigned int denied)
{
	struct buffer name = {0};

	escape__text(&name, ref->mapping.image->info.name);
	notifier__warn(
		notifier,
		"may not read %.800s of process %u, so code in it and in any such file is not named; %s would help",
		buffer__string(&name), ref->pid, cure(denied));
	buffer__release(&name);
}
