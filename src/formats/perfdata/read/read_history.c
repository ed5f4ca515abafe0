/* Turns the kept records into the recorder's events, in order of time. */
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/strings.h"
#include "event/command_line.h"
#include "formats/perfdata/note.h"
#include "formats/perfdata/read/read_state.h"
#include "formats/perfdata/script_addresses.h"

#define PROGRESS_STEP 65536
/* In LOST_SAMPLES: `perf record --filter` dropped them, as it was asked to. */
#define MISC_LOST_SAMPLES_BPF (1 << 15)

/* A record decoded, but for its image, which needs the whole file to be known. */
struct decoded_record {
	struct event event;
	struct image_info image;
	size_t name_size; /* of all that follows the fields */
	struct script_function_info function; /* of ->event.map.offset */
	union {
		char args[COMMAND_LINE_MAX + 1];
		struct note_text note;
	};
};

struct timed_record {
	uint64_t time;
	bool is_sample;
	const struct kept_record *kept;
};

enum decoding {
	DECODED,
	DECODED_FUNCTION, /* no event */
	IGNORED,
	MALFORMED,
};

static enum image_kind kind_of(const char *name, bool kernel)
{
	if (!strcmp(name, IMAGE_NAME_UNCERTAIN))
		return IMAGE_UNCERTAIN;
	if (kernel)
		return IMAGE_KERNEL;
	if (!strcmp(name, IMAGE_NAME_ANON))
		return IMAGE_ANON;
	if (*name == '[' || !*name)
		return IMAGE_SPECIAL;
	if (*name != '/' || starts_with(name, "/memfd:") || starts_with(name, "/SYSV") ||
	    starts_with(name, "/dev/zero") || starts_with(name, "/anon_hugepage"))
		return IMAGE_MEMORY_FILE;
	return IMAGE_FILE;
}

/* In a PID namespace, perf gives the id 0 to every task outside it, all mixed together. */
static bool is_task(uint32_t pid, uint32_t tid)
{
	return pid && tid && pid != KERNEL_PID && tid != KERNEL_PID;
}

static void take_identity(const struct perfdata_mmap2 *record, struct decoded_record *decoded)
{
	struct build_id *id = &decoded->image.build_id;

	decoded->event.map.prot = record->prot & (PROT_READ | PROT_WRITE | PROT_EXEC);
	decoded->event.map.flags = record->flags & (MAP_SHARED | MAP_PRIVATE | MAP_HUGETLB);
	if (record->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		id->size = MIN(record->build_id.size, BUILD_ID_MAX);
		memcpy(id->bytes, record->build_id.bytes, id->size);
	} else {
		decoded->image.file = (struct file_id){.major = record->file.major,
						       .minor = record->file.minor,
						       .inode = record->file.inode,
						       .generation = record->file.generation};
	}
}

/* In our own recordings, the padded @name is followed by the ids, the time and the CPU's word. */
static void take_version(const struct perfdata_mmap2 *record, const char *name,
			 struct image_info *image)
{
	struct image_code *code = &image->code;
	const size_t at = sizeof(*record) + ROUND_UP(strlen(name) + 1, 8) + 2 * sizeof(uint64_t) +
			  sizeof(uint32_t);
	const uint8_t *layout = record->build_id.layout;

	if (at + sizeof(code->version) <= record->header.size)
		memcpy(&code->version, (const char *)record + at, sizeof(code->version));
	if (!code->version || !(record->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID))
		return;
	code->layout = layout[0] | layout[1] << 8 | layout[2] << 16;
	if (record->flags & PERFDATA_MAP_ALIAS)
		image_info__take_alias(image);
}

static enum decoding decode_old_digest(const struct perfdata_digest *record,
				       struct decoded_record *decoded)
{
	const size_t size = record->header.size;
	const char *name = record->name;

	if (size <= sizeof(*record) || !memchr(name, '\0', size - sizeof(*record)) ||
	    record->entries || record->magic != PERFDATA_DIGEST_MAGIC)
		return IGNORED;
	decoded->event.type = EVENT_BINARY;
	decoded->image = (struct image_info){
		.name = name,
		.kind = kind_of(name, false),
		.build_id.size = MIN(record->id_size, BUILD_ID_MAX),
		.code = {record->version, record->layout, .embedded_at = record->embedded_at,
			 .embedded_start = record->embedded_start, .digest = record->digest},
	};
	memcpy(decoded->image.build_id.bytes, record->id, decoded->image.build_id.size);
	return DECODED;
}

