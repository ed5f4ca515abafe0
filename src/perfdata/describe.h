/* What a recording of ours says about itself and its machine: the attr and the features. */
#pragma once

#include "perfdata/container.h"

/* Adds them to a container that has not begun. 0 or a negative errno, described in @err. */
int perfdata__describe(struct perfdata_container *container, const struct recording_info *info,
		       struct error *err);
