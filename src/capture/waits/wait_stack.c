#include "capture/waits/wait_stack.h"

#include <string.h>

#include "base/macros.h"
#include "base/process_memory.h"
#include "bpf/runtime/frame_messages.h"
#include "runtime/runtime.h"

#define FRAME_POINTER_REACH STACK_COPY_DEFAULT

#ifdef __x86_64__
#define FRAME_POINTER(regs) ((regs)->bp)
#define CAN_UNWIND(request) true
#else
#define FRAME_POINTER(regs) ((regs)->x[29])
#define CAN_UNWIND(request) (!((request)->sample.head.flags & SAMPLE_32_BIT))
#endif

/* Appends what there is of @size bytes at @from. How many, or a negative errno. */
static ssize_t append_memory(struct buffer *out, uint32_t tid, uint64_t from, uint64_t size)
{
	void *end = buffer__reserve(out, size + 8);
	ssize_t count = end ? process_memory__read_some(tid, from, end, size) : -ENOMEM;

	out->size += (size_t)MAX(count, 0);
	return count;
}

/* Where a copy of at most @most bytes ends, by the rules of bpf/sample/stack_copy.h. */
static uint64_t end_of_copy(const struct stack_request *request, uint64_t most, bool *cut)
{
	*cut = false;
	if (request->initial_sp - request->sp <= most)
		return request->initial_sp;
	/* The arguments and the environment lie there. */
	if (request->sp > request->initial_sp && request->sp < request->environment_end)
		return request->sp;
	if (request->thread_pointer - request->sp <= most)
		return request->thread_pointer;
	*cut = true;
	return request->sp + most;
}

static int append_piece(struct buffer *out, uint32_t tid, uint64_t from, uint64_t to)
{
	struct stack_piece piece = {.address = from};
	size_t at = out->size;
	ssize_t count;

	buffer__append(out, &piece, sizeof(piece));
	count = append_memory(out, tid, from, to - from);
	if (count <= 0)
		return (int)count;
	piece.size = (uint64_t)count;
	memcpy(out->data + at, &piece, sizeof(piece));
	buffer__zeros(out, -piece.size % 8);
	return 0;
}

static int append_pieces(const struct stack_request *request, uint64_t most, struct buffer *out,
			 struct sample_message *sample)
{
	bool cut;
	uint64_t end = end_of_copy(request, most, &cut);
	struct copy_head head = {0};
	int ret;

	if (sample->blob.size && sample->blob.language == LANGUAGE_RUBY && !out->failed)
		memcpy(&head, out->data + sizeof(*sample), sizeof(head));
	if (cut && head.gap_start - request->sp <= most) {
		end = head.gap_start;
		cut = false;
	}
	sample->head.flags |= SAMPLE_IN_PIECES | (cut ? SAMPLE_CUT : 0);
	buffer__append(out, &(struct stack_head){.initial_sp = request->initial_sp},
		       sizeof(struct stack_head));
	append_piece(out, sample->head.tid, request->regs.ip, request->regs.ip + CODE_COPY_SIZE);
	ret = append_piece(out, sample->head.tid, request->sp - RED_ZONE, end);
	if (!ret && end == head.gap_start &&
	    request->thread_pointer - head.gap_end <= ABOVE_GAP_MAX)
		ret = append_piece(out, sample->head.tid, head.gap_end, request->thread_pointer);
	return ret;
}

/* As the kernel does: each frame holds the next one's address and then a return address. */
static int append_frames(const struct stack_request *request, uint32_t most, struct buffer *out,
			 struct sample_message *sample)
{
	size_t word = sample->head.flags & SAMPLE_32_BIT ? 4 : 8;
	uint64_t frame = FRAME_POINTER(&request->regs), address = request->regs.ip;
	struct buffer stack = {0};
	bool cut;
	ssize_t size = append_memory(&stack, sample->head.tid, request->sp,
				     end_of_copy(request, FRAME_POINTER_REACH, &cut) - request->sp);

	while (size >= 0 && sample->user_depth < most) {
		uint64_t at = frame - request->sp;

		buffer__append(out, &address, sizeof(address));
		sample->user_depth++;
		if (!CAN_UNWIND(request) || at >= stack.size || stack.size - at < 2 * word)
			break;
		frame = address = 0;
		memcpy(&frame, stack.data + at, word);
		memcpy(&address, stack.data + at + word, word);
#ifdef __aarch64__
		address &= (1ULL << 48) - 1; /* it may be signed */
#endif
		if (frame - request->sp <= at)
			frame = 0;
	}
	buffer__release(&stack);
	return (int)MIN(size, 0);
}

/* As add_blob() does. */
static struct blob_head append_blob(const struct runtime_entry *entries,
				    const struct stack_request *request,
				    const struct recording_info *info, struct buffer *message)
{
	const uint32_t wanted = recording_info__languages(info);
	const struct runtime *runtime;
	bool cut;
	const struct waiting_thread thread = {request->sample.head.tid, request->thread_pointer,
					      request->sp,
					      end_of_copy(request, info->stack_size, &cut)};

	for_each_runtime(runtime, wanted) {
		const struct runtime_entry *entry = &entries[runtime->language];
		uint32_t size;

		if (!runtime->copy_waiting)
			continue;
		size = runtime->copy_waiting(message, &thread, entry->serial ? entry : NULL);
		if (size)
			return (struct blob_head){size, runtime->language, entry->serial};
	}
	return (struct blob_head){0};
}

int wait_stack__read(const struct runtime_entry entries[static LANGUAGES],
		     const struct stack_request *request, const struct recording_info *info,
		     struct buffer *message)
{
	struct sample_message sample = request->sample;
	ssize_t ret;
	bool cut;

	message->size = 0;
	buffer__zeros(message, sizeof(sample));
	if (info->call_graph == CALL_GRAPH_FP || !CAN_UNWIND(request)) {
		ret = append_frames(request, info->max_stack, message, &sample);
	} else {
		sample.blob = append_blob(entries, request, info, message);
		sample.regs_size = sizeof(request->regs);
		buffer__append(message, &request->regs, sizeof(request->regs));
		if (info->call_graph == CALL_GRAPH_AUTO)
			ret = append_pieces(request, info->stack_size, message, &sample);
		else
			ret = append_memory(message, sample.head.tid, request->sp,
					    end_of_copy(request, info->stack_size, &cut) -
						    request->sp);
		sample.stack_size = (uint32_t)(message->size - sizeof(sample) - sample.blob.size -
					       sample.regs_size);
	}
	if (ret < 0 || message->failed)
		return ret < 0 ? (int)ret : -ENOMEM;
	memcpy(message->data, &sample, sizeof(sample));
	return 0;
}
