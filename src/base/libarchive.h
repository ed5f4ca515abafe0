/*
 * The part of libarchive that reads and writes tar, and decompresses. It brings many other
 * libraries with it, so it is loaded only when an archive is used.
 */
#pragma once

#include <archive.h>
#include <archive_entry.h>

#include "base/error.h"

/* Each is the library's function of that name, after "archive_". */
#define LIBARCHIVE_FUNCTIONS(F)      \
	F(error_string)              \
	F(free)                      \
	F(read_new)                  \
	F(read_support_format_tar)   \
	F(read_support_format_raw)   \
	F(read_support_filter_gzip)  \
	F(read_support_filter_zstd)  \
	F(read_support_filter_xz)    \
	F(read_support_filter_bzip2) \
	F(read_support_filter_lz4)   \
	F(read_open)                 \
	F(read_next_header)          \
	F(read_data)                 \
	F(write_new)                 \
	F(write_set_format_gnutar)   \
	F(write_open)                \
	F(write_header)              \
	F(write_data)                \
	F(write_close)               \
	F(entry_new)                 \
	F(entry_free)                \
	F(entry_pathname)            \
	F(entry_hardlink)            \
	F(entry_mode)                \
	F(entry_size)                \
	F(entry_mtime)               \
	F(entry_set_pathname)        \
	F(entry_set_symlink)         \
	F(entry_set_mode)            \
	F(entry_set_size)            \
	F(entry_set_mtime)

struct libarchive {
#define LIBARCHIVE_MEMBER(name) __typeof__(archive_##name) *(name);
	LIBARCHIVE_FUNCTIONS(LIBARCHIVE_MEMBER)
};

/* The library stays loaded. 0, or -ENOSYS with the reason in @err. */
int libarchive__load(struct libarchive *library, struct error *err);
