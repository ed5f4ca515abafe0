/* libcurl brings many other libraries with it, so it is loaded only by `push`. */
#pragma once

#include <curl/curl.h>

#include "base/error.h"

/* Each is the library's function of that name, after "curl_". */
#define LIBCURL_FUNCTIONS(F)   \
	F(global_init)         \
	F(easy_init)           \
	F(easy_setopt)         \
	F(easy_getinfo)        \
	F(easy_strerror)       \
	F(easy_cleanup)        \
	F(multi_init)          \
	F(multi_setopt)        \
	F(multi_add_handle)    \
	F(multi_remove_handle) \
	F(multi_perform)       \
	F(multi_poll)          \
	F(multi_info_read)     \
	F(multi_cleanup)       \
	F(slist_append)        \
	F(slist_free_all)      \
	F(url)                 \
	F(url_set)             \
	F(url_cleanup)

struct libcurl {
#define LIBCURL_MEMBER(name) __typeof__(curl_##name) *(name);
	LIBCURL_FUNCTIONS(LIBCURL_MEMBER)
};

/* Call it before any thread starts. The library stays loaded. 0, or -ENOSYS with the reason. */
int libcurl__load(struct libcurl *library, struct error *err);
