#include "push/cgroup_service.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>

#include "base/macros.h"
#include "base/strings.h"

#define CONTAINER_ID_DIGITS 64
#define SHORT_ID_DIGITS 12 /* as `docker ps` shows it */
#define LXC_PREFIX "lxc.payload."
#define PODMAN_PAYLOAD ".service/libpod-payload-"

/* Whether @part, one name in a path, names a service. */
typedef bool service_rule_fn(const char *part, char name[static SERVICE_NAME_SIZE]);

/* Runtimes differ in what they put around the ID: docker-ID.scope, crio-ID, or nothing. */
static bool name_container(const char *part, char name[static SERVICE_NAME_SIZE])
{
	if (starts_with(part, LXC_PREFIX))
		return snprintf(name, SERVICE_NAME_SIZE, "lxc-%s", part + strlen(LXC_PREFIX));
	/* The runtime's monitor, which is outside the container. */
	if (strstr(part, "-conmon-"))
		return false;
	for (size_t digits; *part; part += digits ?: 1) {
		digits = strspn(part, "0123456789abcdef");
		if (digits == CONTAINER_ID_DIGITS)
			return snprintf(name, SERVICE_NAME_SIZE, "container-%.*s", SHORT_ID_DIGITS,
					part);
	}
	return false;
}

static bool name_unit(const char *part, char name[static SERVICE_NAME_SIZE])
{
	/* These hold any programs, or have a new name each time. */
	static const char *const passed_over[] = {
		"init.scope",
		"user@*.service",
		"session-*.scope",
		"run-[pu][0-9]*",
		"run-r[0-9a-f][0-9a-f][0-9a-f][0-9a-f]*",
		"app-*.scope",
		"app-*@*.service",
		"snap.*.scope",
		"*-spawn-*.scope",
		"*-conmon-*.scope",
	};
	const char *instance = strchr(part, '@');
	int matched = 0;

	if (!ends_with(part, ".service") && !ends_with(part, ".scope"))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(passed_over); i++)
		if (!fnmatch(passed_over[i], part, 0))
			return false;
	/*
	 * A socket unit starts an instance for each connection, as sshd@3-10.0.0.1:22-....service.
	 */
	if (instance)
		(void)sscanf(instance, "@%*[0-9]-%*[0-9]%n", &matched);
	if (matched)
		return snprintf(name, SERVICE_NAME_SIZE, "%.*s@.service", (int)(instance - part),
				part);
	return snprintf(name, SERVICE_NAME_SIZE, "%s", part);
}

/* The outermost match counts: a container or a service may make any cgroups below its own. */
static bool find(const char *path, service_rule_fn *rule, char name[static SERVICE_NAME_SIZE])
{
	char part[SERVICE_NAME_SIZE];

	for (size_t length; *(path += strspn(path, "/")); path += length) {
		length = strcspn(path, "/");
		snprintf(part, sizeof(part), "%.*s", (int)length, path);
		if (rule(part, name))
			return true;
	}
	return false;
}

/* Podman puts a unit's container below the unit, whose name outlives the container's ID. */
static bool find_container(const char *path, char name[static SERVICE_NAME_SIZE])
{
	const char *payload = strstr(path, PODMAN_PAYLOAD);
	char above[PATH_MAX];

	if (payload) {
		snprintf(above, sizeof(above), "%.*s.service", (int)(payload - path), path);
		if (find(above, name_container, name))
			return true;
		if (find(above, name_unit, name)) {
			*(strrchr(name, '.') ?: strchr(name, '\0')) = '\0';
			return true;
		}
	}
	return find(path, name_container, name);
}

bool cgroup_service__of_path(const char *path, char name[static SERVICE_NAME_SIZE])
{
	return find_container(path, name) || find(path, name_unit, name);
}

bool cgroup_service__of_listing(char *listing, char name[static SERVICE_NAME_SIZE])
{
	bool found = false;

	for (char *line; (line = strsep(&listing, "\n"));) {
		const char *path = strchr(line, '/') ?: "";

		if (find_container(path, name))
			return true;
		found = found || find(path, name_unit, name);
	}
	return found;
}
