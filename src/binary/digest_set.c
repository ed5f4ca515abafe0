#include "binary/digest_set.h"

#include <stdlib.h>

#include "base/once.h"
#include "elf/code_digest.h"

struct known_digest {
	struct once reading;
	uint64_t digest;
};

/* NULL without memory. */
static struct known_digest *find(struct digest_set *set, uint64_t stamp)
{
	struct known_digest *known;

	pthread_mutex_lock(&set->lock);
	known = table__get(&set->by_stamp, stamp);
	if (!known && (known = calloc(1, sizeof(*known))) &&
	    table__put(&set->by_stamp, stamp, known)) {
		free(known);
		known = NULL;
	}
	pthread_mutex_unlock(&set->lock);
	return known;
}

uint64_t digest_set__read(struct digest_set *set, const struct elf_file *file)
{
	const uint64_t stamp = set ? code_digest__stamp(file) : 0;
	struct known_digest *known = stamp ? find(set, stamp) : NULL;

	if (!known)
		return code_digest__read(file);
	if (once__begin(&known->reading)) {
		known->digest = code_digest__read(file);
		once__finish(&known->reading, 0);
	}
	return known->digest;
}

void digest_set__release(struct digest_set *set)
{
	table__free_all(&set->by_stamp);
}
