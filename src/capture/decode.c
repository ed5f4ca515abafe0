#include "capture/decode.h"

#include <linux/magic.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

#define MINOR_BITS 20
#define DMA_BUF_FS_MAGIC 0x444d4142

static const void *take(struct decoder_input *input, size_t size)
{
	const char *taken = input->at;

	if (size > input->left)
		return NULL;
	input->at += size;
	input->left -= size;
	return taken;
}

/* A file without a path makes up its name, and each file system has its own way. */
static void name_memory_file(struct decoder *decoder, const struct file_entry *file,
			     const char *name, int size)
{
	char *out = decoder->name;
	size_t room = sizeof(decoder->name);

	switch (file->fs_magic) {
	case ANON_INODE_FS_MAGIC:
		snprintf(out, room, "anon_inode:%.*s", size, name);
		break;
	case SOCKFS_MAGIC:
		snprintf(out, room, "socket:[%llu]", file->inode);
		break;
	case DMA_BUF_FS_MAGIC:
		snprintf(out, room, "/%.*s:", size, name);
		break;
	default:
		snprintf(out, room, "/%.*s (deleted)", size, name);
	}
}

static struct image *intern_image(struct decoder *decoder, const struct map_entry *entry,
				  const struct file_entry *file, const char *name)
{
	struct image_info info = {.name = decoder->name, .kind = IMAGE_SPECIAL};

	memcpy(decoder->name, name, entry->name_size);
	decoder->name[entry->name_size] = '\0';
	if (file) {
		info.file = (struct file_id){
			.major = file->device >> MINOR_BITS,
			.minor = file->device & ((1U << MINOR_BITS) - 1),
			.inode = file->inode,
			.generation = file->generation,
			.size = file->size,
			.mtime = file->mtime,
			.ctime = file->ctime,
		};
		info.kind = entry->kind == ENTRY_FILE ? IMAGE_FILE : IMAGE_MEMORY_FILE;
		info.deleted = entry->deleted;
		if (entry->kind == ENTRY_MEMORY_FILE)
			name_memory_file(decoder, file, name, entry->name_size);
		else if (entry->too_long)
			info.name = IMAGE_NAME_TOO_LONG;
		else if (!entry->name_size)
			info.name = "/";
	} else if (entry->kind == ENTRY_ANON) {
		info.kind = IMAGE_ANON;
		info.name = IMAGE_NAME_ANON;
	} else if (entry->kind != ENTRY_SPECIAL) {
		info.name = entry->kind == ENTRY_HEAP ? "[heap]" : "[stack]";
	}
	return image_set__intern(&decoder->images, &info);
}

int decoder__entry(struct decoder *decoder, struct decoder_input *input, struct decoded_file *last,
		   struct mapping *mapping)
{
	struct decoder_input rest = *input;
	const struct map_entry *entry = take(&rest, sizeof(*entry));
	const struct file_entry *file = NULL;
	struct image *image;
	const char *name;

	if (!entry)
		return -EAGAIN;
	if (entry->kind > ENTRY_SAME_FILE || entry->name_size >= MAX_PATH_SIZE ||
	    entry->start >= entry->end || (entry->kind == ENTRY_SAME_FILE && !last->image))
		return -EBADMSG;
	if (entry->kind == ENTRY_FILE || entry->kind == ENTRY_MEMORY_FILE) {
		file = take(&rest, sizeof(*file));
		if (!file)
			return -EAGAIN;
	}
	name = take(&rest, ROUND_UP((size_t)entry->name_size, 8));
	if (!name)
		return -EAGAIN;

	image = entry->kind == ENTRY_SAME_FILE ? last->image
					       : intern_image(decoder, entry, file, name);
	if (!image)
		return -ENOMEM;
	if (file) {
		last->image = image;
		last->huge_pages = file->fs_magic == HUGETLBFS_MAGIC;
	}
	*mapping = (struct mapping){
		.start = entry->start,
		.end = entry->end,
		.prot = entry->prot & (PROT_READ | PROT_WRITE | PROT_EXEC),
		.flags = entry->shared ? MAP_SHARED : MAP_PRIVATE,
		.image = image,
	};
	if (image__has_offsets(image)) {
		mapping->offset = entry->page_offset * decoder->page_size;
		mapping->flags |= last->huge_pages ? MAP_HUGETLB : 0;
	}
	*input = rest;
	return 0;
}

static int decode_range(struct decoder *decoder, struct decoder_input input,
			struct range_change *range)
{
	const struct range_message *message = take(&input, sizeof(*message));
	struct decoded_file last = {0};
	uint64_t reached;

	if (!message || message->start > message->end)
		return -EBADMSG;
	decoder->maps.count = 0;
	for (reached = message->start; input.left;) {
		struct mapping mapping;
		int ret = decoder__entry(decoder, &input, &last, &mapping);

		if (ret)
			return ret == -EAGAIN ? -EBADMSG : ret;
		if (mapping.start < reached || mapping.end > message->end)
			return -EBADMSG;
		reached = mapping.end;
		if (array__push(&decoder->maps, mapping))
			return -ENOMEM;
	}
	*range = (struct range_change){
		.start = message->start,
		.end = message->end,
		.maps = decoder->maps.items,
		.count = decoder->maps.count,
		.owner = message->owner,
		.unlocked_at = message->head.flags & RANGE_UNLOCKED ? message->head.time : 0,
		.maybe_shared = message->head.flags & RANGE_SHARED,
		.unread = message->head.flags & RANGE_UNREAD,
	};
	return 0;
}

