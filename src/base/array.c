#include "base/array.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

int array__grow(void *items, size_t *room, size_t count, size_t extra, size_t item_size)
{
	size_t wanted;
	void *memory;

	if (extra > SIZE_MAX / 2 - count)
		return -ENOMEM;
	wanted = MAX(MAX(count + extra, *room * 2), 4);
	if (wanted > SIZE_MAX / item_size)
		return -ENOMEM;
	/* @items points at a pointer of any type, so it is copied, not dereferenced. */
	memcpy(&memory, items, sizeof(memory));
	memory = realloc(memory, wanted * item_size);
	if (!memory)
		return -ENOMEM;
	memcpy(items, &memory, sizeof(memory));
	*room = wanted;
	return 0;
}
