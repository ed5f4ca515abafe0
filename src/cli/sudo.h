/* Under sudo, what is written belongs to whoever ran it. */
#pragma once

#include "base/trust.h"
#include "session/output_file.h"

/* output_file__prepare(), for a file that is to be the caller's. */
struct output_file *sudo__prepare_output(const char *path, struct error *err);
