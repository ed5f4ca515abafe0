#include "binary/binary.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/macros.h"
#include "binary/file_version.h"

/* Every address is looked for in each. Linkers make one, and layout optimisers two or three. */
#define CODE_SEGMENTS_MAX 64

struct binary *binary__new(struct image *image)
{
	struct binary *binary = calloc(1, sizeof(*binary));

	if (!binary)
		return NULL;
	binary->image = image__get(image);
	binary->code = image->info.code;
	return binary;
}

void binary__unload(struct binary *binary)
{
	for (size_t i = 0; i < PART_KINDS; i++)
		if (binary->parts[i].data)
			binary->parts[i].loader->free(binary->parts[i].data);
	memset(binary->parts, 0, sizeof(binary->parts));
	free(binary->layout.segments.items);
	binary->layout = (struct binary_layout){0};
	binary->reading_layout = (struct once){0};
}

void binary__free(struct binary *binary)
{
	if (!binary)
		return;
	binary__unload(binary);
	image__put(binary->image);
	buffer__release(&binary->memory);
	free(binary);
}

size_t binary__bytes(const struct binary *binary)
{
	size_t bytes = 0;

	for (size_t i = 0; i < PART_KINDS; i++)
		bytes += binary->parts[i].bytes;
	return bytes;
}

struct image_info binary__describe(const struct binary *binary)
{
	struct image_info info = binary->image->info;

	info.code = binary->code;
	return info;
}

/* One file is read once, however many containers have their own device for it. */
uint64_t binary__hash(const struct image *image)
{
	const struct image_code *code = &image->info.code;
	const struct build_id id = file_version__build_id(&image->info);

	if (!id.size && !code->version)
		return image->hash;
	return hash__bytes(hash__bytes(code->version + code->embedded_at, id.bytes, id.size),
			   image->name, strlen(image->name));
}

bool binary__is_shown_by(const struct binary *binary, const struct image *image)
{
	const struct image_info *a = &binary->image->info, *b = &image->info;
	struct build_id id_a, id_b;

	if (a == b || (!a->build_id.size && !a->code.version))
		return a == b || image_info__equal(a, b);
	id_a = file_version__build_id(a);
	id_b = file_version__build_id(b);
	return a->code.version == b->code.version && a->code.embedded_at == b->code.embedded_at &&
	       build_id__equal(&id_a, &id_b) && !strcmp(a->name, b->name);
}

static int read_layout(struct binary_layout *layout, const struct build_files *files)
{
	const struct elf_file *file = files->main.elf ? &files->main : &files->debug;
	GElf_Phdr code;
	GElf_Shdr text;

	layout->unusable = files->missing;
	layout->changed_at = files->changed_at;
	layout->presumed = files->presumed;
	if (!file->elf)
		return 0;
	layout->fixed = file->header.e_type == ET_EXEC;
	layout->debug_only = !files->main.elf;
	layout->wide = file->header.e_ident[EI_CLASS] == ELFCLASS64;
	for (int next = 0; layout->segments.count < CODE_SEGMENTS_MAX &&
			   elf_file__next_segment(file, PT_LOAD, PF_X, &next, &code);) {
		struct code_segment segment = {files->start + code.p_offset,
					       layout->debug_only ? code.p_memsz : code.p_filesz,
					       code.p_vaddr};

		if (array__push(&layout->segments, segment))
			return -ENOMEM;
	}
	/* The files that older versions of `perf inject --jit` make have sections only. */
	if (!file->header.e_phnum && !layout->debug_only && elf_file__section(file, ".text", &text))
		return array__push(
			&layout->segments,
			((struct code_segment){text.sh_offset, text.sh_size, text.sh_addr}));
	return 0;
}

/* For the thread that has begun the part's loading. */
static int read_part(struct binary *binary, const struct part_loader *loader,
		     const struct build_files *files)
{
	struct binary_part *part = &binary->parts[loader->kind];

	if (files->changed_at != binary->layout.changed_at ||
	    (!files->main.elf && !files->debug.elf))
		return 0;
	part->loader = loader;
	return loader->load(binary, files, &part->data, &part->bytes);
}

