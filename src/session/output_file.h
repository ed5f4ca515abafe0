/*
 * The file that a command writes. Preparing it changes nothing, so a run that cannot start leaves
 * an old file as it was. Devices, FIFOs and descriptors ("-", /dev/stdout, /dev/fd/N) are written
 * where they are. Anything else gets a new file, and a symbolic link in its place is not followed.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

struct output_file;

/* Those that return an int return a negative errno on failure, described in @err. */

/*
 * Checks that @path, or stdout for "-", can be written; NULL if not. A FIFO waits here for its
 * reader. New files will belong to @uid and @gid, where -1 stands for the process's own.
 */
struct output_file *output_file__prepare(const char *path, uid_t uid, gid_t gid, struct error *err);

/* What to call it in a message: its path, or "standard output". */
const char *output_file__name(const struct output_file *file);

/* It will be an empty file, at its start, that takes writes at any offset: PERFDATA_FILE fits. */
bool output_file__can_seek(const struct output_file *file);
/* It will be a file that we make, so it has a path to show and can be rotated. */
bool output_file__is_ours(const struct output_file *file);
bool output_file__is_terminal(const struct output_file *file);
/* It is where stdout goes, by whatever name, so nothing else may be printed there. */
bool output_file__is_stdout(const struct output_file *file);

/*
 * Keeps an old file, unless it is empty, as FILE.old, and makes the new one with mode 0600. Returns
 * the descriptor, which stays @file's and is closed on exec.
 */
int output_file__commit(struct output_file *file, struct error *err);

/*
 * Instead of commit, for an output that is worthless unless whole. Stage returns the descriptor of
 * a hidden file; publish closes it and only then replaces the old one. Free drops an unpublished
 * one.
 */
int output_file__stage(struct output_file *file, struct error *err);
/* Where the file system allows, this file has no name, so that a signal leaves nothing behind. */
int output_file__stage_unnamed(struct output_file *file, struct error *err);
int output_file__publish(struct output_file *file, struct error *err);
/* Closes the file, and removes it if it is only staged. Another may be staged afterwards. */
void output_file__discard(struct output_file *file);

/*
 * After stage: fails if the output has no room for its first bytes, without writing any. A commit
 * may follow, and puts the staged file in its place.
 */
int output_file__check_room(struct output_file *file, struct error *err);

/*
 * Closes the finished file, renames it to FILE.YYYYMMDDhhmmsscc and returns the descriptor of a new
 * FILE. Of the files that this object renamed, the last @keep stay; all of them if @keep is 0.
 */
int output_file__rotate(struct output_file *file, unsigned int keep, struct error *err);
/* The same for the last file of a series, or a staged one: opens no other, and returns 0. */
int output_file__rotate_last(struct output_file *file, unsigned int keep, struct error *err);
/* The path that the last rotation gave the finished file, or NULL. */
const char *output_file__rotated(const struct output_file *file);
/* How many files in the folder have such a name, whoever made them, and their size in all. */
uint64_t output_file__count_stamped(const struct output_file *file, uint64_t *bytes);

/* Some file systems report a failed write only here. Returns 0, also if it is closed already. */
int output_file__close(struct output_file *file, struct error *err);
void output_file__free(struct output_file *file);
