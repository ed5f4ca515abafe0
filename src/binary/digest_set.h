/* The digests that a reader has read. Each part of a binary asks for its file's again. */
#pragma once

#include <pthread.h>

#include "base/table.h"
#include "elf/elf_file.h"

/* Zero is empty. */
struct digest_set {
	pthread_mutex_t lock;
	struct table by_stamp;
};

/* As code_digest__read(), from any thread. @set may be NULL. */
uint64_t digest_set__read(struct digest_set *set, const struct elf_file *file);
void digest_set__release(struct digest_set *set);
