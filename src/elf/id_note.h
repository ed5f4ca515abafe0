/* Gives a copy of an ELF file another build ID. */
#pragma once

#include "event/image.h"

/*
 * Writes @id over the one that the file at @fd has, which is as long, or else adds a section for
 * it. No code or symbol moves. 0, -ENOEXEC for a file without sections, or another negative errno.
 */
int id_note__write(int fd, const struct build_id *id);
