#include "elf/cfi.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <zstd.h>

#include "base/macros.h"
#include "base/radix_sort.h"
#include "elf/mapped_file.h"

#define RECORD_SIZE_MAX (1U << 20)
#define AUGMENTATION_MAX 8
#define COMPRESSED_BY_ZSTD 2 /* ELFCOMPRESS_ZSTD, which older headers lack */
#define EH_FRAME_HEADER_SIZE 12
#define ENTRIES_PER_STRETCH 4
#define MAPPED_MIN (256U << 10) /* a copy would take longer than the reading */

static uint64_t offset_of(const struct cfi *cfi, const struct byte_reader *in)
{
	return (uintptr_t)in->at - (uintptr_t)cfi->section.data;
}

static uint64_t read_pointer(const struct cfi *cfi, struct byte_reader *in, uint8_t encoding)
{
	uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? cfi->address + offset_of(cfi, in) : 0;

	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
		return base + byte_reader__unsigned(in, cfi->word_size);
	case DW_EH_PE_sdata4:
		return base + (uint64_t)byte_reader__signed(in, 4);
	case DW_EH_PE_udata4:
		return base + byte_reader__unsigned(in, 4);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return base + byte_reader__unsigned(in, 8);
	default:
		in->failed = true;
		return 0;
	}
}

/* What follows the length of the record at @offset. The 64-bit format is not read. */
static struct byte_reader open_record(const struct cfi *cfi, uint64_t offset)
{
	struct byte_reader in = byte_reader__at(cfi->section.data, cfi->section.size, offset);
	uint64_t length = byte_reader__unsigned(&in, 4);

	in.failed |= length > RECORD_SIZE_MAX;
	return byte_reader__take(&in, length);
}

static uint64_t common_id(const struct cfi *cfi)
{
	return cfi->format == CFI_EH_FRAME ? 0 : UINT32_MAX;
}

static bool read_augmentation(const struct cfi *cfi, const char *letters, struct byte_reader data,
			      struct cfi_common *common)
{
	for (; *letters; letters++) {
		if (*letters == 'R')
			common->pointer_encoding = byte_reader__byte(&data);
		else if (*letters == 'S')
			common->signal = true;
		else if (*letters == 'L')
			byte_reader__byte(&data);
		else if (*letters == 'P')
			read_pointer(cfi, &data, byte_reader__byte(&data));
		else if (*letters != 'B' && *letters != 'G') /* arm64's second key, and tags */
			return false;
	}
	return !data.failed && (common->pointer_encoding & 0xf0) <= DW_EH_PE_pcrel;
}

static bool read_common(const struct cfi *cfi, uint64_t offset, struct cfi_common *common)
{
	struct byte_reader in = open_record(cfi, offset);
	uint64_t id = byte_reader__unsigned(&in, 4), return_register;
	char letters[AUGMENTATION_MAX + 1] = "";
	uint8_t version = byte_reader__byte(&in);

	for (int i = 0; i < AUGMENTATION_MAX && (letters[i] = (char)byte_reader__byte(&in));)
		i++;
	if (version >= 4)
		byte_reader__take(&in, 2); /* the sizes of addresses and segments */
	*common = (struct cfi_common){.code_unit = byte_reader__uleb(&in)};
	common->data_unit = byte_reader__sleb(&in);
	return_register = version == 1 ? byte_reader__byte(&in) : byte_reader__uleb(&in);
	common->return_register = (uint8_t)return_register;
	common->has_augmentation = *letters == 'z';
	if (id != common_id(cfi) || return_register > UINT8_MAX || letters[AUGMENTATION_MAX - 1] ||
	    (*letters && !common->has_augmentation))
		return false;
	if (common->has_augmentation &&
	    !read_augmentation(cfi, letters + 1, byte_reader__take(&in, byte_reader__uleb(&in)),
			       common))
		return false;
	common->instructions = in;
	return !in.failed;
}

