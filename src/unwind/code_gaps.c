#include "unwind/code_gaps.h"

#include <stdlib.h>
#include <string.h>

#define GAPS_MAX 16384
#define STORED_MAX (16U << 20)
#define PADDING_USUAL 16
#define PADDING_MAX 64
#define DOUBTFUL_MAX (GAPS_MAX / 2)
/* Code keeps frame pointers if it sets up many, and one at least this often, in bytes. */
#define PROLOGUES_MIN 32
#define PROLOGUE_DISTANCE 4096

/* The space that aligns the next function. Reading each of them would be most of the loading. */
static bool looks_like_padding(const GElf_Shdr *section, uint64_t start, uint64_t end)
{
	return end - start < PADDING_MAX && end % 8 == 0 && end - start < (end & -end) &&
	       start != section->sh_addr;
}

static bool keeps_frame_pointers(unsigned int machine, const char *bytes, size_t size)
{
	/* push %rbp; mov %rsp,%rbp */
	static const char prologue[] = {0x55, 0x48, (char)0x89, (char)0xe5};
	const char *end = bytes + size;
	size_t count = 0;

	if (machine != EM_X86_64)
		return true;
	for (; (bytes = memmem(bytes, (size_t)(end - bytes), prologue, sizeof(prologue))); bytes++)
		count++;
	return count >= PROLOGUES_MIN && count > size / PROLOGUE_DISTANCE;
}

int code_gaps__add(struct code_gaps *all, const struct elf_file *file, const GElf_Shdr *section,
		   uint64_t start, uint64_t end)
{
	struct code_gap gap = {start, (uint32_t)(end - start), (uint32_t)all->bytes.size, false};
	char *bytes;

	if (start >= end)
		return 0;
	/* Long padding may be a short function in assembly, unless the binary has very much. */
	if (looks_like_padding(section, start, end) &&
	    (end - start < PADDING_USUAL || ++all->doubtful > DOUBTFUL_MAX))
		return 0;
	if (end - start > STORED_MAX - all->bytes.size || all->gaps.count == GAPS_MAX ||
	    (all->gaps.count && start < all->gaps.items[all->gaps.count - 1].start))
		return 0;
	bytes = buffer__reserve(&all->bytes, gap.size);
	if (!bytes)
		return -ENOMEM;
	if (elf_file__read(file, section, start - section->sh_addr, bytes, gap.size) != gap.size)
		return 0;
	all->bytes.size += gap.size;
	gap.keeps_frame_pointers = keeps_frame_pointers(file->header.e_machine, bytes, gap.size);
	return array__push(&all->gaps, gap);
}

bool code_gaps__find(const struct code_gaps *all, uint64_t address, struct machine_code *code,
		     size_t *offset)
{
	const struct code_gap *gap = all->gaps.items;

	for (size_t left = all->gaps.count; left > 1; left -= left / 2)
		gap += gap[left / 2].start <= address ? left / 2 : 0;
	if (!all->gaps.count || address - gap->start >= gap->size)
		return false;
	*code = (struct machine_code){(const uint8_t *)all->bytes.data + gap->stored_at, gap->size,
				      gap->keeps_frame_pointers};
	*offset = address - gap->start;
	return true;
}

void code_gaps__release(struct code_gaps *all)
{
	free(all->gaps.items);
	buffer__release(&all->bytes);
}
