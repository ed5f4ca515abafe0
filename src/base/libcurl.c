#include "base/libcurl.h"

#include <errno.h>

#include "base/on_demand.h"

int libcurl__load(struct libcurl *library, struct error *err)
{
	on_demand_open_fn *load = on_demand__opener();
	void *handle;

	if (!load)
		return error__set(
			err, -ENOSYS,
			"push needs libcurl, which a static build cannot load; use the package, or build with plain make");
	handle = load("libcurl.so.4", RTLD_NOW);
#define LOAD(name) &&(library->name = dlsym(handle, "curl_" #name))
	if (!(handle LIBCURL_FUNCTIONS(LOAD)))
		return error__set(err, -ENOSYS, "push needs libcurl 7.66 or later: %s", dlerror());
	if (library->global_init(CURL_GLOBAL_DEFAULT))
		return error__set(err, -ENOSYS, "libcurl failed to start");
	return 0;
}