static enum decoding decode_args(const char *line, struct decoded_record *decoded)
{
	size_t length = strnlen(line, sizeof(decoded->args));

	if (!length)
		return IGNORED;
	*(char *)mempcpy(decoded->args, line, length - 1) = '\0'; /* without the bracket */
	decoded->event.type = EVENT_ARGS;
	decoded->event.args = decoded->args;
	return DECODED;
}

static enum decoding decode_note(const struct perfdata_mmap *record, const char *name,
				 struct decoded_record *decoded)
{
	if (starts_with(name, PERFDATA_NAME_ARGS))
		return decode_args(name + strlen(PERFDATA_NAME_ARGS), decoded);
	if (note__read_span(name, &decoded->event.span, &decoded->event.tid)) {
		decoded->event.type = EVENT_SPAN;
		return DECODED;
	}
	if (note__read_origin(name, &decoded->event.pid, &decoded->event.origin)) {
		decoded->event.type = EVENT_ORIGIN;
		decoded->event.tid = decoded->event.pid;
		return DECODED;
	}
	decoded->event.map.offset = record->pgoff;
	if (note__read_function(name, &decoded->note, &decoded->function))
		return DECODED_FUNCTION;
	if (!note__read_digest(name, &decoded->note, &decoded->image))
		return IGNORED;
	/* It holds for the whole recording, whenever it was read. */
	decoded->event = (struct event){.type = EVENT_BINARY, .time = SEED_TIME};
	decoded->image.kind = kind_of(decoded->image.name, false);
	return DECODED;
}

static enum decoding decode_map(const struct reader *reader, const struct perf_event_header *header,
				const char *name, struct decoded_record *decoded)
{
	const struct perfdata_mmap *record = (const void *)header;
	unsigned int mode = header->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	bool data = header->misc & PERF_RECORD_MISC_MMAP_DATA;
	struct event *event = &decoded->event;
	struct mapping *map = &event->map;
	enum image_kind kind;

	event->pid = mode == PERF_RECORD_MISC_KERNEL ? KERNEL_PID : record->pid;
	event->tid = record->tid;
	*map = (struct mapping){
		.start = record->start,
		.end = record->start + MIN(record->length, UINT64_MAX - record->start),
		.prot = data ? PROT_READ : PROT_READ | PROT_EXEC,
		.flags = MAP_PRIVATE,
	};
	if (mode > PERF_RECORD_MISC_USER || !event->pid || map->start == map->end ||
	    map->start == SCRIPT_ADDRESSES)
		return IGNORED;
	if (map->start == PERFDATA_NOTE_ADDRESS)
		return decode_note(record, name, decoded);

	kind = kind_of(name, event->pid == KERNEL_PID);
	if (!strcmp(name, PERFDATA_NAME_UNMAPPED) ||
	    (data && !reader->summary.data_maps && kind != IMAGE_UNCERTAIN)) {
		event->type = EVENT_UNMAP;
		event->unmap = (struct unmap_event){.now = {.start = map->start, .end = map->end}};
		return DECODED;
	}
	event->type = EVENT_MAP;
	decoded->image = (struct image_info){.name = name, .kind = kind};
	if (kind == IMAGE_FILE || kind == IMAGE_MEMORY_FILE || kind == IMAGE_KERNEL)
		map->offset = record->pgoff;
	if (header->type == PERF_RECORD_MMAP2)
		take_identity((const void *)header, decoded);
	if (header->type == PERF_RECORD_MMAP2 && reader->summary.is_ours)
		take_version((const void *)header, name, &decoded->image);
	return DECODED;
}

static enum decoding decode_comm(const struct perfdata_comm *record, struct event *event)
{
	event->comm.name = record->name;
	event->type = EVENT_COMM;
	event->pid = record->pid;
	event->tid = record->tid;
	event->comm.exec = record->header.misc & PERF_RECORD_MISC_COMM_EXEC;
	return is_task(event->pid, event->tid) ? DECODED : IGNORED;
}

