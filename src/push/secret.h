/* A token or a password, which comes from a file and is never shown. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum secret_kind {
	SECRET_PASSWORD,
	SECRET_TOKEN, /* may be in quotes, or come with the words of its header */
};

/* Reads the one line of @fd, without a byte order mark or space around it, and closes @fd. */
int secret__read(int fd, const char *path, enum secret_kind kind, struct buffer *secret,
		 struct error *err);

/* Stars out all of @text that is @secret, or eight bytes or more of it. */
void secret__mask(char *text, const char *secret);
