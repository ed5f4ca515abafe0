#include "formats/perfdata/encode.h"

#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "base/strings.h"
#include "event/command_line.h"
#include "formats/perfdata/describe.h"
#include "formats/perfdata/format.h"
#include "formats/perfdata/note.h"
#include "model/maps.h"

#define KSYMBOL_NAME_MAX 511
#define CHAIN_WORDS_MAX 8100 /* leaves room in a record for the other fields */

/* The end of every record but a sample, before the attr's id if there is one. */
struct sample_id {
	uint32_t pid, tid;
	uint64_t time;
	uint32_t cpu, reserved; /* readers ignore the second; see PERFDATA_SAMPLE_CHAIN_END */
};

struct record_encoder {
	struct buffer *out;
	uint64_t attr_id; /* or 0 for none */
	const struct recording_info *info;
	struct perfdata_encoder *state;
};

/* An MMAP2 has no room for it but the half of the CPU's word that perf leaves unused. */
static uint32_t version_of(const struct event *event)
{
	return event->type == EVENT_MAP && event->map.image ? event->map.image->info.code.version
							    : 0;
}

/*
 * Appends a record. @fields is its struct, of @size bytes, whose header lacks only the size.
 * At most @name_max bytes of @name and a NUL follow, unless it is NULL.
 */
static void append(const struct record_encoder *encoder, const struct event *event,
		   const void *fields, size_t size, const char *name, size_t name_max)
{
	const size_t length = name ? strnlen(name, name_max) : 0;
	const struct sample_id id = {event->pid, event->tid, event->time, event->cpu,
				     version_of(event)};
	size_t id_at = size + (name ? ROUND_UP(length + 1, 8) : 0);
	size_t attr_id_size = encoder->attr_id ? sizeof(encoder->attr_id) : 0;
	uint16_t total = (uint16_t)(id_at + sizeof(id) + attr_id_size);
	char *at = buffer__reserve(encoder->out, total);

	if (!at)
		return;
	memcpy(at, fields, size);
	memcpy(at + offsetof(struct perf_event_header, size), &total, sizeof(total));
	memset(mempcpy(at + size, name ?: "", length), 0, id_at - size - length);
	memcpy(mempcpy(at + id_at, &id, sizeof(id)), &encoder->attr_id, attr_id_size);
	encoder->out->size += total;
}

static void encode_task(const struct record_encoder *encoder, const struct event *event)
{
	struct perfdata_task task = {{PERF_RECORD_EXIT, PERF_RECORD_MISC_USER, 0},
				     .pid = event->pid,
				     .ppid = event->task.ppid,
				     .tid = event->tid,
				     .ptid = event->task.ptid,
				     .time = event->time};
	struct event source = *event;

	if (event->type == EVENT_FORK) {
		task.header.type = PERF_RECORD_FORK;
		if (event->task.no_maps)
			task.header.misc |= PERF_RECORD_MISC_FORK_EXEC;
		/* As in the kernel's own records, it is the parent that was running. */
		if (event->time != SEED_TIME && event->task.ptid) {
			source.pid = event->task.ppid;
			source.tid = event->task.ptid;
		}
	}
	append(encoder, &source, &task, sizeof(task), NULL, 0);
}

static void encode_comm(const struct record_encoder *encoder, const struct event *event)
{
	uint16_t misc = PERF_RECORD_MISC_USER | (event->comm.exec ? PERF_RECORD_MISC_COMM_EXEC : 0);
	struct perfdata_comm comm = {{PERF_RECORD_COMM, misc, 0}, event->pid, event->tid};

	append(encoder, event, &comm, sizeof(comm), event->comm.name, COMM_SIZE - 1);
}

bool perfdata__is_kernel(const struct image *image)
{
	return image->info.kind == IMAGE_KERNEL &&
	       starts_with(image->info.name, PERFDATA_NAME_KERNEL);
}

static const char *map_name(const struct image *image)
{
	if (!image)
		return PERFDATA_NAME_UNMAPPED;
	/* The suffix is the symbol at the map's offset, by which perf relocates the kernel. */
	if (perfdata__is_kernel(image) && !strcmp(image->info.name, PERFDATA_NAME_KERNEL))
		return PERFDATA_NAME_KERNEL "_text";
	if (strnlen(image->info.name, IMAGE_NAME_MAX + 1) > IMAGE_NAME_MAX)
		return IMAGE_NAME_TOO_LONG;
	return image->info.name;
}

