/* LLVM's demangler of C++ names, in a fixed amount of memory. */
#pragma once

#include "base/buffer.h"

/*
 * Appends the name, with its parameters if @in_full. False if it is not valid, or too complex.
 * Any number of threads may call it.
 */
bool llvm_demangle(const char *mangled, bool in_full, struct buffer *text);