void decoder__task(const struct decoder *decoder, const struct task_message *message,
		   struct task_change *task)
{
	*task = (struct task_change){
		.ppid = message->ppid,
		.ptid = message->ptid,
		.start_ticks =
			(message->born + (uint64_t)decoder->boottime_offset) / decoder->ns_per_tick,
		.start_code = message->start_code,
		.start_stack = message->start_stack,
		.shares_space = message->head.type == MESSAGE_FORK &&
				(message->head.flags & FORK_SHARES_SPACE),
		.inherits_maps = message->head.type == MESSAGE_FORK &&
				 (message->head.flags & FORK_INHERITS_MAPS),
		.last = message->head.type == MESSAGE_EXIT && (message->head.flags & EXIT_LAST),
	};
	memcpy(task->comm, message->comm, strnlen(message->comm, COMM_SIZE - 1));
}

#ifdef __x86_64__

uint64_t decoder__regs_mask(void)
{
	return 0xff0fff; /* all but ds, es, fs and gs */
}

static void order_regs(uint64_t *out, const struct saved_regs *r)
{
	const uint64_t regs[] = {r->ax,		 r->bx,		 r->cx,	 r->dx,	 r->si,
				 r->di,		 r->bp,		 r->sp,	 r->ip,	 r->flags,
				 r->cs & 0xffff, r->ss & 0xffff, r->r8,	 r->r9,	 r->r10,
				 r->r11,	 r->r12,	 r->r13, r->r14, r->r15};

	memcpy(out, regs, sizeof(regs));
}

#else

uint64_t decoder__regs_mask(void)
{
	return (1ULL << DECODER_REGS_MAX) - 1; /* x0 to x30, sp and pc */
}

static void order_regs(uint64_t *out, const struct saved_regs *r)
{
	memcpy(out, r, DECODER_REGS_MAX * sizeof(*out));
}

#endif

/* The last piece may have been cut short, for a loader that is behind. */
static int decode_pieces(struct decoder *decoder, uint16_t flags, struct raw_sample *sample)
{
	struct decoder_input input = {sample->stack, sample->stack_size};
	const struct stack_head *head = take(&input, sizeof(*head));
	struct stack_copy *stack = &decoder->stack;
	const struct stack_piece *piece;

	decoder->regions.count = 0;
	while (head && (piece = take(&input, sizeof(*piece)))) {
		struct stack_region region = {piece->address,
					      (uint32_t)MIN(piece->size, input.left), input.at};

		if (!take(&input, ROUND_UP(region.size, 8)) || (piece->size && !region.size))
			break;
		if (array__push(&decoder->regions, region))
			return -ENOMEM;
	}
	if (!decoder->regions.count)
		return -EBADMSG;
	*stack = (struct stack_copy){
		.regions = decoder->regions.items + 1,
		.count = (uint32_t)decoder->regions.count - 1,
		.shortfall = flags & SAMPLE_CUT ? CHAIN_COPY_TOO_SHORT : CHAIN_NO_UNWIND_INFO,
		.code = decoder->regions.items[0],
		.initial_sp = head->initial_sp,
		.goroutine_sp = head->goroutine_sp,
	};
	if (flags & SAMPLE_BEHIND)
		stack->shortfall = CHAIN_RECORDER_BEHIND;
	sample->stack_copy = stack;
	sample->stack = NULL;
	sample->stack_size = 0;
	return 0;
}

static int decode_frames(struct decoder *decoder, struct decoder_input *input,
			 struct sample_event *sample)
{
	const uint64_t *addresses = take(input, sample->depth * sizeof(*addresses));
	struct stack_frame *end;

	if (!addresses)
		return -EBADMSG;
	if (array__reserve(&decoder->frames, sample->depth + 1))
		return -ENOMEM;
	sample->frames = decoder->frames.items;
	end = stack_frames__put(decoder->frames.items, STACK_KERNEL, addresses,
				sample->kernel_depth);
	stack_frames__put(end, STACK_USER, addresses + sample->kernel_depth,
			  sample->depth - sample->kernel_depth);
	return 0;
}

static int decode_raw(struct decoder *decoder, const struct sample_message *message,
		      struct decoder_input input, struct sample_event *sample)
{
	const void *blob = take(&input, ROUND_UP((size_t)message->blob.size, 8));
	const struct saved_regs *regs = take(&input, message->regs_size);
	const void *stack = take(&input, message->stack_size);
	const uint16_t flags = message->head.flags;

