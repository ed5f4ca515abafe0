/* Reads a JVM's memory. Nothing in it is trusted, and it may change between any two reads. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* No struct of HotSpot's that is read whole is larger. */
#define JVM_STRUCT_MAX 640

struct jvm_memory {
	/* All @size bytes, or false. */
	bool (*read)(void *context, uint64_t address, void *into, size_t size);
	uint64_t (*now)(void *context); /* on the samples' clock */
	void *context;
};

/* A copy of the start of a struct. */
struct jvm_struct {
	size_t size;
	uint8_t bytes[JVM_STRUCT_MAX];
};

static inline bool jvm_memory__read(const struct jvm_memory *memory, uint64_t address, void *into,
				    size_t size)
{
	return !size || memory->read(memory->context, address, into, size);
}

/* An unsigned number of @size bytes, or 0 if it cannot be read. */
uint64_t jvm_memory__number(const struct jvm_memory *memory, uint64_t address, unsigned int size);

static inline uint64_t jvm_memory__pointer(const struct jvm_memory *memory, uint64_t address)
{
	return jvm_memory__number(memory, address, sizeof(uint64_t));
}

/* Reads @size bytes, or fewer if the memory ends first. Returns how many. */
size_t jvm_memory__read_some(const struct jvm_memory *memory, uint64_t address, void *into,
			     size_t size);

/* A C string, cut to fit. Returns @into, which is "" if nothing could be read. */
char *jvm_memory__string(const struct jvm_memory *memory, uint64_t address, char *into,
			 size_t size);

bool jvm_struct__read(struct jvm_struct *copy, const struct jvm_memory *memory, uint64_t address,
		      uint64_t size);

/* An unsigned field of @size bytes, or 0 if the copy does not hold it. */
static inline uint64_t jvm_struct__field(const struct jvm_struct *copy, uint64_t offset,
					 unsigned int size)
{
	uint64_t value = 0;

	if (offset < copy->size && size <= copy->size - offset)
		memcpy(&value, copy->bytes + offset, size);
	return value;
}
