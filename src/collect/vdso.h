/* The vDSOs, which have no file. The kernel has one for each kind of process. */
#pragma once

#include "collect/collector_part.h"

struct vdsos {
	struct collector_part part;
	struct binary *native, *compat; /* NULL until it has been read */
	struct wait_budget budget;
};

extern const struct collector_part_ops vdsos__ops;

#define ADDRESSES_32 (1ULL << 32)

/*
 * Puts the image to record into a mapping of [vdso]. Its address does not say which it is, since a
 * 64-bit process can move its own. @has_high_maps: the process maps a file above 4 GiB. 0 or
 * -ENOMEM.
 */
int vdsos__resolve(struct vdsos *vdsos, uint32_t pid, struct mapping *mapping, bool has_high_maps);
