#include "base/libarchive.h"

#include <errno.h>

#include "base/on_demand.h"

#define LIBRARY "libarchive.so.13"

int libarchive__load(struct libarchive *library, struct error *err)
{
	on_demand_open_fn *load = on_demand__opener();
	void *handle;

	if (!load)
		return error__set(
			err, -ENOSYS,
			"archives need libarchive, which a static build cannot load; to read one, unpack it with tar and give --buildid-dir .debug");
	handle = load(LIBRARY, RTLD_NOW);
#define LOAD(name) &&(library->name = dlsym(handle, "archive_" #name))
	if (handle LIBARCHIVE_FUNCTIONS(LOAD))
		return 0;
	return error__set(err, -ENOSYS, "archives need libarchive: %s", dlerror());
}
