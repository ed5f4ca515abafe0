/* What the subcommands that read one recording have in common. */
#pragma once

#include "formats/report.h"
#include "report/input.h"

/* Whoever runs this program, with its messages on stderr. */
struct input_user reading__user(void);

/* Writes what it has to say about the open @input to @out. Returns an exit status. */
typedef int reading_fn(struct input *input, struct printer *out, void *context);

/*
 * Opens the recording, calls @read, and closes it. Returns the exit status, which is a failure too
 * if the recording proved corrupt or standard output could not be written.
 */
int reading__run(struct input *input, reading_fn *read, void *context);
