/* Decides whether a candidate is the file that was mapped, as it was then. For worker threads. */
#pragma once

#include "binary/file_locator.h"

/*
 * Opens @candidate if it is the mapped inode; else returns a negative errno. @shared_numbers is
 * set where other files can have the same device and inode in /proc, as in btrfs snapshots.
 */
int verify__open(const struct mapping_ref *ref, const struct candidate *candidate,
		 bool *shared_numbers);

/* Whether it holds what was mapped. Ask after reading it: a write in between counts too. */
bool verify__unchanged(const struct file_locator *locator, const struct mapping_ref *ref,
		       const struct candidate *candidate, int fd);

/* Whether the size or the mtime has changed since the mapping, if its source gave them. */
bool verify__is_rewritten(const struct file_id *file, const struct stat *status);

/* There a process can keep the contents that a file had before a write. */
bool verify__is_on_overlay(int fd);

/* Whether the file's name leads to @status's inode in our own root. */
bool verify__is_here(const char *name, const struct stat *status);
