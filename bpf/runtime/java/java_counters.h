/* Adds a JVM's counters to its sample. */
#pragma once

#include "bpf/runtime/java/java_messages.h"
#include "bpf/sample/sample_room.h"

static __always_inline __u32 add_java_counters(__u64 at, const struct runtime_entry *entry)
{
	struct sample_message *sample = sample_room();
	__u64 *values;

	KEEP(at);
	if (!entry || !sample || at > most_frame_bytes() - sizeof(struct java_counters))
		return 0;
	values = (void *)(sample + 1) + at;
	for (unsigned int i = 0; i < sizeof(struct java_counters) / sizeof(*values); i++)
		if (bpf_probe_read_user(&values[i], sizeof(*values), (void *)entry->data[i]) &&
		    entry->data[i])
			return 0;
	return sizeof(struct java_counters);
}
