#include "runtime/java/libjvm.h"

#include <string.h>

#include "runtime/probe.h"

static const char *const names[LIBJVM_SYMBOLS] = {
	[LIBJVM_FIELDS] = "gHotSpotVMStructs",
	[LIBJVM_FIELD_STRIDE] = "gHotSpotVMStructEntryArrayStride",
	[LIBJVM_FIELD_TYPE] = "gHotSpotVMStructEntryTypeNameOffset",
	[LIBJVM_FIELD_NAME] = "gHotSpotVMStructEntryFieldNameOffset",
	[LIBJVM_FIELD_IS_STATIC] = "gHotSpotVMStructEntryIsStaticOffset",
	[LIBJVM_FIELD_OFFSET] = "gHotSpotVMStructEntryOffsetOffset",
	[LIBJVM_FIELD_ADDRESS] = "gHotSpotVMStructEntryAddressOffset",
	[LIBJVM_TYPES] = "gHotSpotVMTypes",
	[LIBJVM_TYPE_STRIDE] = "gHotSpotVMTypeEntryArrayStride",
	[LIBJVM_TYPE_NAME] = "gHotSpotVMTypeEntryTypeNameOffset",
	[LIBJVM_TYPE_SIZE] = "gHotSpotVMTypeEntrySizeOffset",
	[LIBJVM_SWEEPS] = "_ZN14NMethodSweeper11_traversalsE",
	[LIBJVM_GC_EPOCH] = "_ZN9CodeCache9_gc_epochE",
	[LIBJVM_STUB_LIST] = "_ZN12StubCodeDesc5_listE",
	[LIBJVM_REDEFINITIONS] = "_ZN11JvmtiExport19_redefinition_countE",
	[LIBJVM_SAFEPOINTS] = "_ZN20SafepointSynchronize18_safepoint_counterE",
};

static int note_symbol(void *context, const char *name, const GElf_Sym *symbol)
{
	struct libjvm *libjvm = context;

	for (int i = 0; GELF_ST_TYPE(symbol->st_info) == STT_OBJECT && i < LIBJVM_SYMBOLS; i++)
		if (!strcmp(name, names[i]))
			libjvm->symbols[i] = symbol->st_value;
	return 0;
}

int libjvm__read(struct libjvm *libjvm, const struct elf_file *file)
{
	int ret;

	libjvm->elf_machine = file->header.e_machine;
	ret = probe__symbols(file, SHT_DYNSYM, note_symbol, libjvm);
	if (ret || !libjvm->symbols[LIBJVM_FIELDS])
		return ret;
	return probe__symbols(file, SHT_SYMTAB, note_symbol, libjvm) ?: 1;
}
