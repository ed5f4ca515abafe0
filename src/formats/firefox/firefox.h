/* A timeline for the Firefox Profiler. */
#pragma once

#include "formats/report.h"

report_format_fn report__firefox;
