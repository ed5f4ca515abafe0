#include "symbols/elf_file.h"

#include <stdlib.h>
#include <string.h>

#include "base/io.h"

/* A sparse file can claim any size. The largest real symbol tables are a tenth of this. */
#define SECTION_SIZE_MAX (2ULL << 30)

const char *elf_file__section_name(const struct elf_file *file, const GElf_Shdr *header)
{
	const char *name = NULL;
	size_t names;

	if (!elf_getshdrstrndx(file->elf, &names) &&
	    elf_file__contents(elf_getscn(file->elf, names)))
		name = elf_strptr(file->elf, names, header->sh_name);
	return name ? name : "";
}

Elf_Scn *elf_file__section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
	for (Elf_Scn *at = NULL; (at = elf_nextscn(file->elf, at)) && gelf_getshdr(at, header);)
		if (!strcmp(elf_file__section_name(file, header), name))
			return at;
	return NULL;
}

Elf_Scn *elf_file__section_of_type(const struct elf_file *file, uint32_t type, GElf_Shdr *header)
{
	for (Elf_Scn *at = NULL; (at = elf_nextscn(file->elf, at)) && gelf_getshdr(at, header);)
		if (header->sh_type == type)
			return at;
	return NULL;
}

Elf_Data *elf_file__contents(Elf_Scn *section)
{
	GElf_Shdr header;
	Elf_Data *data;

	if (!gelf_getshdr(section, &header) || header.sh_size > SECTION_SIZE_MAX ||
	    (header.sh_flags & SHF_COMPRESSED))
		return NULL;
	data = elf_getdata(section, NULL);
	return data && data->d_buf && data->d_size ? data : NULL;
}

void elf_file__detach(struct elf_file *file)
{
	if (!file->elf || file->fd < 0)
		return;
	elf_cntl(file->elf, ELF_C_FDDONE);
	io__close(&file->fd);
}

void elf_file__close(struct elf_file *file)
{
	elf_file__detach(file);
	elf_end(file->elf);
	free(file->memory);
	*file = (struct elf_file){0};
}
