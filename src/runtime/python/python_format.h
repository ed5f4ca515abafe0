/* How to read the names and lines in a copy of Python's frames. */
#pragma once

#include "runtime/copied_stack.h"

extern const struct copy_format python_format;