static enum decoding decode_task(const struct perfdata_task *record, struct event *event)
{
	event->type = record->header.type == PERF_RECORD_FORK ? EVENT_FORK : EVENT_EXIT;
	event->pid = record->pid;
	event->tid = record->tid;
	event->task.ppid = record->ppid;
	event->task.ptid = record->ptid;
	/* Old perf did not mark the forks that it made up for processes already running. */
	event->task.no_maps =
		event->pid == event->tid &&
		((record->header.misc & PERF_RECORD_MISC_FORK_EXEC) || event->time == SEED_TIME);
	return is_task(event->pid, event->tid) ? DECODED : IGNORED;
}

static enum decoding decode_lost(const struct perf_event_header *header, struct event *event)
{
	bool samples = header->type == PERF_RECORD_LOST_SAMPLES;

	if (samples && (header->misc & MISC_LOST_SAMPLES_BPF))
		return IGNORED;
	event->type = EVENT_LOST;
	event->lost.samples = samples;
	event->lost.count = samples ? ((const struct perfdata_lost_samples *)header)->count
				    : ((const struct perfdata_lost *)header)->count;
	return DECODED;
}

static enum decoding decode_ksymbol(const struct perfdata_ksymbol *record, struct event *event)
{
	event->type = EVENT_KSYMBOL;
	event->pid = KERNEL_PID;
	event->ksymbol = (struct ksymbol_event){
		.address = record->address,
		.size = record->size,
		.type = record->type,
		.removed = record->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER,
		.name = record->name,
	};
	/* That one only makes perf forget a module. An unmap follows it. */
	return strcmp(record->name, PERFDATA_NAME_UNMAPPED) ? DECODED : IGNORED;
}

static enum decoding decode(const struct reader *reader, const struct kept_record *kept,
			    struct decoded_record *decoded)
{
	const void *record = kept->words;
	uint32_t type = kept_record__header(kept)->type;
	struct event *event = &decoded->event;
	const char *name;
	size_t size;

	memset(event, 0, sizeof(*event));
	if (type == PERFDATA_RECORD_ID_INDEX)
		return decode_old_digest(record, decoded);
	if (type >= ARRAY_SIZE(record_layouts))
		return IGNORED;
	if (type == PERF_RECORD_SAMPLE)
		return attr_set__decode_sample(&reader->header.attrs, record, kept->position, event,
					       &(struct sample_parts){0})
			       ? DECODED
			       : MALFORMED;
	if (!attr_set__decode_trailer(&reader->header.attrs, record, kept->position, event,
				      &size) ||
	    size < record_layouts[type].size)
		return MALFORMED;
	name = (const char *)record + record_layouts[type].size;
	decoded->name_size = size - record_layouts[type].size;
	if (record_layouts[type].named && !memchr(name, '\0', decoded->name_size))
		return MALFORMED;
	switch (type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return decode_map(reader, record, name, decoded);
	case PERF_RECORD_COMM:
		return decode_comm(record, event);
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return decode_task(record, event);
	case PERF_RECORD_KSYMBOL:
		return decode_ksymbol(record, event);
	case PERF_RECORD_CGROUP:
		event->type = EVENT_CGROUP;
		event->cgroup.id = ((const struct perfdata_cgroup *)record)->id;
		event->cgroup.path = name;
		return DECODED;
	default:
		return decode_lost(record, event);
	}
}

/* A copy of a recording is younger than the recording, so its own clock is more reliable. */
void reader__update_age(struct reader *reader)
{
	const struct perfdata_clock_data *clock = &reader->header.clock;

	reader->summary.recorded_at = reader->source.modified;
	if (clock->version && reader->summary.timed)
		reader->summary.recorded_at =
			(int64_t)(clock->wall_time + MAX(reader->last_map, clock->clock_time) -
				  clock->clock_time);
}

static int attach_image(struct reader *reader, struct decoded_record *decoded)
{
	struct mapping *map = &decoded->event.map;
	const char *name = decoded->image.name;
	const struct build_id *listed;

	/* A 32-bit program on a 64-bit kernel has another vDSO, under the same name. */
	if (map->end <= 1ULL << 32 && !strcmp(name, "[vdso]") && strstr(reader->summary.arch, "64"))
		name = "[vdso32]";
	listed = build_id_table__find(&reader->header.build_ids, name);
	if (listed && !reader->summary.streamed && !image_info__perf_id(&decoded->image).size)
		decoded->image.build_id = *listed;
	map->image = image_set__intern(&reader->images, &decoded->image);
	reader->last_map = decoded->event.time;
	reader__update_age(reader);
	return map->image ? 0 : -ENOMEM;
}