static void identify(struct perfdata_mmap2 *map, const struct image_info *info)
{
	const struct build_id id = image_info__perf_id(info);

	if (!id.size) {
		map->file.major = info->file.major;
		map->file.minor = info->file.minor;
		map->file.inode = info->file.inode;
		map->file.generation = info->file.generation;
		return;
	}
	map->header.misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
	map->build_id.size = id.size;
	memcpy(map->build_id.bytes, id.bytes, id.size);
	map->flags |= info->code.has_alias ? PERFDATA_MAP_ALIAS : 0;
	for (size_t i = 0; i < sizeof(map->build_id.layout); i++)
		map->build_id.layout[i] = (uint8_t)(info->code.layout >> 8 * i);
	/* perf takes the flag to mean anonymous memory, and would not look at the file. */
	map->flags &= ~(uint32_t)MAP_HUGETLB;
}

/* A mapping without an image is a hole. */
static void encode_map(const struct record_encoder *encoder, const struct event *event,
		       const struct mapping *mapping)
{
	const struct image *image = mapping->image;
	bool known = image && image->info.kind != IMAGE_UNCERTAIN;
	struct perfdata_mmap2 map = {
		.header = {PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, 0},
		.pid = event->pid,
		.tid = event->pid == KERNEL_PID ? 0 : event->tid,
		.start = mapping->start,
		.length = mapping->end - mapping->start,
		.pgoff = known ? mapping->offset : 0,
		.prot = known ? mapping->prot : 0,
		.flags = known ? mapping->flags : MAP_PRIVATE,
	};

	if (known && event->pid == KERNEL_PID)
		map.header.misc = PERF_RECORD_MISC_KERNEL;
	else if (!(map.prot & PROT_EXEC))
		map.header.misc |= PERF_RECORD_MISC_MMAP_DATA;
	if (known)
		identify(&map, &image->info);
	if (mapping->start < mapping->end)
		append(encoder, event, &map, sizeof(map), map_name(image), IMAGE_NAME_MAX);
}

/* A map without permissions that belongs to the task of @event, and means what its name says. */
static void encode_unreal_map(const struct record_encoder *encoder, const struct event *event,
			      struct mapping range, const char *name)
{
	struct perfdata_mmap2 map = {
		.header = {PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_DATA,
			   0},
		.pid = event->pid,
		.tid = event->tid,
		.start = range.start,
		.length = range.end - range.start,
		.pgoff = range.offset,
		.flags = MAP_PRIVATE,
	};

	append(encoder, event, &map, sizeof(map), name, IMAGE_NAME_MAX);
}

/* The note is in ->state->text. */
static void encode_note(const struct record_encoder *encoder, const struct event *event,
			uint64_t number)
{
	struct buffer *note = &encoder->state->text;

	if (note->size)
		encode_unreal_map(encoder, event,
				  (struct mapping){PERFDATA_NOTE_ADDRESS,
						   PERFDATA_NOTE_ADDRESS + 4096, .offset = number},
				  buffer__string(note));
	encoder->out->failed |= note->failed;
}

/* At the time of @event, but of no process. */
static struct event global_event(const struct event *event)
{
	return (struct event){.cpu = event->cpu, KERNEL_PID, KERNEL_PID, event->time};
}

static void encode_args(const struct record_encoder *encoder, const struct event *event)
{
	encoder->state->text.size = 0;
	buffer__printf(&encoder->state->text, PERFDATA_NAME_ARGS "%.*s]", COMMAND_LINE_MAX,
		       event->args);
	encode_note(encoder, event, 0);
}

static void encode_ksymbol(const struct record_encoder *encoder, const struct event *event,
			   const struct ksymbol_event *symbol)
{
	struct perfdata_ksymbol record = {{PERF_RECORD_KSYMBOL, PERF_RECORD_MISC_KERNEL, 0},
					  symbol->address,
					  symbol->size,
					  symbol->type,
					  symbol->removed ? PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER
							  : 0};

	append(encoder, event, &record, sizeof(record), symbol->name, KSYMBOL_NAME_MAX);
}

static void encode_unmap(const struct record_encoder *encoder, const struct event *event)
{
	const struct mapping *now = &event->unmap.now;

	/* perf lets kernel maps overlap. Only this makes it forget a module. */
	if (event->pid == KERNEL_PID)
		encode_ksymbol(encoder, event,
			       &(struct ksymbol_event){.address = now->start,
						       .size = (uint32_t)(now->end - now->start),
						       .removed = true,
						       .name = PERFDATA_NAME_UNMAPPED});
	encode_map(encoder, event, now);
}