	if (!blob || !regs || !stack ||
	    (message->regs_size && message->regs_size != sizeof(*regs)) ||
	    (message->blob.size && message->blob.language >= LANGUAGES))
		return -EBADMSG;
	if (!message->regs_size)
		return 0;
	order_regs(decoder->regs, regs);
	decoder->raw = (struct raw_sample){
		.regs_abi =
			flags & SAMPLE_32_BIT ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64,
		.stack_size = message->stack_size,
		.regs_mask = decoder__regs_mask(),
		.regs = decoder->regs,
		.stack = stack,
		.blob = {message->blob.language, message->blob.serial, message->blob.size, blob},
	};
	sample->raw = &decoder->raw;
	return flags & SAMPLE_IN_PIECES ? decode_pieces(decoder, flags, &decoder->raw) : 0;
}

static int decode_sample(struct decoder *decoder, struct decoder_input input, struct change *change)
{
	const struct sample_message *message = take(&input, sizeof(*message));
	struct sample_event *sample = &change->sample.event;

	if (!message || message->event >= MAX_SAMPLED_EVENTS)
		return -EBADMSG;
	*sample = (struct sample_event){
		.ip = message->ip,
		.period = message->period,
		.cgroup = message->cgroup,
		.peer = message->peer,
		.attr = message->event,
		.kind = decoder->kinds[message->event],
		.detail_size = message->detail_words * sizeof(uint64_t),
		.in_kernel = message->ip >= SPACE_END,
		.kernel_thread = message->head.flags & SAMPLE_KERNEL_THREAD,
		.throttled = message->head.flags & SAMPLE_THROTTLED,
		.kernel_depth = message->kernel_depth,
		.depth = message->kernel_depth + message->user_depth,
	};
	sample->detail = take(&input, sample->detail_size);
	if (!sample->detail || sample->detail_size > MAX_DETAIL_SIZE)
		return -EBADMSG;
	change->sample.untracked = message->head.flags & SAMPLE_UNTRACKED;
	return decode_frames(decoder, &input, sample)
		       ?: decode_raw(decoder, message, input, sample);
}

static int decode_task(struct decoder *decoder, struct decoder_input input, struct change *change)
{
	const struct task_message *message = take(&input, sizeof(*message));

	if (!message)
		return -EBADMSG;
	decoder__task(decoder, message, &change->task);
	change->task.arguments = input.at;
	change->task.arguments_size = input.left;
	return 0;
}

static int decode_cgroup(struct decoder_input input, struct cgroup_event *cgroup)
{
	const struct cgroup_message *message = take(&input, sizeof(*message));

	if (!message || !memchr(input.at, '\0', input.left))
		return -EBADMSG;
	*cgroup = (struct cgroup_event){.id = message->id, .path = input.at};
	return 0;
}

static int decode_loss(struct decoder *decoder, struct decoder_input input, struct change *change)
{
	const struct loss_message *message = take(&input, sizeof(*message));

	if (!message)
		return -EBADMSG;
	if (change->type == CHANGE_LOST) {
		change->lost.count = message->count;
		change->lost.samples = message->head.flags & LOST_SAMPLES;
		change->lost.skipped = message->head.flags & LOST_SKIPPED;
	} else {
		change->rescan.until = message->until + (uint64_t)decoder->monotonic_offset;
		change->rescan.all = message->head.flags & RESCAN_ALL;
	}
	return 0;
}

int decoder__message(struct decoder *decoder, struct decoder_input message, struct change *change)
{
	static const enum change_type types[] = {
		[MESSAGE_FORK] = CHANGE_FORK,	  [MESSAGE_EXEC] = CHANGE_EXEC,
		[MESSAGE_RENAME] = CHANGE_RENAME, [MESSAGE_EXIT] = CHANGE_EXIT,
		[MESSAGE_RANGE] = CHANGE_RANGE,	  [MESSAGE_SAMPLE] = CHANGE_SAMPLE,
		[MESSAGE_CGROUP] = CHANGE_CGROUP, [MESSAGE_JOIN] = CHANGE_JOIN,
		[MESSAGE_LOST] = CHANGE_LOST,	  [MESSAGE_RESCAN] = CHANGE_RESCAN,
	};
	const struct message *head = (const void *)message.at;

	if (message.left < sizeof(*head) || !head->type || head->type == MESSAGE_TASK ||
	    head->type >= ARRAY_SIZE(types) || head->pid == KERNEL_PID || head->tid == KERNEL_PID)
		return -EBADMSG;
	change->type = types[head->type];
	change->cpu = head->cpu;
	change->pid = head->pid;
	change->tid = head->tid;
	change->time = head->time + (uint64_t)decoder->monotonic_offset;
	switch (change->type) {
	case CHANGE_RANGE:
		return decode_range(decoder, message, &change->range);
	case CHANGE_SAMPLE:
		return decode_sample(decoder, message, change);
	case CHANGE_CGROUP:
		return decode_cgroup(message, &change->cgroup);
	case CHANGE_LOST:
	case CHANGE_RESCAN:
		return decode_loss(decoder, message, change);
	default:
		return decode_task(decoder, message, change);
	}
}

void decoder__end_batch(struct decoder *decoder)
{
	image_set__sweep(&decoder->images);
}

void decoder__release(struct decoder *decoder)
{
	image_set__release(&decoder->images);
	free(decoder->maps.items);
	free(decoder->frames.items);
	free(decoder->regions.items);
}
