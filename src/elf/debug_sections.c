/*
 * Given a file, libdw would read and decompress every section, the large ones on variables too, and
 * do so again for each thread. So the sections are read here, and libdw gets an ELF file in memory
 * that only points to them.
 */
#include "elf/debug_sections.h"

#include <endian.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "elf/mapped_file.h"

#define MAPPED_MIN (4U << 20)
#define EXPANSION_MAX 1032 /* zlib's limit, and far more than zstd reaches on real DWARF */
#define COMPRESSED_BY_ZSTD 2 /* ELFCOMPRESS_ZSTD, which older headers lack */
#define NAME_SIZE 32

static const char *const names[DEBUG_SECTIONS] = {
	[DEBUG_INFO] = "info",	       [DEBUG_ABBREV] = "abbrev",
	[DEBUG_LINE] = "line",	       [DEBUG_LINE_STR] = "line_str",
	[DEBUG_STR] = "str",	       [DEBUG_STR_OFFSETS] = "str_offsets",
	[DEBUG_ADDR] = "addr",	       [DEBUG_RANGES] = "ranges",
	[DEBUG_RNGLISTS] = "rnglists", [DEBUG_CU_INDEX] = "cu_index",
};

struct stored_section {
	const struct elf_file *file;
	GElf_Shdr header;
	uint32_t compression; /* 0 for none */
	uint64_t at; /* the next byte to read */
	uint64_t size; /* when expanded */
};

static size_t read_next(struct stored_section *stored, void *into, size_t size)
{
	size_t got = elf_file__read(stored->file, &stored->header, stored->at, into, size);

	stored->at += got;
	return got;
}

/* The GNU way of old: the name starts with .zdebug, and the bytes with "ZLIB" and the size. */
static bool read_compression(struct stored_section *stored, bool gnu)
{
	bool wide = stored->file->header.e_ident[EI_CLASS] == ELFCLASS64;
	uint8_t bytes[sizeof(Elf64_Chdr)];
	size_t size = wide && !gnu ? sizeof(Elf64_Chdr) : sizeof(Elf32_Chdr);
	struct byte_reader in = byte_reader__at(bytes, read_next(stored, bytes, size), 0);

	stored->compression = (uint32_t)byte_reader__unsigned(&in, wide && !gnu ? 8 : 4);
	stored->size = byte_reader__unsigned(&in, wide || gnu ? 8 : 4);
	if (gnu) {
		stored->compression = ELFCOMPRESS_ZLIB;
		stored->size = be64toh(stored->size);
	}
	return !in.failed && stored->size && stored->size / EXPANSION_MAX <= stored->header.sh_size;
}

static bool find(struct stored_section *stored, const struct elf_file *file,
		 enum debug_section section, bool split)
{
	*stored = (struct stored_section){.file = file};
	for (int gnu = 0; gnu < 2; gnu++) {
		char name[NAME_SIZE];
		bool compressed;

		snprintf(name, sizeof(name), ".%sdebug_%s%s", gnu ? "z" : "", names[section],
			 split && section != DEBUG_CU_INDEX ? ".dwo" : "");
		if (!elf_file__section(file, name, &stored->header))
			continue;
		compressed = gnu || (stored->header.sh_flags & SHF_COMPRESSED);
		stored->header.sh_flags = 0;
		stored->size = stored->header.sh_size;
		return stored->size && stored->header.sh_type != SHT_NOBITS &&
		       stored->size <= file->size &&
		       stored->header.sh_offset <= file->size - stored->size &&
		       (!compressed || read_compression(stored, gnu));
	}
	return false;
}

bool debug_sections__exist(const struct elf_file *file)
{
	struct stored_section stored;

	return file->elf && find(&stored, file, DEBUG_INFO, false);
}

static bool expand_zlib(const void *packed, size_t packed_size, void *into, size_t size)
{
	struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();
	bool whole = state && libdeflate_zlib_decompress(state, packed, packed_size, into, size,
							 NULL) == LIBDEFLATE_SUCCESS;

	libdeflate_free_decompressor(state);
	return whole;
}

/* All at once, which is nearly three times as fast as a stream through zlib. */
static int expand(struct stored_section *stored, void *into)
{
	const size_t size = stored->header.sh_size - stored->at;
	void *packed = malloc(size + 1);
	bool whole;

	if (!packed)
		return -ENOMEM;
	whole = read_next(stored, packed, size) == size &&
		(stored->compression == ELFCOMPRESS_ZLIB
			 ? expand_zlib(packed, size, into, stored->size)
			 : ZSTD_decompress(into, stored->size, packed, size) == stored->size);
	free(packed);
	return whole ? 0 : -EINVAL;
}

static int copy(struct stored_section *stored, void *into)
{
	if (stored->compression == ELFCOMPRESS_ZLIB || stored->compression == COMPRESSED_BY_ZSTD)
		return expand(stored, into);
	return !stored->at && read_next(stored, into, stored->size) == stored->size ? 0 : -EINVAL;
}

