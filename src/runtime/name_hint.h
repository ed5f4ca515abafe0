/* Names that suggest a runtime. Each function returns a bit for each such enum language. */
#pragma once

#include <stdint.h>

uint32_t name_hint__in_path(const char *path);

/* In one of the command's first words, or in the start of a script that one of them names. */
uint32_t name_hint__in_command(char *const *argv);