int binary__load(struct binary *binary, const struct part_loader *loader,
		 const struct lookup_config *config, struct elf_file *mapped)
{
	struct once *loading = &binary->parts[loader->kind].loading;
	struct once *needed = loader->needs ? &binary->parts[loader->needs->kind].loading : NULL;
	const struct image_info info = binary__describe(binary);
	/* An observer keeps the last answer, which must be whole. */
	struct build_files files = {.main_is_enough = loader->reads_only_main &&
						      (!needed || once__is_done(needed)) &&
						      !config->observer.found};
	int ret;

	if (!once__begin(loading))
		return loading->result;
	ret = build_files__find(&files, config, &info, mapped);
	if (once__begin(&binary->reading_layout))
		once__finish(&binary->reading_layout, ret ?: read_layout(&binary->layout, &files));
	ret = ret ?: binary->reading_layout.result;
	files.config = config;
	if (needed && once__begin(needed))
		once__finish(needed, ret ?: read_part(binary, loader->needs, &files));
	if (!ret)
		ret = needed && needed->result ? needed->result : read_part(binary, loader, &files);
	build_files__close(&files);
	once__finish(loading, ret);
	return ret;
}

/*
 * A debug file keeps the addresses of segments but not their offsets. It will do if the mapping
 * is the whole of the only one with code, and no two sizes of page tell different stories.
 */
static bool translate_by_size(const struct binary *binary, const struct mapping *mapping,
			      uint64_t *address)
{
	const struct code_segment *segment = binary->layout.segments.items;
	uint64_t base = UINT64_MAX;

	for (uint64_t page = 4096; binary->layout.segments.count == 1 && page <= 65536; page *= 4) {
		uint64_t first = segment->address & -page;

		if ((mapping->start | mapping->offset) % page ||
		    ROUND_UP(segment->address + segment->size, page) - first !=
			    mapping->end - mapping->start)
			continue;
		if (base != UINT64_MAX && base != first)
			return false;
		base = first;
	}
	*address += base - mapping->start;
	return base != UINT64_MAX;
}

static bool changed_since(const struct binary *binary, const struct lookup_config *config,
			  uint64_t time)
{
	uint64_t mapped_by = MAX(time, config->first_time);
	uint64_t before_end = config->last_time - MIN(mapped_by, config->last_time);

	return binary->layout.changed_at && config->recorded_at &&
	       (binary->layout.changed_at > config->recorded_at ||
		(uint64_t)config->recorded_at - (uint64_t)binary->layout.changed_at < before_end);
}

bool binary__is_transient(const struct binary *binary, const struct lookup_config *config)
{
	return binary->layout.debug_only || (binary->layout.presumed && binary->code.version) ||
	       changed_since(binary, config, 0) != changed_since(binary, config, UINT64_MAX);
}

/* Whether @mapping begins where a loader would put one of the segments, which holds @address. */
static bool is_at_own_address(const struct binary *binary, const struct mapping *mapping,
			      uint64_t address)
{
	const struct code_segment *segments = binary->layout.segments.items;

	for (size_t i = 0; i < binary->layout.segments.count; i++)
		for (uint64_t page = 4096; page <= 65536; page *= 4)
			if (mapping->start == (segments[i].address & -page) &&
			    !(mapping->offset % page) &&
			    address - segments[i].address < segments[i].size)
				return true;
	return false;
}

enum unknown_reason binary__translate(const struct binary *binary,
				      const struct lookup_config *config, uint64_t time,
				      const struct mapping *mapping, uint64_t *address)
{
	uint64_t offset = *address - mapping->start;

	if (binary->layout.debug_only && translate_by_size(binary, mapping, address))
		return UNKNOWN_NONE;
	if (binary->layout.unusable)
		return binary->layout.unusable;
	if (changed_since(binary, config, time))
		return UNKNOWN_OTHER_BUILD;
	/* A copy of such a program may have its code elsewhere in the file, but not in memory. */
	if (binary->layout.presumed && binary->layout.fixed &&
	    is_at_own_address(binary, mapping, *address))
		return UNKNOWN_NONE;
	if (image__has_offsets(mapping->image))
		offset += mapping->offset;
	else if (!binary->code.version && binary->layout.wide != (mapping->start > UINT32_MAX))
		return UNKNOWN_UNIDENTIFIED; /* perf gives vDSOs of both word sizes one name */
	for (size_t i = 0; i < binary->layout.segments.count; i++) {
		const struct code_segment *segment = &binary->layout.segments.items[i];

		if (offset - segment->offset < segment->size) {
			*address = offset - segment->offset + segment->address;
			return UNKNOWN_NONE;
		}
	}
	return UNKNOWN_NO_SYMBOL;
}
