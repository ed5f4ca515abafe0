/*
 * Empties a BPF ring buffer in bulk. libbpf's reader cannot tell that it stopped at a record which
 * a stalled CPU is still writing, and the order of time depends on knowing that.
 */
#pragma once

#include "capture/batch.h"

struct ring {
	int fd; /* borrowed */
	size_t size, page_size;
	unsigned long *consumed; /* NULL unless it is open */
	const unsigned long *produced;
};

int ring__open(struct ring *ring, int fd, size_t size);

/* Appends the complete messages to @stream. Lowers *@horizon if others are stuck behind one. */
void ring__take(struct ring *ring, struct buffer *stream, uint64_t *horizon);

void ring__close(struct ring *ring);
