/* Where a sample is put together, and the rings that take it. */
#pragma once

#include "bpf/calls.h"

/* One for each CPU. The loader sets its size to SAMPLE_ROOM(), which a per-CPU map may not hold. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(__u32));
} sample_rooms SEC(".maps");

/*
 * The loader makes as many as the machine needs. An array of rings would cost a grace period at the
 * start for each ring that is put in.
 */
#define SAMPLE_RINGS(ring)                                                                       \
	ring(0) ring(1) ring(2) ring(3) ring(4) ring(5) ring(6) ring(7) ring(8) ring(9) ring(10) \
		ring(11) ring(12) ring(13) ring(14) ring(15)
#define DECLARE_RING(n)                             \
	struct {                                    \
		__uint(type, BPF_MAP_TYPE_RINGBUF); \
	} samples_##n SEC(".maps");
/* The verifier must not see a ring that was not made, so its address stays within the branch. */
#define PICK_RING(n)                                       \
	if (settings.sample_rings > (n) && index == (n)) { \
		ring = &samples_##n;                       \
		KEEP(ring);                                \
	}

SAMPLE_RINGS(DECLARE_RING)

/* A CPU sample can interrupt a hook that takes a sample, so then each CPU has two rooms. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} in_cpu_sample SEC(".maps");

static __always_inline __u32 *cpu_sample_flag(void)
{
	return settings.hook_samples ? bpf_map_lookup_elem(&in_cpu_sample, &(__u32){0}) : NULL;
}

static __always_inline void *sample_ring(void)
{
	__u32 index = bpf_get_smp_processor_id() / settings.cpus_per_ring;
	__u32 *is_cpu_sample = cpu_sample_flag();
	void *ring = &samples_0;

	if (is_cpu_sample && !*is_cpu_sample)
		index = settings.sample_rings - 1;
	KEEP(index);
	SAMPLE_RINGS(PICK_RING)
	return ring;
}

static __always_inline struct sample_message *sample_room(void)
{
	__u32 index = bpf_get_smp_processor_id(), *second = cpu_sample_flag();

	if (second)
		index = 2 * index + *second;
	return bpf_map_lookup_elem(&sample_rooms, &index);
}

/* Of what comes before the registers. */
static __always_inline __u64 most_frame_bytes(void)
{
	return MAX_DETAIL_SIZE +
	       (__u64)(settings.kernel_depth + settings.user_depth) * sizeof(__u64) +
	       (settings.runtimes ? BLOB_ROOM : 0);
}

/* Of what follows a struct sample_message. The room holds one more piece of stack than this. */
static __always_inline __u64 most_sample_bytes(void)
{
	return most_frame_bytes() + sizeof(struct saved_regs) + STACK_ROOM(settings.stack_size);
}

static __always_inline __u64 stack_offset(const struct sample_message *sample)
{
	return (__u64)(sample->detail_words + sample->kernel_depth + sample->user_depth) *
		       sizeof(__u64) +
	       sample->blob.size + sample->regs_size;
}

VERIFIED_ONCE int free_ring_bytes(void)
{
	return settings.sample_ring_size - bpf_ringbuf_query(sample_ring(), BPF_RB_AVAIL_DATA);
}

VERIFIED_ONCE int send_sample(void)
{
	struct sample_message *sample = sample_room();
	__u64 size = sample ? stack_offset(sample) + sample->stack_size : 0;

	KEEP(size);
	if (sample && size <= most_sample_bytes() &&
	    !output(sample_ring(), sample, sizeof(*sample) + size, settings.sample_wakeup))
		return true;
	__sync_fetch_and_add(&shared.lost_samples, 1);
	return false;
}
