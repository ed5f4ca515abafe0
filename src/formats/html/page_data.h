/* Packs a page's profile into the bytes that page/data.js reads. */
#pragma once

#include "formats/html/page.h"

/* Appends one gzip stream. 0 or -ENOMEM. */
int page__pack(const struct page *page, struct buffer *packed);
