/*
 * Tells apart ELF files that a build ID does not. These hashes are kept in recordings and name
 * entries of the cache, so they must never change. They guard against accidents, not forgery.
 */
#pragma once

#include "elf/elf_file.h"

/* A hash of @count words, for other values that are kept. */
uint64_t code_digest__of_words(const uint64_t *words, size_t count);

/* 24 bits, never 0, of where the code lies in the file and in memory. It reads only headers. */
uint32_t code_digest__layout(const struct elf_file *file);

/*
 * Of the layout and all the code, which stripping leaves alone. Without a build ID nothing else
 * tells that the names are the same too, so it is of the whole file. 0 if that cannot be read.
 */
uint64_t code_digest__read(const struct elf_file *file);

/*
 * What to remember code_digest__read() by: it changes whenever the file does. 0 if the file is too
 * small to be worth it, or its times cannot show every change.
 */
uint64_t code_digest__stamp(const struct elf_file *file);

/*
 * Of the layout and the first 32 KiB of code, so that it is cheap for any file. Unlike the others,
 * it is kept nowhere. 0 if that cannot be read.
 */
uint64_t code_digest__of_start(const struct elf_file *file);

/* Whether @other, a debug file or another copy, describes the code that @file has. */
bool code_digest__fits(const struct elf_file *file, const struct elf_file *other);