static bool map(struct debug_sections *sections, const struct elf_file *file)
{
	if (sections->mapped)
		return true;
	sections->fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
	if (sections->fd < 0)
		return false;
	if (!fstat(sections->fd, &sections->status) &&
	    (uint64_t)sections->status.st_size == file->size)
		sections->mapped = elf_file__map(file);
	if (!sections->mapped)
		close(sections->fd);
	return sections->mapped;
}

static int read_section(struct debug_sections *sections, enum debug_section section,
			struct stored_section *stored)
{
	struct debug_bytes bytes = {.size = stored->size};
	uint8_t *copied = NULL;

	if (!stored->at && stored->size >= MAPPED_MIN && map(sections, stored->file)) {
		bytes.data = (const uint8_t *)sections->mapped + stored->header.sh_offset;
	} else {
		int ret;

		bytes.data = sections->copies[section] = copied = malloc(stored->size + 1);
		ret = copied ? copy(stored, copied) : -ENOMEM;
		if (ret) /* a huge size is more likely to be damage */
			return ret == -ENOMEM && stored->size < MAPPED_MIN ? ret : 0;
	}
	/* A string without an end is part of a name, which could be another function's. */
	while ((section == DEBUG_STR || section == DEBUG_LINE_STR) && bytes.size &&
	       bytes.data[bytes.size - 1])
		bytes.size--;
	if (copied)
		copied[bytes.size] = '\0';
	sections->bytes[section] = bytes;
	return 0;
}

int debug_sections__read(struct debug_sections *sections, const struct elf_file *file, bool split)
{
	struct stored_section stored;
	int ret = 0;

	*sections = (struct debug_sections){0};
	if (file->header.e_ident[EI_DATA] != ELFDATA2LSB)
		return 0;
	for (enum debug_section section = 0; !ret && section < DEBUG_SECTIONS; section++)
		if (find(&stored, file, section, split))
			ret = read_section(sections, section, &stored);
	return ret;
}

void debug_sections__release(struct debug_sections *sections)
{
	for (size_t i = 0; i < DEBUG_SECTIONS; i++)
		free(sections->copies[i]);
	if (sections->mapped) {
		munmap(sections->mapped, (size_t)sections->status.st_size + 1);
		close(sections->fd);
	}
	*sections = (struct debug_sections){0};
}

bool debug_sections__unchanged(const struct debug_sections *sections)
{
	struct stat now;

	return !sections->mapped ||
	       (!fstat(sections->fd, &now) && now.st_size == sections->status.st_size &&
		clock__stamp(now.st_mtim) == clock__stamp(sections->status.st_mtim));
}

void debug_sections__page_out(const struct debug_sections *sections)
{
	if (sections->mapped)
		madvise(sections->mapped, (size_t)sections->status.st_size, MADV_DONTNEED);
}

/* Section 1 has the names. The others are empty until libelf is told where their bytes are. */
struct view_headers {
	Elf64_Ehdr file;
	Elf64_Shdr sections[2 + DEBUG_SECTIONS];
	char names[1 + DEBUG_SECTIONS][NAME_SIZE];
};

static void fill_headers(struct view_headers *headers, bool split)
{
	headers->file = (Elf64_Ehdr){.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
						 ELFDATA2LSB, EV_CURRENT},
				     .e_type = ET_DYN,
				     .e_version = EV_CURRENT,
				     .e_shoff = offsetof(struct view_headers, sections),
				     .e_ehsize = sizeof(Elf64_Ehdr),
				     .e_shentsize = sizeof(Elf64_Shdr),
				     .e_shnum = ARRAY_SIZE(headers->sections),
				     .e_shstrndx = 1};
	headers->sections[1] = (Elf64_Shdr){.sh_type = SHT_STRTAB,
					    .sh_offset = offsetof(struct view_headers, names),
					    .sh_size = sizeof(headers->names)};
	for (unsigned int i = 0; i < DEBUG_CU_INDEX; i++) {
		snprintf(headers->names[1 + i], NAME_SIZE, ".debug_%s%s", names[i],
			 split ? ".dwo" : "");
		headers->sections[2 + i] = (Elf64_Shdr){
			.sh_name = (1 + i) * NAME_SIZE, .sh_type = SHT_PROGBITS, .sh_size = 1};
	}
}

int dwarf_view__open(struct dwarf_view *view, const struct debug_bytes *bytes, bool split)
{
	*view = (struct dwarf_view){.headers = calloc(1, sizeof(struct view_headers))};
	if (!view->headers)
		return -ENOMEM;
	fill_headers(view->headers, split);
	view->elf = elf_memory(view->headers, sizeof(struct view_headers));
	for (size_t i = 0; i < DEBUG_CU_INDEX; i++) {
		Elf_Data *data = elf_getdata(elf_getscn(view->elf, 2 + i), NULL);

		if (!data)
			return -ENOMEM;
		data->d_buf = (void *)bytes[i].data;
		data->d_size = bytes[i].size;
	}
	view->dwarf = dwarf_begin_elf(view->elf, DWARF_C_READ, NULL);
	return 0;
}

void dwarf_view__close(struct dwarf_view *view)
{
	dwarf_end(view->dwarf);
	elf_end(view->elf);
	free(view->headers);
	*view = (struct dwarf_view){0};
}
