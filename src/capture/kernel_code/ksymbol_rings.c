#include "capture/kernel_code/ksymbol_rings.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/macros.h"

#define DATA_SIZE (16 << 10)

/* The name and its NUL are padded to 8 bytes, and the time follows it. */
struct ksymbol_record {
	struct perf_event_header header;
	uint64_t address;
	uint32_t size;
	uint16_t type, flags;
	char rest[1024];
};

int ksymbol_rings__open(struct ksymbol_rings *rings)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.ksymbol = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
	int cpus = libbpf_num_possible_cpus();

	rings->page_size = (size_t)getpagesize();
	rings->data_size = MAX(rings->page_size, DATA_SIZE);
	if (cpus > 0 && array__reserve(&rings->rings, cpus))
		return -ENOMEM;
	for (int cpu = 0; cpu < cpus; cpu++) {
		int fd =
			(int)syscall(SYS_perf_event_open, &attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
		void *ring;

		if (fd < 0)
			continue;
		/* The mapping keeps the event alive. */
		ring = mmap(NULL, rings->page_size + rings->data_size, PROT_READ | PROT_WRITE,
			    MAP_SHARED, fd, 0);
		close(fd);
		if (ring != MAP_FAILED)
			rings->rings.items[rings->rings.count++] = ring;
	}
	return 0;
}

static void copy_out(const struct ksymbol_rings *rings, const char *data, uint64_t at, void *into,
		     size_t size)
{
	size_t offset = at & (rings->data_size - 1), first = MIN(size, rings->data_size - offset);

	memcpy(into, data + offset, first);
	memcpy((char *)into + first, data, size - first);
}

static int emit_record(struct ksymbol_record *record, event_fn emit, void *context)
{
	struct event event = {
		.type = EVENT_KSYMBOL,
		.ksymbol = {record->address, record->size, record->type,
			    record->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER, record->rest},
	};

	memcpy(&event.time, (char *)record + record->header.size - sizeof(event.time),
	       sizeof(event.time));
	return emit(context, &event);
}

static int drain(struct ksymbol_rings *rings, struct perf_event_mmap_page *ring, event_fn emit,
		 void *context)
{
	uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE), at = ring->data_tail;
	const char *data = (const char *)ring + rings->page_size;
	struct ksymbol_record record;
	int ret = 0;

	if (at == head)
		return 0;
	for (; at < head && !ret; at += record.header.size) {
		copy_out(rings, data, at, &record.header, sizeof(record.header));
		if (record.header.size < sizeof(record.header))
			break;
		if (record.header.type != PERF_RECORD_KSYMBOL ||
		    record.header.size > sizeof(record))
			continue;
		copy_out(rings, data, at, &record, record.header.size);
		ret = emit_record(&record, emit, context);
	}
	/* The kernel owns up to a loss only with its next record, which may never come. */
	at = __atomic_exchange_n(&ring->data_tail, head, __ATOMIC_ACQ_REL);
	if (__atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE) - at + sizeof(record) >
	    rings->data_size)
		rings->overflowed = true;
	return ret;
}

int ksymbol_rings__drain(struct ksymbol_rings *rings, event_fn emit, void *context)
{
	int ret = 0;

	rings->overflowed = false;
	for (size_t i = 0; i < rings->rings.count && !ret; i++)
		ret = drain(rings, rings->rings.items[i], emit, context);
	return ret;
}

void ksymbol_rings__close(struct ksymbol_rings *rings)
{
	for (size_t i = 0; i < rings->rings.count; i++)
		munmap(rings->rings.items[i], rings->page_size + rings->data_size);
	free(rings->rings.items);
}
