/* Reads a traced process's memory from the recorder. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* All @size bytes. @pid may be that of any thread. Returns 0 or an errno. */
int process_memory__read(uint32_t pid, uint64_t address, void *into, size_t size);