static void encode_lost(const struct record_encoder *encoder, const struct event *event)
{
	struct perfdata_lost_samples samples = {
		{PERF_RECORD_LOST_SAMPLES, PERF_RECORD_MISC_USER, 0}, event->lost.count};
	struct perfdata_lost lost = {{PERF_RECORD_LOST, PERF_RECORD_MISC_USER, 0},
				     .count = event->lost.count};

	if (event->lost.samples)
		append(encoder, event, &samples, sizeof(samples), NULL, 0);
	else
		append(encoder, event, &lost, sizeof(lost), NULL, 0);
}

static void encode_cgroup(const struct record_encoder *encoder, const struct event *event)
{
	struct perfdata_cgroup cgroup = {{PERF_RECORD_CGROUP, PERF_RECORD_MISC_USER, 0},
					 event->cgroup.id};

	append(encoder, event, &cgroup, sizeof(cgroup), event->cgroup.path, IMAGE_NAME_MAX);
}

static void encode_fact(const struct record_encoder *encoder, const struct event *event)
{
	const struct event source = global_event(event);
	struct buffer *note = &encoder->state->text;

	if (event->type == EVENT_ORIGIN)
		note__of_origin(note, event->pid, event->origin);
	else if (event->type == EVENT_SPAN)
		note__of_span(note, event->span, event->tid);
	else
		note__of_digest(note, &event->binary->info, map_name(event->binary));
	encode_note(encoder, &source, 0);
}

/* Of the kinds of symbol, pprof's converter takes only a BPF program's. */
static void encode_script_symbol(const struct record_encoder *encoder, const struct event *event,
				 uint64_t start, const struct script_function_info *function)
{
	struct buffer *label = &encoder->state->text;

	label->size = 0;
	if (languages[function->language].label_has_file && *function->file)
		buffer__printf(label, "%s (%s)", function->name, basename(function->file));
	else
		buffer__puts(label, function->name);
	/* perf prints a name as it is. */
	for (size_t i = 0; i < label->size; i++)
		if ((uint8_t)label->data[i] < ' ' || label->data[i] == 0x7f)
			label->data[i] = '?';
	encode_ksymbol(encoder, event,
		       &(struct ksymbol_event){start, SCRIPT_LINES, PERF_RECORD_KSYMBOL_TYPE_BPF,
					       .name = buffer__string(label)});
	encoder->out->failed |= label->failed;
}

/* Appends the records that the address needs. */
static uint64_t script_address(const struct record_encoder *encoder, const struct event *event,
			       const struct stack_frame *frame)
{
	struct record_encoder first = *encoder;
	const struct event source = global_event(event);
	enum script_news news;
	uint64_t address =
		script_addresses__assign(&encoder->state->scripts, frame, event->time, &news);
	uint64_t start = address - address % SCRIPT_LINES;

	encoder->out->failed |= !address;
	if (news == SCRIPT_KNOWN)
		return address;
	first.attr_id = perfdata__attr_id(encoder->info, 0);
	if (news == SCRIPT_NEW) {
		note__of_function(&encoder->state->text, &frame->function->info);
		encode_note(&first, &source, start);
	}
	encode_script_symbol(&first, event, start, &frame->function->info);
	return address;
}

struct call_chain {
	uint64_t ip; /* the sample's, as other readers are to see it */
	uint64_t context; /* of the last address */
	bool in_kernel, ip_in_runtime;
	size_t count;
	uint64_t words[CHAIN_WORDS_MAX];
};

static void add_address(struct call_chain *chain, uint64_t context, uint64_t address)
{
	if (chain->count + 2 > CHAIN_WORDS_MAX)
		return;
	if (chain->context != context)
		chain->words[chain->count++] = chain->context = context;
	chain->words[chain->count++] = address;
}

/*
 * Readers take a chain's first address for the sampled one. That stays so in an interpreter's loop.
 * In generated code it would tell them nothing, so the script's own address becomes the sample's.
 */
static void begin_in_script(const struct record_encoder *encoder, const struct event *event,
			    struct call_chain *chain)
{
	const struct mapping *mapping = maps__find(event->sample.maps, chain->ip);

