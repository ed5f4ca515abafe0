/* Turns the names and paths that a runtime holds into UTF-8. */
#pragma once

#include "base/buffer.h"
#include "elf/byte_reader.h"

#define SCRIPT_TEXT_CUT "..." /* ends a text of which only the start was read */

enum text_encoding {
	TEXT_LATIN1,
	TEXT_UTF16,
};

/* NUL, and what is no character, become U+FFFD. */
void script_text__append(struct buffer *out, struct byte_reader in, enum text_encoding encoding);

/* Writes at most 4 bytes, and returns their end. */
char *script_text__put(char *out, uint32_t character);
