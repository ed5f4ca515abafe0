#include "sampling.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "address_set.h"
#include "system_call.h"

#define RANDOM_STEP 0x9e3779b97f4a7c15ULL
#define FRACTION_BITS 20
#define LN_2 726817 /* with that many bits of fraction */

/*
 * After a burst, the blocks of each power of two get one sample in this time, on average. A shorter
 * distance than the default asks for more, and makes it shorter too.
 */
#define SAMPLE_COST_NS 100000
#define SAMPLE_COST_MIN_NS 10000
#define BURST_NS 500000000
#define SAMPLES_PER_HALVING 128

THREAD_LOCAL uint64_t bytes_left;

static uint64_t distance = HEAP_DISTANCE_DEFAULT, sample_cost = SAMPLE_COST_NS;
static uint64_t random_state;
static uint64_t spent_until[64]; /* token buckets, by the logarithm of a block's size */
static uint32_t serial;
static bool has_sampled_map, is_exiting;
static int (*python_is_ending)(void); /* or NULL */

/* glibc has only the first as a symbol, and musl only the second. */
typedef int at_fork_fn(void (*before)(void), void (*in_parent)(void), void (*in_child)(void), ...);
at_fork_fn glibc_at_fork __asm__("__register_atfork") __attribute__((weak));
at_fork_fn musl_at_fork __asm__("pthread_atfork") __attribute__((weak));

int at_thread_exit(void (*run)(void *), void *argument,
		   void *library) __asm__("__cxa_thread_atexit_impl") __attribute__((weak));
/* Python has the first from 3.13, and the second before. */
int new_python_is_ending(void) __asm__("Py_IsFinalizing") __attribute__((weak));
int old_python_is_ending(void) __asm__("_Py_IsFinalizing") __attribute__((weak));

/* SplitMix64. */
static uint64_t next_random(void)
{
	uint64_t bits = __atomic_add_fetch(&random_state, RANDOM_STEP, __ATOMIC_RELAXED);

	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9ULL;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111ebULL;
	return bits ^ bits >> 31;
}

/*
 * Exponentially distributed, so that every byte is as likely to be sampled as any other. It is all
 * in integers, since the floating-point flags and traps are the program's.
 */
static uint64_t draw_distance(void)
{
	const uint64_t uniform = next_random() | 1;
	const int zeros = __builtin_clzll(uniform);
	uint64_t mantissa = uniform << zeros >> 32, fraction = 0, minus_log2;

	for (int i = 0; i < FRACTION_BITS; i++) {
		uint64_t square = mantissa * mantissa, carry = square >> 63;

		fraction = fraction << 1 | carry;
		mantissa = square >> (31 + carry);
	}
	minus_log2 = ((uint64_t)(zeros + 1) << FRACTION_BITS) - fraction;
	return ((minus_log2 * LN_2 >> FRACTION_BITS) * distance >> FRACTION_BITS) + 1;
}

