#include "capture/order.h"

#include <stdlib.h>

#include "base/macros.h"

/* CPUs take the time a moment before they reach the ring, so it is nearly sorted already. */
static int enqueue(struct order *order, enum stream stream, const struct buffer *frames)
{
	__typeof__(order->streams[0].queue) *queue = &order->streams[stream].queue;

	for (size_t at = 0; at < frames->size;) {
		const struct ring_record *frame = (const void *)(frames->data + at);
		struct queued item = {.frame = frame};
		size_t place;

		if (frames->size - at < sizeof(*frame) || frame->size < sizeof(struct message) ||
		    frames->size - at < frame__span(frame->size))
			return -EBADMSG;
		at += frame__span(frame->size);
		item.time = ((const struct message *)(frame + 1))->time;
		if (array__reserve(queue, 1))
			return -ENOMEM;
		for (place = queue->count++; place && queue->items[place - 1].time > item.time;
		     place--)
			queue->items[place] = queue->items[place - 1];
		queue->items[place] = item;
	}
	return 0;
}

static const struct queued *take_oldest(struct order *order, uint64_t horizon)
{
	const struct queued *oldest = NULL;
	size_t *next = NULL;

	for (int i = 0; i < STREAMS; i++) {
		const struct queued *item;

		if (order->streams[i].next == order->streams[i].queue.count)
			continue;
		item = &order->streams[i].queue.items[order->streams[i].next];
		if (item->time <= horizon && (!oldest || item->time < oldest->time)) {
			oldest = item;
			next = &order->streams[i].next;
		}
	}
	if (next)
		++*next;
	return oldest;
}

static int hold_rest(struct order *order, enum stream which)
{
	__typeof__(order->streams[0]) *stream = &order->streams[which];
	struct buffer rest = stream->spare;

	rest.size = 0;
	for (size_t i = stream->next; i < stream->queue.count; i++) {
		const struct ring_record *frame = stream->queue.items[i].frame;

		buffer__append(&rest, frame, frame__span(frame->size));
	}
	stream->spare = stream->held;
	stream->held = rest;
	return buffer__status(&rest);
}

static int deliver_one(struct order *order, const struct queued *item, change_fn deliver,
		       void *context)
{
	struct decoder_input message = {(const char *)(item->frame + 1), item->frame->size};
	uint16_t type = ((const struct message *)message.at)->type;
	struct change change;
	int ret;

	if (item->time < order->began && type != MESSAGE_LOST && type != MESSAGE_RESCAN)
		return 0;
	if (order->discarding && type != MESSAGE_LOST) {
		if (type == MESSAGE_SAMPLE)
			order->discarded.samples++;
		else if (type != MESSAGE_RESCAN)
			order->discarded.changes++;
		return 0;
	}
	ret = decoder__message(&order->decoder, message, &change);
	if (ret)
		return ret;
	/* A message from a CPU that stalled comes late. Time must not run backwards for it. */
	if (item->time < order->reached)
		change.time += order->reached - item->time;
	else
		order->reached = item->time;
	return deliver(context, &change);
}

int order__feed(struct order *order, const struct batch *batch, change_fn deliver, void *context)
{
	const struct queued *item;
	int ret = 0;

	for (int i = 0; i < STREAMS && !ret; i++) {
		order->streams[i].next = order->streams[i].queue.count = 0;
		ret = buffer__status(&batch->streams[i]);
		ret = ret ?: enqueue(order, i, &order->streams[i].held);
		ret = ret ?: enqueue(order, i, &batch->streams[i]);
	}
	while (!ret && (item = take_oldest(order, batch->horizon)))
		ret = deliver_one(order, item, deliver, context);
	for (int i = 0; i < STREAMS && !ret; i++)
		ret = hold_rest(order, i);
	order->reached = MAX(order->reached, batch->horizon);
	decoder__end_batch(&order->decoder);
	return ret;
}

void order__release(struct order *order)
{
	for (int i = 0; i < STREAMS; i++) {
		buffer__release(&order->streams[i].held);
		buffer__release(&order->streams[i].spare);
		free(order->streams[i].queue.items);
	}
	decoder__release(&order->decoder);
}
