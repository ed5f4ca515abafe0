/* Growable arrays: a pointer, a count and a capacity. Zero is empty; free(items) releases one. */
#pragma once

#include <stddef.h>

#define ARRAY(type)           \
	struct {              \
		type *items;  \
		size_t count; \
		size_t room;  \
	}

/* Makes room for @extra more items. 0 or -ENOMEM; the array is intact either way. */
#define array__reserve(array, extra)                                                     \
	((array)->room - (array)->count >= (size_t)(extra)                               \
		 ? 0                                                                     \
		 : array__grow(&(array)->items, &(array)->room, (array)->count, (extra), \
			       sizeof(__typeof__(*(array)->items))))

/* 0 or -ENOMEM. */
#define array__push(array, item)                                   \
	({                                                         \
		int pushed_ = array__reserve(array, 1);            \
		if (!pushed_)                                      \
			(array)->items[(array)->count++] = (item); \
		pushed_;                                           \
	})

int array__grow(void *items, size_t *room, size_t count, size_t extra, size_t item_size);