	chain->ip_in_runtime = mapping && mapping->image->info.kind == IMAGE_FILE;
	if (chain->ip_in_runtime) {
		add_address(chain, PERF_CONTEXT_USER, chain->ip);
	} else {
		chain->ip = script_address(encoder, event, event->sample.frames);
		chain->in_kernel = true;
	}
}

static void make_chain(const struct record_encoder *encoder, const struct event *event,
		       struct call_chain *chain)
{
	const struct sample_event *sample = &event->sample;
	/* A reader that unwinds would show the user's frames twice. */
	const bool unwinds = encoder->info->call_graph == CALL_GRAPH_DWARF && sample->raw &&
			     sample->raw->stack_size;
	const bool scripts = !encoder->info->no_ksymbols;
	const uint32_t depth = unwinds ? sample->kernel_depth : sample->depth;

	if (sample->in_kernel ? !sample->kernel_depth : !depth && !unwinds)
		add_address(chain, sample->in_kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER,
			    sample->ip);
	else if (depth && scripts && sample->frames->kind == STACK_SCRIPT)
		begin_in_script(encoder, event, chain);
	for (const struct stack_frame *frame = sample->frames; frame != sample->frames + depth;
	     frame++) {
		if (frame->kind == STACK_KERNEL)
			add_address(chain, PERF_CONTEXT_KERNEL, frame->address);
		else if (frame->kind == STACK_USER || (frame->kind == STACK_RUNTIME && !scripts))
			add_address(chain, PERF_CONTEXT_USER, frame->address);
		else if (frame->kind == STACK_SCRIPT && scripts)
			add_address(chain, PERF_CONTEXT_KERNEL,
				    script_address(encoder, event, frame));
	}
	script_addresses__end_sample(&encoder->state->scripts, sample->in_kernel);
}

static uint64_t *put_regs(uint64_t *at, const struct raw_sample *sample, uint64_t wanted)
{
	const uint64_t *next = sample->regs;

	*at++ = sample->regs_abi;
	if (!sample->regs_abi)
		return at;
	for (uint64_t bits = wanted | sample->regs_mask; bits; bits &= bits - 1) {
		uint64_t bit = bits & -bits;
		uint64_t value = sample->regs_mask & bit ? *next++ : 0;

		if (wanted & bit)
			*at++ = value;
	}
	return at;
}

/* The kernel pads every stack to the size in the attr. Readers go by the sizes in the record. */
static uint64_t *put_stack(uint64_t *at, const uint64_t *end, const struct raw_sample *sample)
{
	size_t size = MIN(sample->stack_size, (size_t)(end - at - 2) * sizeof(*at));
	size_t words = ROUND_UP(size, sizeof(*at)) / sizeof(*at);

	*at++ = words * sizeof(*at);
	if (!size)
		return at;
	at[words - 1] = 0;
	memcpy(at, sample->stack, size);
	at[words] = size;
	return at + words + 1;
}

static uint64_t *put_halves(uint64_t *at, uint32_t first, uint32_t second)
{
	return mempcpy(at, (uint32_t[]){first, second}, sizeof(*at));
}

/* A 32-bit size and that many bytes, which together fill whole words. */
static uint64_t *put_detail(uint64_t *at, const struct sample_event *sample)
{
	const size_t whole = ROUND_UP(sizeof(uint32_t) + sample->detail_size, sizeof(*at));
	const uint32_t size = (uint32_t)(whole - sizeof(size));

	memset(at, 0, whole);
	memcpy(mempcpy(at, &size, sizeof(size)), sample->detail ?: "", sample->detail_size);
	return at + whole / sizeof(*at);
}

