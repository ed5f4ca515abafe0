/*
 * Which waits are sampled. Every choice gives a wait a known chance, and a wait that is kept weighs
 * its length divided by that chance, so no sum is biased however few are kept.
 */
#pragma once

#include "bpf/sample/sample_room.h"
#include "bpf/waits/wait_messages.h"

#define BURST_NS 500000000ULL /* the tokens of this long can be spent at once */
#define LAG_NS 500000000ULL /* no tokens come while the loader is further behind */
#define STACKS_PER_DOUBLING 32
#define DOUBLINGS_MAX 24
#define RARE_SHARE 64 /* each class of lengths has this fraction of the rate to itself */
#define RARE_BURST 32

struct wait_control wait_control;

static __always_inline __u64 token_time(__u64 now)
{
	__u64 latest = wait_control.delivered + LAG_NS;

	return now < latest ? now : latest;
}

static __always_inline __u64 debt_of(const __u64 *bucket, __u64 now)
{
	__u64 until = *bucket, time = token_time(now);

	return until > time ? until - time : 0;
}

/* Without a lock: two CPUs that race pay once, which only blurs the rate. */
static __always_inline void spend(__u64 *bucket, __u64 now, __u64 stacks)
{
	*bucket = token_time(now) + debt_of(bucket, now) + stacks * wait_control.cost;
}

/*
 * A time of a period or more counts as it is. Shorter ones are added up, and the one that completes
 * a period stands for that period, so each is picked in proportion to its length.
 */
static __always_inline __u64 weigh(__u32 *phase, __u64 length)
{
	if (length >= wait_control.period)
		return length;
	*phase += length;
	if (*phase < wait_control.period)
		return 0;
	*phase -= wait_control.period;
	return wait_control.period;
}

/* Gives @weight one more chance against a period that has been doubled so often. */
static __always_inline __u64 thin(__u64 weight, __u64 doublings)
{
	__u64 period = wait_control.period
		       << (doublings < DOUBLINGS_MAX ? doublings : DOUBLINGS_MAX);

	if (!weight || weight >= period)
		return weight;
	return ((__u64)bpf_get_prandom_u32() << 32 | bpf_get_prandom_u32()) % period < weight
		       ? period
		       : 0;
}

/* Past the burst, the period doubles again and again until the samples keep to the rate. */
static __always_inline __u64 thin_to_rate(__u64 weight, __u64 now)
{
	__u64 debt = debt_of(&wait_control.stacks, now);

	if (debt <= BURST_NS)
		return weight;
	return thin(weight, 1 + (debt - BURST_NS) / (STACKS_PER_DOUBLING * wait_control.cost));
}

/* The same as the ring fills past a quarter, so that it is samples that get rare and not room. */
static __always_inline __u64 ring_doublings(void)
{
	__u32 step = settings.sample_ring_size / 32;
	__u32 used = (settings.sample_ring_size - (__u32)free_ring_bytes()) / step;

	return used > 8 ? used - 8 : 0;
}

/* Rare waits give way too, the shortest first, but only when the ring is close to losing them. */
static __always_inline __u64 thin_to_ring(__u64 weight, __u64 doublings, bool rare)
{
	__u64 spared = rare ? DOUBLINGS_MAX / 2 : 0;

	return doublings > spared ? thin(weight, doublings - spared) : weight;
}

/* Whether few waits have been within a factor of two of @length. The rate spares those. */
VERIFIED_ONCE int is_rare(__u64 length, __u64 now)
{
	__u64 periods = length / wait_control.period, class = 0;
	__u64 *bucket;

	if (!periods)
		return false;
#pragma unroll
	for (int bits = LENGTH_CLASSES / 2; bits; bits /= 2)
		if (periods >> (class + bits))
			class += bits;
	KEEP(class);
	bucket = &wait_control.rare_waits[class & (LENGTH_CLASSES - 1)];
	if (debt_of(bucket, now) > RARE_BURST * RARE_SHARE * wait_control.cost)
		return false;
	spend(bucket, now, RARE_SHARE);
	return true;
}
