#include "elf/id_note.h"

#include <string.h>

#include "base/io.h"
#include "base/macros.h"
#include "elf/elf_file.h"

#define SECTION_NAME ".note.gnu.build-id"

static int overwrite(const struct elf_file *file, const struct build_id *id)
{
	GElf_Shdr header;

	for (Elf_Scn *at = NULL; (at = elf_nextscn(file->elf, at)) && gelf_getshdr(at, &header);) {
		Elf_Data *notes = header.sh_type == SHT_NOTE ? elf_file__contents(at) : NULL;
		size_t name, bytes;
		GElf_Nhdr note;

		for (size_t next = 0;
		     notes && (next = gelf_getnote(notes, next, &note, &name, &bytes));)
			if (note.n_type == NT_GNU_BUILD_ID && note.n_descsz >= id->size &&
			    !memcmp((char *)notes->d_buf + bytes, file->id.bytes, id->size))
				return io__write_at(file->fd, id->bytes, id->size,
						    (off_t)(header.sh_offset + bytes), NULL);
	}
	return -ENOEXEC;
}

static void append_header(struct buffer *tail, const struct elf_file *file, const GElf_Shdr *wide)
{
	const Elf32_Shdr narrow = {wide->sh_name,
				   wide->sh_type,
				   (uint32_t)wide->sh_flags,
				   (uint32_t)wide->sh_addr,
				   (uint32_t)wide->sh_offset,
				   (uint32_t)wide->sh_size,
				   wide->sh_link,
				   wide->sh_info,
				   (uint32_t)wide->sh_addralign,
				   (uint32_t)wide->sh_entsize};

	if (elf_file__word_size(file) == 8)
		buffer__append(tail, wide, sizeof(*wide));
	else
		buffer__append(tail, &narrow, sizeof(narrow));
}

/* Points the file's header to a table of one more section, at @offset. */
static int move_table(const struct elf_file *file, uint64_t offset)
{
	bool wide = elf_file__word_size(file) == 8;
	const uint32_t narrow = (uint32_t)offset;
	const uint16_t count = file->header.e_shnum + 1;

	return io__write_at(
		       file->fd, wide ? (const void *)&offset : &narrow, elf_file__word_size(file),
		       wide ? offsetof(Elf64_Ehdr, e_shoff) : offsetof(Elf32_Ehdr, e_shoff), NULL)
		       ?: io__write_at(file->fd, &count, sizeof(count),
				       wide ? offsetof(Elf64_Ehdr, e_shnum)
					    : offsetof(Elf32_Ehdr, e_shnum),
				       NULL);
}

/* After the file's end come the sections' names with the new one, the note, and a new table. */
static int add_section(const struct elf_file *file, const struct build_id *id, struct buffer *tail)
{
	const GElf_Nhdr note = {sizeof(ELF_NOTE_GNU), id->size, NT_GNU_BUILD_ID};
	const uint64_t end = ROUND_UP(file->size, 8);
	GElf_Shdr names, header, added = {.sh_type = SHT_NOTE, .sh_addralign = 4};
	uint64_t table;

	if (!file->header.e_shnum || file->header.e_shnum >= SHN_LORESERVE - 1 ||
	    !gelf_getshdr(elf_getscn(file->elf, file->header.e_shstrndx), &names))
		return -ENOEXEC;
	if (elf_file__copy(file, &names, tail))
		return -ENOMEM;
	added.sh_name = (uint32_t)tail->size;
	buffer__append(tail, SECTION_NAME, sizeof(SECTION_NAME));
	buffer__zeros(tail, -tail->size % 8);
	names.sh_offset = end;
	names.sh_size = tail->size;
	added.sh_offset = end + tail->size;
	buffer__append(tail, &note, sizeof(note));
	buffer__append(tail, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU));
	buffer__append(tail, id->bytes, id->size);
	added.sh_size = end + tail->size - added.sh_offset;
	buffer__zeros(tail, -tail->size % 8);
	table = end + tail->size;
	for (size_t i = 0; i < file->header.e_shnum; i++) {
		if (!gelf_getshdr(elf_getscn(file->elf, i), &header))
			return -ENOEXEC;
		append_header(tail, file, i == file->header.e_shstrndx ? &names : &header);
	}
	append_header(tail, file, &added);
	return buffer__status(tail) ?: io__write_at(file->fd, tail->data, tail->size, (off_t)end, NULL)
			?: move_table(file, table);
}

int id_note__write(int fd, const struct build_id *id)
{
	struct buffer tail = {0};
	struct elf_file file;
	int ret = elf_file__borrow(&file, fd);

	if (!ret)
		ret = file.id.size ? overwrite(&file, id) : add_section(&file, id, &tail);
	elf_file__close(&file);
	buffer__release(&tail);
	return ret;
}
