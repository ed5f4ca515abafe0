/* Reads the three formats of CPython's line tables. */
#pragma once

#include "elf/byte_reader.h"

/* The line of the instruction at byte @offset, or 0 if it has none or @table ends before it. */
uint32_t python_lines__find(unsigned int minor, struct byte_reader table, int32_t first_line,
			    int32_t offset);
