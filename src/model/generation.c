#include "model/generation.h"

#include <stdlib.h>

struct generation *generation__get(struct generation *generation)
{
	if (generation)
		generation->refs++;
	return generation;
}

void generation__put(struct generation *generation)
{
	while (generation && !--generation->refs) {
		struct generation *parent = generation->parent;

		if (generation->jit)
			generation->jit->release(generation->jit);
		image__put(generation->program);
		free(generation->args);
		free(generation);
		generation = parent;
	}
}
