/* HotSpot's compressed numbers, in which it keeps tables of lines and of inlined calls. */
#pragma once

#include "elf/byte_reader.h"

/* Up to five bytes, of which the last has a value below 192. From JDK 20, none of them is 0. */
static inline uint32_t vm_number__unsigned(struct byte_reader *in, unsigned int version)
{
	uint32_t sum = 0, excluded = version >= 20;

	for (unsigned int i = 0; i < 5; i++) {
		uint32_t byte = byte_reader__byte(in);

		sum += (byte - excluded) << 6 * i;
		if (byte < 192)
			break;
	}
	return sum;
}

/* Two's complement, so that arithmetic on it wraps. */
static inline uint32_t vm_number__signed(struct byte_reader *in, unsigned int version)
{
	uint32_t value = vm_number__unsigned(in, version);

	return value >> 1 ^ -(value & 1);
}
