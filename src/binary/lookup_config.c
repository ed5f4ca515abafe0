#include "binary/lookup_config.h"

#include <string.h>
#include <sys/utsname.h>

#include "base/clock.h"

bool lookup_config__other_host(const struct lookup_config *config)
{
	struct utsname here;

	return config->hostname && *config->hostname && !uname(&here) &&
	       strcmp(config->hostname, here.nodename) != 0;
}

bool lookup_config__same_boot(const struct lookup_config *config)
{
	int64_t booted = (int64_t)(clock__read(CLOCK_REALTIME) - clock__read(CLOCK_BOOTTIME));
	struct utsname here;

	return config->hostname && config->kernel_release && !uname(&here) &&
	       !strcmp(config->hostname, here.nodename) &&
	       !strcmp(config->kernel_release, here.release) && config->recorded_at >= booted;
}