/* The coarse clock never needs a system call, and so cannot upset a seccomp filter. */
static uint64_t coarse_time(void)
{
	struct timespec now = {0};

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/*
 * A loop that allocates and frees a large buffer would be sampled in every round. Returns how often
 * the chance of this sample was halved, or -1 to drop it. A race only lets a few more through.
 */
static int thin(size_t size)
{
	uint64_t *bucket = &spent_until[63 - __builtin_clzll(size | 1)];
	const uint64_t now = coarse_time(), spent = __atomic_load_n(bucket, __ATOMIC_RELAXED);
	const uint64_t ahead = spent > now ? spent - now : 0;
	uint64_t halvings =
		ahead > BURST_NS ? (ahead - BURST_NS) / sample_cost / SAMPLES_PER_HALVING : 0;

	if (halvings > HEAP_THINNING_MAX)
		halvings = HEAP_THINNING_MAX;
	if (halvings && next_random() >> (64 - halvings))
		return -1;
	__atomic_store_n(bucket, now + ahead + sample_cost, __ATOMIC_RELAXED);
	return (int)halvings;
}

static void send_signal(unsigned int action, void *address, size_t size, void *caller)
{
	const uint64_t number = __atomic_add_fetch(&serial, 1, __ATOMIC_RELAXED);

	system_call(SYS_munmap, (long)(HEAP_SIGNAL | action), 0, (long)address, (long)size,
		    (long)caller, (long)(number << 32 | distance));
}

void *sampling__take(enum heap_action action, void *block, size_t size, void *caller)
{
	int halvings;

	if (!bytes_left) {
		bytes_left = draw_distance();
		if (sampling__skips(size))
			return block;
	}
	bytes_left = draw_distance();
	if (!block || (halvings = thin(size)) < 0)
		return block;
	if (action == HEAP_MAP)
		__atomic_store_n(&has_sampled_map, true, __ATOMIC_RELAXED);
	else if (!address_set__add((uintptr_t)block))
		action = HEAP_ALLOCATE_UNTRACKED;
	send_signal((unsigned int)halvings << 8 | action, block, size, caller);
	return block;
}

/* Destructors of globals, and Python as it ends, would free a leak just before it is counted. */
static void begin_exit(void *unused)
{
	if (!__atomic_exchange_n(&is_exiting, true, __ATOMIC_RELAXED))
		send_signal(HEAP_EXITING, NULL, 0, NULL);
}

static void send_release(enum heap_action action, void *address, size_t size)
{
	if (python_is_ending && python_is_ending())
		begin_exit(NULL);
	send_signal(action, address, size, NULL);
}

void sampling__free(void *block)
{
	if (address_set__remove((uintptr_t)block))
		send_release(HEAP_FREE, block, 0);
}

void sampling__unmap(void *start, size_t size)
{
	if (__atomic_load_n(&has_sampled_map, __ATOMIC_RELAXED))
		send_release(HEAP_UNMAP, start, size);
}

static void before_fork(void)
{
	next_random();
}

/* Or all the children of a server would sample the same allocations. */
static void after_fork_in_child(void)
{
	random_state = next_random();
	bytes_left = 0;
}

/* Digits, and then perhaps K, M or G. 0 for anything else. */
static uint64_t parse_distance(const char *text)
{
	uint64_t bytes = 0;
	int shift;

	while (*text >= '0' && *text <= '9' && bytes <= HEAP_DISTANCE_MAX)
		bytes = bytes * 10 + (uint64_t)(*text++ - '0');
	shift = (*text | ' ') == 'k'   ? 10
		: (*text | ' ') == 'm' ? 20
		: (*text | ' ') == 'g' ? 30
				       : 0;
	return (shift || !*text) && bytes <= HEAP_DISTANCE_MAX >> shift ? bytes << shift : 0;
}

void sampling__init(void)
{
	at_fork_fn *at_fork = glibc_at_fork ?: musl_at_fork;
	struct timespec now = {0};

	clock_gettime(CLOCK_MONOTONIC, &now);
	random_state = coarse_time() ^ (uint64_t)now.tv_nsec << 32 ^ (uintptr_t)&now;
	distance = parse_distance(getenv(HEAP_DISTANCE_VARIABLE) ?: "") ?: HEAP_DISTANCE_DEFAULT;
	if (distance < HEAP_DISTANCE_DEFAULT)
		sample_cost = SAMPLE_COST_NS * distance / HEAP_DISTANCE_DEFAULT;
	if (sample_cost < SAMPLE_COST_MIN_NS)
		sample_cost = SAMPLE_COST_MIN_NS;
	bytes_left = 0;
	if (at_fork)
		at_fork(before_fork, NULL, after_fork_in_child, NULL);
	/* exit() runs its thread's destructors before all others. */
	if (at_thread_exit)
		at_thread_exit(begin_exit, NULL, &is_exiting);
	/* A program that embeds Python may go on without it. */
	if (!strncmp(program_invocation_short_name ?: "", "python", strlen("python")))
		python_is_ending = new_python_is_ending ?: old_python_is_ending;
}