bool cfi__describe(const struct cfi *cfi, uint64_t offset, struct cfi_description *found)
{
	struct byte_reader in = open_record(cfi, offset);
	uint64_t id = byte_reader__unsigned(&in, 4);
	uint64_t common_at = cfi->format == CFI_EH_FRAME ? offset + 4 - id : id;

	if (in.failed || id == common_id(cfi) || common_at >= cfi->section.size)
		return false;
	if (found->common_at != common_at + 1)
		found->common_at = read_common(cfi, common_at, &found->common) ? common_at + 1 : 0;
	if (!found->common_at)
		return false;
	found->start = read_pointer(cfi, &in, found->common.pointer_encoding);
	found->size = read_pointer(cfi, &in, found->common.pointer_encoding & 0x0f);
	if (found->common.has_augmentation)
		byte_reader__take(&in, byte_reader__uleb(&in));
	found->instructions = in;
	return !in.failed;
}

static uint64_t start_of(const void *entry)
{
	return ((const struct cfi_entry *)entry)->start;
}

/* A search of all the entries of a compiler would miss the CPU's cache at almost every step. */
static int index_stretches(struct cfi *cfi)
{
	const size_t count = cfi->entries.count;
	const uint64_t last = count ? cfi->entries.items[count - 1].start : 0;
	uint32_t entry = 0;

	while (last >> cfi->shift > count / ENTRIES_PER_STRETCH)
		cfi->shift++;
	if (array__reserve(&cfi->before, (last >> cfi->shift) + 2))
		return -ENOMEM;
	for (uint64_t stretch = 0; stretch <= (last >> cfi->shift) + 1; stretch++) {
		while (entry < count && cfi->entries.items[entry].start < stretch << cfi->shift)
			entry++;
		cfi->before.items[cfi->before.count++] = entry;
	}
	return 0;
}

/* With all the readers inlined, their state stays in registers, and this takes half the time. */
__attribute__((flatten)) int cfi__index(struct cfi *cfi)
{
	struct cfi_description found = {0};
	struct byte_reader record;

	if (cfi->section.size > INT32_MAX)
		return 0;
	for (uint64_t at = 0; !(record = open_record(cfi, at)).failed && record.at != record.end;
	     at = (uintptr_t)record.end - (uintptr_t)cfi->section.data) {
		/* A linker gives the functions that it discards an address of 0. */
		if (!cfi__describe(cfi, at, &found) || !found.start || !found.size ||
		    found.start - cfi->base > UINT32_MAX || found.size > UINT32_MAX)
			continue;
		if (array__push(&cfi->entries, ((struct cfi_entry){found.start - cfi->base,
								   found.size, (uint32_t)at})))
			return -ENOMEM;
	}
	return radix_sort(&cfi->entries, start_of) ?: index_stretches(cfi);
}

const struct cfi_entry *cfi__entry_at(const struct cfi *cfi, uint64_t address)
{
	const uint64_t offset = address - cfi->base;
	const struct cfi_entry *entry;
	const uint32_t *before;
	uint32_t first;

	if (!cfi->entries.count || !cfi->before.count)
		return NULL;
	before = &cfi->before.items[MIN(offset >> cfi->shift, cfi->before.count - 2)];
	/* The function may have begun in an earlier stretch. */
	first = before[0] - (before[0] > 0);
	entry = &cfi->entries.items[first];
	for (size_t left = before[1] - first; left > 1; left -= left / 2)
		entry += entry[left / 2].start <= offset ? left / 2 : 0;
	return offset - entry->start < entry->size ? entry : NULL;
}

/* The address of .eh_frame that an .eh_frame_hdr at @address gives, or 0. */
static uint64_t address_in_header(const struct buffer *header, uint64_t address, uint8_t word_size)
{
	const struct cfi cfi = {.word_size = word_size, .address = address, .section = *header};
	struct byte_reader in = byte_reader__at(header->data, header->size, 0);
	uint64_t versions = byte_reader__unsigned(&in, 4);

	address = read_pointer(&cfi, &in, (uint8_t)(versions >> 8));
	return in.failed ? 0 : address;
}

