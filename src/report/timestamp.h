/* A recording's own times, as perf script prints them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define TIMESTAMP_SIZE 32

/* As `perf script --ns` prints it; returns @text. */
const char *timestamp__format(uint64_t time, char text[static TIMESTAMP_SIZE]);

/* The span that a printed time stands for. False if it is no time. */
bool timestamp__parse(const char *text, uint64_t *earliest, uint64_t *latest);

/* What was copied from a column of ps or perf script comes with blanks, and a time with a colon. */
const char *timestamp__trim(const char *text, char word[static TIMESTAMP_SIZE]);
