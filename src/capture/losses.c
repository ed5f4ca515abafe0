#include "capture/losses.h"

#include "base/macros.h"

/* Two CPUs can each take their drop for the first, and the later time may win. */
#define RACE_NS 100000

static void note(struct buffer *stream, struct loss_message message, enum message_type type,
		 uint16_t flags)
{
	message.head.type = type;
	message.head.flags = flags;
	stream__append_message(stream, &message, sizeof(message));
}

/* Returns false if the marks cannot be read. */
static bool note_marked(struct programs *programs, struct buffer *stream, struct loss_message span)
{
	size_t count, first = stream->size;
	volatile uint8_t *marks = programs__rescan_marks(programs, &count);

	if (!marks)
		return false;
	for (size_t word = 0; word < count; word += sizeof(uint64_t)) {
		if (!*(volatile uint64_t *)&marks[word])
			continue;
		for (size_t pid = word; pid < word + sizeof(uint64_t); pid++) {
			span.head.pid = span.head.tid = (uint32_t)pid;
			if (__atomic_exchange_n(&marks[pid], 0, __ATOMIC_SEQ_CST) && pid)
				note(stream, span, MESSAGE_RESCAN, 0);
		}
	}
	/* A mark covers every drop up to the moment when it was cleared. */
	span.until = programs__now(programs);
	for (size_t at = first; at < stream->size && !stream->failed;
	     at += frame__span(sizeof(span)))
		((struct loss_message *)(stream->data + at + sizeof(struct ring_record)))->until =
			span.until;
	return true;
}

void losses__collect(struct losses *losses, struct programs *programs, struct buffer *stream)
{
	volatile struct shared_state *shared = programs__shared(programs);
	uint64_t now = programs__now(programs);
	uint64_t first = __atomic_exchange_n(&shared->first_loss, 0, __ATOMIC_SEQ_CST);
	uint64_t missed = MAX(programs__missed(programs), losses->missed);
	uint64_t changes = first ? shared->lost_changes : losses->changes;
	uint64_t samples = shared->lost_samples, skipped = shared->skipped_samples;
	struct loss_message span = {.head.time = first - RACE_NS};
	bool all = false;

	/* The kernel tells neither when nor whom a hook missed, and the hooks' memory is off. */
	if (missed != losses->missed) {
		span.head.time = first ? MIN(span.head.time, losses->checked) : losses->checked;
		__atomic_add_fetch(&shared->epoch, 1, __ATOMIC_SEQ_CST);
		all = true;
	}
	span.count = changes - losses->changes + missed - losses->missed;
	if (span.count)
		note(stream, span, MESSAGE_LOST, 0);
	if (first) {
		all |= __atomic_exchange_n(&shared->rescan_all, 0, __ATOMIC_SEQ_CST);
		all |= !note_marked(programs, stream, span);
	}
	span.until = programs__now(programs);
	if (all)
		note(stream, span, MESSAGE_RESCAN, RESCAN_ALL);

	span.head.time = now;
	span.count = samples - losses->samples;
	if (span.count)
		note(stream, span, MESSAGE_LOST, LOST_SAMPLES);
	span.count = skipped - losses->skipped;
	if (span.count)
		note(stream, span, MESSAGE_LOST, LOST_SAMPLES | LOST_SKIPPED);
	*losses = (struct losses){changes, samples, skipped, missed, now};
}