/* Without section headers, the loader's own pointer leads to it. Its end marks itself. */
static int find_eh_frame(const struct elf_file *file, uint8_t word_size, GElf_Shdr *section)
{
	struct buffer header = {0};
	uint64_t address = 0;
	int ret = 0;

	if (elf_file__section(file, ".eh_frame", section))
		return 0;
	if (elf_file__next_extent(file, PT_GNU_EH_FRAME, 0, &(int){0}, section)) {
		section->sh_size = EH_FRAME_HEADER_SIZE;
		ret = elf_file__copy(file, section, &header);
		address = address_in_header(&header, section->sh_addr, word_size);
		buffer__release(&header);
	}
	for (int next = 0; address && elf_file__next_extent(file, PT_LOAD, 0, &next, section);) {
		uint64_t skipped = address - section->sh_addr;

		if (skipped < section->sh_size) {
			*section = (GElf_Shdr){.sh_addr = address,
					       .sh_offset = section->sh_offset + skipped,
					       .sh_size = section->sh_size - skipped};
			return ret;
		}
	}
	*section = (GElf_Shdr){0};
	return ret;
}

/* libelf cannot before version 0.189, nor unless it was built to. */
static int expand_zstd(const struct elf_file *file, Elf_Scn *section, size_t size,
		       struct buffer *into)
{
	const size_t head = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);
	Elf_Data *packed = elf_rawdata(section, NULL);
	void *room = buffer__reserve(into, size);

	if (room && packed && packed->d_size > head &&
	    ZSTD_decompress(room, size, (char *)packed->d_buf + head, packed->d_size - head) ==
		    size)
		into->size = size;
	return buffer__status(into);
}

static int read_debug_frame(const struct elf_file *file, struct buffer *into)
{
	GElf_Shdr header;
	GElf_Chdr packed;
	Elf_Scn *section = elf_file__section(file, ".debug_frame", &header);
	Elf_Data *data;

	if (into->size || !section || header.sh_size > ELF_COPY_MAX)
		return 0;
	if (gelf_getchdr(section, &packed) && packed.ch_size <= ELF_COPY_MAX) {
		if (packed.ch_type == COMPRESSED_BY_ZSTD)
			return expand_zstd(file, section, packed.ch_size, into);
		elf_compress(section, 0, 0);
	}
	data = elf_file__contents(section);
	if (data)
		buffer__append(into, data->d_buf, data->d_size);
	return buffer__status(into);
}

static struct cfi empty_for(const struct elf_file *file, enum cfi_format format)
{
	GElf_Shdr code = {0};

	elf_file__next_extent(file, PT_LOAD, PF_X, &(int){0}, &code);
	return (struct cfi){format, elf_file__word_size(file), .base = code.sh_addr};
}

int cfi__read_eh_frame(struct cfi *cfi, const struct elf_file *file)
{
	GElf_Shdr section;
	int ret;

	*cfi = empty_for(file, CFI_EH_FRAME);
	ret = find_eh_frame(file, cfi->word_size, &section);
	cfi->address = section.sh_addr;
	return ret ?: elf_file__copy(file, &section, &cfi->section) ?: cfi__index(cfi);
}

int cfi__read_bounds(struct cfi *cfi, const struct elf_file *file)
{
	GElf_Shdr section;
	char *mapped;
	int ret;

	*cfi = empty_for(file, CFI_EH_FRAME);
	ret = find_eh_frame(file, cfi->word_size, &section);
	cfi->address = section.sh_addr;
	if (ret)
		return ret;
	mapped = elf_file__stored_size(file, &section) >= MAPPED_MIN ? elf_file__map(file) : NULL;
	if (!mapped) {
		ret = elf_file__copy(file, &section, &cfi->section) ?: cfi__index(cfi);
		buffer__release(&cfi->section);
		return ret;
	}
	cfi->section = (struct buffer){mapped + section.sh_offset, .size = section.sh_size};
	ret = cfi__index(cfi);
	cfi->section = (struct buffer){0};
	munmap(mapped, file->size + 1);
	return ret;
}

int cfi__read_debug_frame(struct cfi *cfi, const struct elf_file *file,
			  const struct elf_file *debug)
{
	*cfi = empty_for(file, CFI_DEBUG_FRAME);
	return read_debug_frame(file, &cfi->section) ?: read_debug_frame(debug, &cfi->section) ?: cfi__index(cfi);
}

size_t cfi__bytes(const struct cfi *cfi)
{
	return cfi->section.room + cfi->entries.room * sizeof(struct cfi_entry) +
	       cfi->before.room * sizeof(uint32_t);
}

void cfi__release(struct cfi *cfi)
{
	buffer__release(&cfi->section);
	free(cfi->entries.items);
	free(cfi->before.items);
}
