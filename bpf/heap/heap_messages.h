/* What the program on the heap and the loader share. */
#pragma once

#include "bpf/messages.h"
#include "src/event/heap/heap_facts.h"

/* In memory that both sides write. */
struct heap_control {
	__u64 last_lost_release; /* its time, or 0 */
	__u8 allocated_event, freed_event; /* indexes among the sampled events */
	__u8 following;
};

/* The detail of a sample message, whose peer is the address. The library could say anything. */
struct heap_signal {
	__u64 size;
	__u32 distance, serial;
	__u32 action; /* an enum heap_action */
	__u32 thinning; /* how often the chance of this sample was halved */
};
