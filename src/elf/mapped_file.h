/* Maps a file that is too large to copy. Whoever owns it may cut it short at any time. */
#pragma once

#include "elf/elf_file.h"

/*
 * Returns its ->size bytes and one more, or NULL. Past the file's end, even if that moves, there
 * are zeros. munmap() releases them.
 */
void *elf_file__map(const struct elf_file *file);
