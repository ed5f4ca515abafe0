/* Turns the programs' messages into changes. It trusts no size: anything malformed is -EBADMSG. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "bpf/messages.h"
#include "capture/change.h"

#define DECODER_REGS_MAX 33

/* Zero it, then set the first four fields. */
struct decoder {
	int64_t monotonic_offset, boottime_offset; /* of the tracer's time namespace */
	uint64_t page_size;
	uint64_t ns_per_tick;

	enum sample_kind_id kinds[MAX_SAMPLED_EVENTS];
	struct image_set images;
	ARRAY(struct mapping) maps;
	uint64_t regs[DECODER_REGS_MAX];
	ARRAY(struct stack_frame) frames;
	struct raw_sample raw;
	struct stack_copy stack;
	ARRAY(struct stack_region) regions;
	char name[MAX_PATH_SIZE + 32];
};

/* A stretch of bytes, aligned to 8, that is consumed from the front. */
struct decoder_input {
	const char *at;
	size_t left;
};

/* The change points into @message and the decoder. Its images last until decoder__end_batch(). */
int decoder__message(struct decoder *decoder, struct decoder_input message, struct change *change);

/* What ENTRY_SAME_FILE refers to. */
struct decoded_file {
	struct image *image;
	bool huge_pages;
};

/* Takes one struct map_entry and what follows it. -EAGAIN, with nothing taken, if it is cut. */
int decoder__entry(struct decoder *decoder, struct decoder_input *input, struct decoded_file *last,
		   struct mapping *mapping);

void decoder__task(const struct decoder *decoder, const struct task_message *message,
		   struct task_change *task);

/* The registers that a decoded sample has, as a PERF_SAMPLE_REGS_USER mask. */
uint64_t decoder__regs_mask(void);

void decoder__end_batch(struct decoder *decoder);
void decoder__release(struct decoder *decoder);
