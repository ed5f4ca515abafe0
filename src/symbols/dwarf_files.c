#include "symbols/dwarf_files.h"

#include <dwarf.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/regular_file.h"

#define RNGLISTS_HEADER_SIZE 12

uint64_t die__number(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) ? 0 : number;
}

const char *die__string(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

static int open_in(const char *directory, const char *name)
{
	return regular_file__openf("%s/%s", *name == '/' ? "" : directory, name);
}

static void tell_found(const struct dwarf_files *files, const char *name, const struct build_id *id,
		       int fd)
{
	lookup_observer__tell(&files->observer,
			      &(struct lookup_result){.name = name, id, CACHE_DEBUG, .fd = fd});
}

/* Takes over @fd. Returns -ENOENT unless it is an ELF file. Close @file either way. */
static int open_elf(struct elf_file *file, int fd)
{
	int ret = elf_file__open(file, fd);

	return ret && ret != -ENOMEM ? -ENOENT : ret;
}

static int read_dwz(struct dwarf_files *files, int fd, const struct build_id *id)
{
	struct elf_file file = {0};
	int ret = open_elf(&file, fd);

	if (!ret)
		ret = build_id__equal(&file.id, id)
			      ? debug_sections__read(&files->shared, &file, false)
			      : -ENOENT;
	if (!ret)
		tell_found(files, "[dwz]", id, file.fd);
	elf_file__close(&file);
	return ret;
}

static int read_package(struct dwarf_files *files, const struct image_info *image)
{
	const struct build_id id = lookup_key__of_dwarf(image, DWARF_FILE_DWP);
	struct elf_file file = {0};
	int fd = lookup_place__open(&files->origin, &id, CACHE_DEBUG), ret;

	ret = open_elf(&file, fd < 0 ? regular_file__openf("%s.dwp", image->name) : fd)
		      ?: debug_sections__read(&files->package, &file, true);
	if (!ret)
		tell_found(files, "[dwp]", &id, file.fd);
	elf_file__close(&file);
	return ret;
}

static void directory_of(int fd, char path[static PATH_MAX])
{
	char link[32], *slash;
	ssize_t length;

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	length = readlink(link, path, PATH_MAX - 1);
	slash = memrchr(path, '/', (size_t)MAX(length, 0));
	*(slash ?: path) = '\0';
}

/* .gnu_debugaltlink holds a path, which may be relative to its own file, and then a build ID. */
static int read_shared(struct dwarf_files *files, const struct elf_file *file,
		       const struct lookup_config *config)
{
	char path[PATH_MAX], link[CACHE_LINK_SIZE];
	struct build_id id = {0};
	GElf_Shdr header;
	Elf_Data *data = elf_file__contents(elf_file__section(file, ".gnu_debugaltlink", &header));
	const char *name = data ? data->d_buf : "";
	size_t length = data ? strnlen(name, data->d_size) + 1 : 0;
	int ret;

	if (!data || length >= data->d_size)
		return 0;
	id.size = (uint8_t)MIN(data->d_size - length, BUILD_ID_MAX);
	memcpy(id.bytes, name + length, id.size);
	directory_of(file->fd, path);
	const int places[] = {
		lookup_places__open(&config->places, &id, CACHE_DEBUG),
		regular_file__openf("%s/%s.debug", config->debug_dir,
				    cache_layout__link(&id, link)),
		open_in(path, name),
		open_in(files->directory, name),
		regular_file__openf("%s/%s", config->debug_dir,
				    strstr(name, ".dwz/") ?: basename(name)),
	};

	ret = -ENOENT;
	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		if (ret == -ENOENT)
			ret = read_dwz(files, places[i], &id);
		else if (places[i] >= 0)
			close(places[i]);
	if (ret == -ENOENT && config->debuginfod)
		ret = read_dwz(
			files,
			debuginfod__open(config->debuginfod, DEBUGINFOD_DEBUG_FILE, &id, name),
			&id);
	return ret == -ENOENT ? 0 : ret;
}

int dwarf_files__read(struct dwarf_files *files, const struct binary *binary,
		      const struct elf_file *file, const struct lookup_config *config)
{
	const char *path = binary->image->name;
	int ret;

	*files = (struct dwarf_files){.directory = strndup(path, (size_t)(basename(path) - path)),
				      .code.start = UINT64_MAX,
				      .origin = config->places.origin,
				      .observer = config->observer};
	if (!files->directory)
		return -ENOMEM;
	for (size_t i = 0; i < binary->layout.segments.count; i++) {
		const struct code_segment *segment = &binary->layout.segments.items[i];

		files->code.start = MIN(files->code.start, segment->address);
		files->code.end = MAX(files->code.end, segment->address + segment->size);
	}
	ret = debug_sections__read(&files->own, file, false) ?: read_shared(files, file, config);
	if (!ret && files->own.bytes[DEBUG_ADDR].size)
		ret = read_package(files, &binary->image->info);
	return ret == -ENOENT ? 0 : ret;
}

void dwarf_files__release(struct dwarf_files *files)
{
	debug_sections__release(&files->own);
	debug_sections__release(&files->shared);
	debug_sections__release(&files->package);
	free(files->directory);
}

static struct debug_bytes slice(struct debug_bytes bytes, uint64_t offset, uint64_t size)
{
	if (offset >= bytes.size)
		return (struct debug_bytes){0};
	return (struct debug_bytes){bytes.data + offset, MIN(size, bytes.size - offset)};
}

static uint64_t word_at(struct debug_bytes bytes, uint64_t offset, unsigned int size)
{
	struct byte_reader in = debug_bytes__at(bytes, offset);

	return byte_reader__unsigned(&in, size);
}

/*
 * A package's index has a header, the IDs, their rows, a heading for each column, and two tables:
 * where each unit's part of each section starts, and how long it is.
 */
static bool find_in_package(const struct debug_sections *package, uint64_t id,
			    struct debug_bytes *bytes)
{
	const struct debug_bytes index = package->bytes[DEBUG_CU_INDEX];
	uint64_t version = word_at(index, 0, 2), columns = word_at(index, 4, 4);
	uint64_t units = word_at(index, 8, 4), slots = MIN(word_at(index, 12, 4), index.size);
	uint64_t headings = 16 + 12 * slots, row = 0;

	for (uint64_t slot = 0; !row && slot < slots; slot++)
		if (word_at(index, 16 + 8 * slot, 8) == id)
			row = word_at(index, 16 + 8 * slots + 4 * slot, 4);
	memcpy(bytes, package->bytes, sizeof(package->bytes));
	for (uint64_t column = 0; row && column < MIN(columns, 16); column++) {
		uint64_t kind = word_at(index, headings + 4 * column, 4);
		uint64_t cell = headings + 4 * (row * columns + column);
		enum debug_section section = kind == 1			 ? DEBUG_INFO
					     : kind == 3		 ? DEBUG_ABBREV
					     : kind == 6		 ? DEBUG_STR_OFFSETS
					     : kind == 8 && version >= 5 ? DEBUG_RNGLISTS
									 : DEBUG_CU_INDEX;

		bytes[section] = slice(bytes[section], word_at(index, cell, 4),
				       word_at(index, cell + 4 * units * columns, 4));
	}
	return row;
}

/* DWARF 5 has it in the unit's header, and the GNU extension to DWARF 4 in an attribute. */
static uint64_t id_of(Dwarf_Die *root)
{
	uint64_t id = 0;

	dwarf_cu_info(root->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
	return id ?: die__number(root, DW_AT_GNU_dwo_id);
}

/* Adds to ->bytes what the linker had to relocate, and so stayed in the binary. */
static int open_view(struct split_unit *unit, const struct dwarf_files *files, Dwarf_Die *skeleton)
{
	const struct debug_bytes *own = files->own.bytes;
	Dwarf_CU *next = NULL;
	int ret;

	unit->bytes[DEBUG_ADDR] = slice(own[DEBUG_ADDR],
					die__number(skeleton, DW_AT_addr_base)
						?: die__number(skeleton, DW_AT_GNU_addr_base),
					SIZE_MAX);
	unit->bytes[DEBUG_RANGES] =
		slice(own[DEBUG_RANGES], die__number(skeleton, DW_AT_GNU_ranges_base), SIZE_MAX);
	dwarf_view__close(&unit->view);
	ret = dwarf_view__open(&unit->view, unit->bytes, true);
	while (!ret &&
	       !dwarf_get_units(unit->view.dwarf, next, &next, NULL, NULL, &unit->root, NULL))
		if (dwarf_tag(&unit->root) == DW_TAG_compile_unit &&
		    id_of(&unit->root) == id_of(skeleton))
			return 0;
	return ret ?: -ENOENT;
}

/* Takes over @fd. */
static int open_dwo(struct split_unit *unit, const struct dwarf_files *files, Dwarf_Die *skeleton,
		    int fd)
{
	const struct build_id id = lookup_key__of_number(id_of(skeleton));
	struct elf_file file = {0};
	int ret;

	debug_sections__release(&unit->dwo);
	ret = open_elf(&file, fd) ?: debug_sections__read(&unit->dwo, &file, true);
	memcpy(unit->bytes, unit->dwo.bytes, sizeof(unit->bytes));
	ret = ret ?: open_view(unit, files, skeleton);
	if (!ret)
		tell_found(files, "[dwo]", &id, file.fd);
	elf_file__close(&file);
	return ret;
}

int split_unit__open(struct split_unit *unit, const struct dwarf_files *files, Dwarf_Die *skeleton)
{
	const char *name =
		die__string(skeleton, DW_AT_dwo_name) ?: die__string(skeleton, DW_AT_GNU_dwo_name);
	const struct build_id id = lookup_key__of_number(id_of(skeleton));
	int ret = -ENOENT;

	*unit = (struct split_unit){0};
	if (!name)
		return ret;
	dwarf_lowpc(skeleton, &unit->base);
	if (find_in_package(&files->package, id_of(skeleton), unit->bytes))
		ret = open_view(unit, files, skeleton);
	if (ret == -ENOENT)
		ret = open_dwo(unit, files, skeleton,
			       lookup_place__open(&files->origin, &id, CACHE_DEBUG));
	if (ret == -ENOENT)
		ret = open_dwo(unit, files, skeleton,
			       open_in(die__string(skeleton, DW_AT_comp_dir) ?: ".", name));
	if (ret == -ENOENT)
		ret = open_dwo(unit, files, skeleton, open_in(files->directory, name));
	if (ret == -ENOENT)
		ret = open_dwo(unit, files, skeleton, open_in(files->directory, basename(name)));
	return ret;
}

void split_unit__close(struct split_unit *unit)
{
	dwarf_view__close(&unit->view);
	debug_sections__release(&unit->dwo);
}

/*
 * libdw takes the base from its caller only in the middle of a list, so a list of DWARF 5 is
 * entered by its offset. In DWARF 4 every range counts from the base, which can be added
 * afterwards.
 */
ptrdiff_t split_unit__ranges(const struct split_unit *unit, Dwarf_Die *die, ptrdiff_t offset,
			     Dwarf_Addr *base, struct span *range)
{
	Dwarf_Attribute list;
	Dwarf_Word index;

	if (!dwarf_attr(die, DW_AT_ranges, &list))
		return dwarf_ranges(die, offset, base, &range->start, &range->end);
	if (!offset && list.form == DW_FORM_rnglistx && !dwarf_formudata(&list, &index)) {
		offset = RNGLISTS_HEADER_SIZE + (ptrdiff_t)word_at(unit->bytes[DEBUG_RNGLISTS],
								   RNGLISTS_HEADER_SIZE + 4 * index,
								   4);
		*base = unit->base;
	}
	offset = dwarf_ranges(die, offset, base, &range->start, &range->end);
	if (list.form != DW_FORM_rnglistx && !*base)
		*range = (struct span){range->start + unit->base, range->end + unit->base};
	return offset;
}
