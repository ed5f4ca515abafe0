#include "event/script_function.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/macros.h"

#define SWEEP_AT_LEAST 8192

const struct script_function *script_function__get(const struct script_function *function)
{
	atomic_fetch_add(&((struct script_function *)function)->refs, 1);
	return function;
}

void script_function__put(const struct script_function *function)
{
	struct script_function *owned = (struct script_function *)function;

	if (owned && atomic_fetch_sub(&owned->refs, 1) == 1)
		free(owned);
}

static bool is_described_by(const void *function, const void *wanted)
{
	const struct script_function_info *a = &((const struct script_function *)function)->info;
	const struct script_function_info *b = wanted;

	return a->language == b->language && a->first_line == b->first_line &&
	       !strcmp(a->name, b->name) && !strcmp(a->file, b->file) &&
	       !strcmp(a->signature, b->signature);
}

static struct script_function *new_function(const struct script_function_info *info, uint64_t hash)
{
	struct script_function *function = malloc(sizeof(*function) + strlen(info->name) +
						  strlen(info->file) + strlen(info->signature) + 3);
	char *file, *signature;

	if (!function)
		return NULL;
	file = stpcpy(function->text, info->name) + 1;
	signature = stpcpy(file, info->file) + 1;
	stpcpy(signature, info->signature);
	function->info = (struct script_function_info){info->language, info->first_line,
						       function->text, file, signature};
	function->hash = hash;
	atomic_init(&function->refs, 1);
	return function;
}

const struct script_function *script_function_set__intern(struct script_function_set *set,
							  const struct script_function_info *info)
{
	const struct script_function_info full = {info->language, info->first_line, info->name,
						  info->file ?: "", info->signature ?: ""};
	uint64_t hash = hash__mix(0, (uint64_t)full.language << 32 | full.first_line);
	struct script_function *function;

	hash = hash__string(hash__string(hash__string(hash, full.name), full.file), full.signature);
	function = table__match(&set->functions, hash, is_described_by, &full);
	if (function)
		return function;
	function = new_function(&full, hash);
	if (function && table__add(&set->functions, hash, function)) {
		free(function);
		return NULL;
	}
	return function;
}

static bool free_if_unused(void *value, void *context)
{
	struct script_function *function = value;

	if (atomic_load(&function->refs) > 1)
		return false;
	free(function);
	return true;
}

void script_function_set__sweep(struct script_function_set *set)
{
	if (set->functions.count < MAX(2 * set->swept, SWEEP_AT_LEAST))
		return;
	table__sweep(&set->functions, free_if_unused, NULL);
	set->swept = set->functions.count;
}

void script_function_set__release(struct script_function_set *set)
{
	struct script_function *function;

	table__for_each(&set->functions, function)
		script_function__put(function);
	table__release(&set->functions);
	set->swept = 0;
}
