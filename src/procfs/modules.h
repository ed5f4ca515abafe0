/* The kernel's loaded modules. */
#pragma once

#include "base/array.h"
#include "event/mapping.h"

#define MODULE_NAME_SIZE 64

struct module {
	char name[MODULE_NAME_SIZE];
	struct mapping map; /* its image is NULL until modules__describe() */
};

/* By address, and disjoint. Zero is empty. */
struct modules {
	ARRAY(struct module) list;
};

/* From the text of /proc/modules. Those whose address is hidden are left out. 0 or -ENOMEM. */
int modules__parse(struct modules *modules, const char *text);
int modules__read(struct modules *modules);

/* Gives an image to each that has none: its build-id, and the path of its file or else [NAME]. */
int modules__describe(struct modules *modules);

void modules__release(struct modules *modules);
