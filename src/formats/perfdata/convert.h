/* Writes a recording again in the plain file form, which is the one that every reader takes. */
#pragma once

#include "formats/perfdata/read/reader.h"

/*
 * Keeps every whole record, in order and uncompressed. What the pipe form holds in records of its
 * own goes to the header, and the build-id table gains the binaries that samples hit. @fd is an
 * empty file that can seek, which errors call @name. 0 or a negative errno, described in @err.
 */
int perfdata__convert(struct reader *reader, int fd, const char *name, struct error *err);
