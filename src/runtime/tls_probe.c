#include "runtime/tls_probe.h"

#include <string.h>

#include "base/macros.h"

#define ARM64_CONTROL_BLOCK 16

static enum tls_kind kind_of(const struct elf_file *file, uint32_t type)
{
	const bool arm64 = file->header.e_machine == EM_AARCH64;

	if (type == (arm64 ? R_AARCH64_TLS_DTPMOD : R_X86_64_DTPMOD64))
		return TLS_MODULE;
	if (type == (arm64 ? R_AARCH64_TLSDESC : R_X86_64_TLSDESC))
		return TLS_DESCRIPTOR;
	return type == (arm64 ? R_AARCH64_TLS_TPREL : R_X86_64_TPOFF64) ? TLS_OFFSET : TLS_FIXED;
}

/* Any relocation for one of the file's own variables will do. */
static bool find_slot(const struct elf_file *file, const GElf_Shdr *section,
		      struct thread_locals *locals)
{
	struct elf_table relocations, symbols;
	GElf_Rela relocation;
	GElf_Shdr linked;

	if (!gelf_getshdr(elf_getscn(file->elf, section->sh_link), &linked))
		return false;
	elf_table__open(&relocations, file, section);
	elf_table__open(&symbols, file, &linked);
	for (size_t i = 0; elf_table__relocation(&relocations, i, &relocation); i++) {
		const enum tls_kind kind = kind_of(file, GELF_R_TYPE(relocation.r_info));
		const size_t index = GELF_R_SYM(relocation.r_info);
		GElf_Sym symbol = {0};

		if (kind == TLS_FIXED || (index && (!elf_table__symbol(&symbols, index, &symbol) ||
						    symbol.st_shndx == SHN_UNDEF)))
			continue;
		locals->kind = kind;
		locals->slot =
			relocation.r_offset + (kind == TLS_DESCRIPTOR ? sizeof(uint64_t) : 0);
		locals->offset = -(int64_t)(symbol.st_value + (uint64_t)relocation.r_addend);
		return true;
	}
	return false;
}

static bool needs_glibc(const struct elf_file *file)
{
	struct buffer names = {0};
	GElf_Shdr section;
	bool found = elf_file__section(file, ".dynstr", &section) &&
		     !elf_file__copy(file, &section, &names) && names.size &&
		     memmem(names.data, names.size, "GLIBC_", strlen("GLIBC_"));

	buffer__release(&names);
	return found;
}

/* Where the C library keeps a thread's vector of blocks, and how large each element is. */
static void describe_vector(const struct elf_file *file, struct thread_locals *locals)
{
	const bool glibc = needs_glibc(file);

	locals->vector_step = glibc ? 16 : 8;
	locals->vector_at = file->header.e_machine != EM_AARCH64 ? 8 : glibc ? 0 : -8;
}

struct thread_locals tls_probe__read(const struct elf_file *file)
{
	struct thread_locals locals = {.kind = TLS_FIXED};
	GElf_Phdr block, interpreter;
	GElf_Shdr section;
	uint64_t align;

	if (!elf_file__next_segment(file, PT_TLS, 0, &(int){0}, &block) ||
	    block.p_memsz > UINT32_MAX)
		return locals;
	locals.size = (uint32_t)block.p_memsz;
	align = MAX(block.p_align, 1);
	/* The ABI fixes where a program's own block lies. */
	if (file->header.e_type == ET_EXEC ||
	    elf_file__next_segment(file, PT_INTERP, 0, &(int){0}, &interpreter)) {
		locals.offset = file->header.e_machine == EM_AARCH64
					? (int64_t)ROUND_UP(ARM64_CONTROL_BLOCK, align)
					: -(int64_t)(block.p_memsz +
						     (-block.p_vaddr - block.p_memsz) % align);
		return locals;
	}
	describe_vector(file, &locals);
	for (Elf_Scn *at = NULL; (at = elf_nextscn(file->elf, at));)
		if (gelf_getshdr(at, &section) && section.sh_type == SHT_RELA &&
		    find_slot(file, &section, &locals))
			return locals;
	return (struct thread_locals){0};
}