static void encode_sample(const struct record_encoder *encoder, const struct event *event)
{
	const struct recording_info *info = encoder->info;
	const struct sample_event *sample = &event->sample;
	const uint64_t fields = sample_kinds[info->events[sample->attr].kind].fields;
	struct perf_event_header *header;
	struct call_chain chain;
	uint64_t *start, *at;

	memset(&chain, 0, offsetof(struct call_chain, words));
	chain.ip = sample->ip;
	chain.in_kernel = sample->in_kernel;
	if (info->call_graph != CALL_GRAPH_NONE)
		make_chain(encoder, event, &chain);
	header = buffer__reserve(encoder->out, PERFDATA_RECORD_MAX);
	start = (uint64_t *)header;
	if (!header)
		return;
	header->type = PERF_RECORD_SAMPLE;
	header->misc = chain.in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
	at = start + 1;
	if (encoder->attr_id)
		*at++ = encoder->attr_id;
	*at++ = chain.ip;
	at = put_halves(at, event->pid, event->tid);
	*at++ = event->time;
	if (fields & PERF_SAMPLE_ADDR)
		*at++ = sample->peer;
	at = put_halves(at, event->cpu,
			(info->call_graph == CALL_GRAPH_AUTO ? sample->chain_end : 0) |
				(chain.ip_in_runtime ? PERFDATA_SAMPLE_IN_RUNTIME : 0) |
				(uint32_t)sample->flags << PERFDATA_SAMPLE_FLAGS_SHIFT);
	*at++ = sample->period;
	if (info->call_graph != CALL_GRAPH_NONE) {
		*at++ = chain.count;
		at = mempcpy(at, chain.words, chain.count * sizeof(*at));
	}
	if (fields & PERF_SAMPLE_RAW)
		at = put_detail(at, sample);
	if (info->call_graph == CALL_GRAPH_DWARF) {
		const struct raw_sample *raw = sample->raw ?: &(struct raw_sample){0};

		at = put_regs(at, raw, info->regs_mask);
		at = put_stack(at,
			       start + PERFDATA_RECORD_MAX / sizeof(*at) - info->cgroups -
				       !!(fields & PERF_SAMPLE_WEIGHT),
			       raw);
	}
	if (fields & PERF_SAMPLE_WEIGHT)
		*at++ = sample->size;
	if (info->cgroups)
		*at++ = sample->cgroup;
	header->size = (uint16_t)((size_t)(at - start) * sizeof(*at));
	encoder->out->size += header->size;
}

static void encode_throttle(const struct record_encoder *encoder, const struct event *event)
{
	struct perfdata_throttle throttle = {
		{.type = PERF_RECORD_THROTTLE}, event->time, encoder->attr_id, encoder->attr_id};

	append(encoder, event, &throttle, sizeof(throttle), NULL, 0);
}

/* quipper gives a process the maps that PID -1 has at its first record, so this must come early. */
static void map_scripts(const struct record_encoder *encoder, const struct event *event)
{
	const struct recording_info *info = encoder->info;
	const struct event source = global_event(event);

	encoder->state->scripts_mapped = true;
	if (recording_info__languages(info) && !info->no_ksymbols)
		encode_unreal_map(encoder, &source,
				  (struct mapping){.start = SCRIPT_ADDRESSES,
						   .end = SCRIPT_ADDRESSES + SCRIPT_ADDRESSES_SIZE},
				  PERFDATA_NAME_SCRIPTS);
}

void perfdata__encode(struct perfdata_encoder *state, struct buffer *out,
		      const struct recording_info *info, const struct event *event)
{
	uint32_t attr = event->type == EVENT_SAMPLE ? event->sample.attr : 0;
	const struct record_encoder *encoder =
		&(struct record_encoder){out, perfdata__attr_id(info, attr), info, state};

	if (!state->scripts_mapped && event->pid != KERNEL_PID)
		map_scripts(encoder, event);
	switch (event->type) {
	case EVENT_FORK:
	case EVENT_EXIT:
		encode_task(encoder, event);
		break;
	case EVENT_COMM:
		encode_comm(encoder, event);
		break;
	case EVENT_ARGS:
		encode_args(encoder, event);
		break;
	case EVENT_MAP:
		encode_map(encoder, event, &event->map);
		break;
	case EVENT_UNMAP:
		encode_unmap(encoder, event);
		break;
	case EVENT_SAMPLE:
		encode_sample(encoder, event);
		if (event->sample.throttled)
			encode_throttle(encoder, event);
		break;
	case EVENT_LOST:
		encode_lost(encoder, event);
		break;
	case EVENT_KSYMBOL:
		encode_ksymbol(encoder, event, &event->ksymbol);
		break;
	case EVENT_CGROUP:
		encode_cgroup(encoder, event);
		break;
	case EVENT_BINARY:
		if (event->binary->info.code.digest)
			encode_fact(encoder, event);
		break;
	case EVENT_ORIGIN:
	case EVENT_SPAN:
		encode_fact(encoder, event);
		break;
	}
}

void perfdata_encoder__release(struct perfdata_encoder *state)
{
	script_addresses__release(&state->scripts);
	buffer__release(&state->text);
}