static int attach_digest(struct reader *reader, struct decoded_record *decoded)
{
	decoded->event.binary = image_set__intern(&reader->images, &decoded->image);
	return decoded->event.binary ? 0 : -ENOMEM;
}

static int name_cgroup(struct reader *reader, const struct cgroup_event *cgroup)
{
	char *old = table__get(&reader->cgroups, cgroup->id);
	char *path = strdup(cgroup->path);

	if (!path || table__put(&reader->cgroups, cgroup->id, path)) {
		free(path);
		return -ENOMEM;
	}
	free(old);
	return 0;
}

static int apply(struct reader *reader, struct decoded_record *decoded)
{
	const struct reader_options *options = &reader->options;
	struct event *event = &decoded->event;
	int ret = 0;

	if (event->type == EVENT_MAP)
		ret = attach_image(reader, decoded);
	else if (event->type == EVENT_BINARY)
		ret = attach_digest(reader, decoded);
	else if (event->type == EVENT_CGROUP)
		ret = name_cgroup(reader, &event->cgroup);
	else if (event->type == EVENT_LOST && event->lost.samples)
		reader->summary.lost_samples += event->lost.count;
	else if (event->type == EVENT_LOST)
		reader->summary.lost_records += event->lost.count;
	if (!ret)
		ret = model__apply(reader->model, event);
	if (!ret)
		model__describe_change(reader->model, event);
	if (!ret && options->observe)
		ret = options->observe(options->context, event);
	reader->changes++;
	return ret;
}

/* A sample sees the changes of its own time. Otherwise the file's order is kept. */
static int compare_times(const void *left, const void *right)
{
	const struct timed_record *a = left, *b = right;

	return COMPARE(a->time, b->time) ?: COMPARE(a->is_sample, b->is_sample) ?: COMPARE(a->kept, b->kept);
}

int reader__apply_kept(struct reader *reader, uint64_t until, const struct sample_target *target)
{
	ARRAY(struct timed_record) order = {0};
	const struct kept_record *kept = NULL;
	struct buffer later = {0};
	struct decoded_record decoded;
	bool sorted = true;
	int ret = 0;

	while (!ret && (kept = kept_records__next(&reader->index.kept, kept))) {
		enum decoding decoding = decode(reader, kept, &decoded);
		struct timed_record timed = {decoded.event.time, decoded.event.type == EVENT_SAMPLE,
					     kept};

		if (decoding == MALFORMED)
			source__malformed(&reader->source, kept->position);
		/* A function's addresses are never used again, so its time does not matter. */
		if (decoding == DECODED_FUNCTION)
			ret = stored_functions__add(&reader->functions, decoded.event.map.offset,
						    &decoded.function);
		if (decoding != DECODED)
			continue;
		if (decoded.event.type == EVENT_SPAN) {
			reader->summary.span = decoded.event.span;
			reader->summary.run = decoded.event.tid;
			continue;
		}
		if (decoded.event.type == EVENT_KSYMBOL &&
		    is_script_address(decoded.event.ksymbol.address)) {
			ret = stored_functions__add_symbol(
				&reader->functions, decoded.event.ksymbol.address,
				decoded.event.ksymbol.name, decoded.name_size);
			continue;
		}
		reader->latest = MAX(reader->latest, timed.time);
		if (decoded.event.type == EVENT_MAP)
			build_id_table__note_mapping(&reader->header.build_ids, &decoded.image);
		if (timed.time > until) {
			kept_records__add(&later, kept_record__header(kept), kept->position);
			continue;
		}
		if (order.count && compare_times(&timed, &order.items[order.count - 1]) < 0)
			sorted = false;
		ret = array__push(&order, timed);
	}
	if (!ret && !sorted)
		qsort(order.items, order.count, sizeof(*order.items), compare_times);
	for (size_t i = 0; !ret && i < order.count; i++) {
		kept = order.items[i].kept;
		if (order.items[i].is_sample) {
			ret = reader__emit_sample(reader, kept_record__header(kept), kept->position,
						  target);
			continue;
		}
		decode(reader, kept, &decoded);
		ret = apply(reader, &decoded);
		if (!ret && target)
			ret = target->emit(target->context, &decoded.event);
		else if (i % PROGRESS_STEP == PROGRESS_STEP - 1)
			reader__progress(reader, i, order.count);
	}
	free(order.items);
	buffer__release(&reader->index.kept);
	reader->index.kept = later;
	return ret ?: buffer__status(&later);
}
