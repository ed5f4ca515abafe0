/* One page, which works offline, for exploring a profile or a comparison. */
#pragma once

#include "formats/diff.h"

/* Their profiles need the log of their samples, and these roots. */
#define HTML_ROOTS (1U << KEY_PROCESS | 1U << KEY_TID)

report_format_fn report__html;
diff_format_fn diff__html;
