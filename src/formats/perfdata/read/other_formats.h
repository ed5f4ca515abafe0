/* Recognizes what people take for a recording, to tell them what it is. */
#pragma once

#include "base/buffer.h"

/* Words to follow the name of a file that begins with @start, or NULL. */
const char *other_format__describe(const struct buffer *start);
