#include "runtime/java/jvm_memory.h"

#include "base/macros.h"

#define SMALLEST_PAGE 4096

uint64_t jvm_memory__number(const struct jvm_memory *memory, uint64_t address, unsigned int size)
{
	uint64_t value = 0;

	return address && jvm_memory__read(memory, address, &value, size) ? value : 0;
}

size_t jvm_memory__read_some(const struct jvm_memory *memory, uint64_t address, void *into,
			     size_t size)
{
	size_t in_page = SMALLEST_PAGE - address % SMALLEST_PAGE;

	if (jvm_memory__read(memory, address, into, size))
		return size;
	return in_page < size && jvm_memory__read(memory, address, into, in_page) ? in_page : 0;
}

char *jvm_memory__string(const struct jvm_memory *memory, uint64_t address, char *into, size_t size)
{
	into[address ? jvm_memory__read_some(memory, address, into, size - 1) : 0] = 0;
	return into;
}

bool jvm_struct__read(struct jvm_struct *copy, const struct jvm_memory *memory, uint64_t address,
		      uint64_t size)
{
	copy->size = 0;
	if (address)
		copy->size = jvm_memory__read_some(memory, address, copy->bytes,
						   MIN(size, sizeof(copy->bytes)));
	return copy->size;
}
