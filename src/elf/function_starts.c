#include "elf/function_starts.h"

#include <dwarf.h>
#include <string.h>

#define HEAD_SIZE 12
#define ENTRY_SIZE 8

struct function_starts function_starts__find(const struct elf_file *file)
{
	static const uint8_t usual[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
					DW_EH_PE_datarel | DW_EH_PE_sdata4};
	GElf_Shdr header;
	Elf_Data *data = elf_file__contents(elf_file__section(file, ".eh_frame_hdr", &header));

	if (!data || data->d_size < HEAD_SIZE || memcmp(data->d_buf, usual, sizeof(usual)) != 0)
		return (struct function_starts){0};
	return (struct function_starts){(char *)data->d_buf + HEAD_SIZE,
					(data->d_size - HEAD_SIZE) / ENTRY_SIZE, header.sh_addr};
}

static uint64_t start_at(const struct function_starts *starts, size_t index)
{
	int32_t distance;

	memcpy(&distance, starts->entries + index * ENTRY_SIZE, sizeof(distance));
	return starts->base + (uint64_t)distance;
}

uint64_t function_starts__next(const struct function_starts *starts, uint64_t address)
{
	size_t low = 0, high = starts->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (start_at(starts, middle) > address)
			high = middle;
		else
			low = middle + 1;
	}
	return low < starts->count ? start_at(starts, low) : UINT64_MAX;
}
