#include "collect/vdso.h"

#define VDSO_SIZE_MAX (1 << 20)
#define BUDGET ((struct wait_budget){.most = NS_PER_SEC, .percent = 20})

/* The store holds all that this part makes. */
const struct collector_part_ops vdsos__ops = {0};

struct vdso_job {
	struct file_job file;
	bool read;
	_Alignas(uint64_t) char contents[];
};

/* The x32 ABI's has the same class, but other code. */
static bool is_compat(const struct elf_file *file)
{
	return file->header.e_ident[EI_CLASS] == ELFCLASS32 && file->header.e_machine != EM_X86_64;
}

static void read_memory(void *context)
{
	struct vdso_job *self = context;
	const struct mapping *mapping = &self->file.ref.mapping;
	struct proc_dir process;

	self->read = proc_dir__open(&process, self->file.ref.pid) &&
		     proc_dir__read(&process, mapping->start, self->contents,
				    mapping->end - mapping->start);
	proc_dir__close(&process);
}

/* Makes the binary of an open vDSO, which it closes. */
static int keep(struct vdsos *vdsos, struct elf_file *file, struct binary **kept)
{
	const struct image_info info = {.name = IMAGE_NAME_VDSO,
					.kind = IMAGE_SPECIAL,
					.build_id = file->id,
					.code.version = is_compat(file) ? 0 : VDSO_VERSION_64};
	struct image *image = image_set__intern(&vdsos->part.collector->recorded, &info);
	struct binary *binary =
		image ? binary_store__get(vdsos->part.collector->store, image) : NULL;

	if (binary && !binary->memory.size)
		buffer__append(&binary->memory, file->memory, file->size);
	elf_file__close(file);
	if (!binary || binary->memory.failed)
		return -ENOMEM;
	binary->pins++;
	*kept = binary;
	return 0;
}

static int read_native(struct vdsos *vdsos)
{
	struct elf_file file;

	if (vdsos->native)
		return 0;
	return elf_file__open_vdso(&file) ?: keep(vdsos, &file, &vdsos->native);
}

/* Sets *@found to the vDSO that an open @file is, or to NULL, and closes the file. */
static int recognize(struct vdsos *vdsos, struct elf_file *file, struct binary **found)
{
	bool compat = is_compat(file), wide = file->header.e_ident[EI_CLASS] == ELFCLASS64;
	int ret = compat && !vdsos->compat ? keep(vdsos, file, &vdsos->compat) : 0;

	elf_file__close(file);
	if (wide)
		ret = read_native(vdsos);
	*found = wide ? vdsos->native : (compat ? vdsos->compat : NULL);
	return ret;
}

/* Leaves *@found as it is if the process's memory cannot be read. */
static int read_mapped(struct vdsos *vdsos, uint32_t pid, const struct mapping *mapping,
		       struct binary **found)
{
	size_t size = mapping->end - mapping->start;
	struct job_table *jobs = &vdsos->part.collector->jobs;
	struct vdso_job *job;
	struct elf_file file;
	int ret = 0;

	if (size > VDSO_SIZE_MAX)
		return 0;
	job = file_job__new(sizeof(*job) + size, NULL, LANE_VDSO,
			    (struct mapping_ref){pid, *mapping}, read_memory, NULL);
	if (!job)
		return -ENOMEM;
	if (!vdsos->budget.most)
		vdsos->budget = BUDGET;
	job_table__start(jobs, &job->file);
	if (job_table__wait(jobs, &job->file, &vdsos->budget) && job->read &&
	    !elf_file__open_memory(&file, job->contents, size))
		ret = recognize(vdsos, &file, found);
	job_table__drop(jobs, &job->file);
	return ret;
}

int vdsos__resolve(struct vdsos *vdsos, uint32_t pid, struct mapping *mapping, bool has_high_maps)
{
	struct image_info unread = {.name = IMAGE_NAME_VDSO, .kind = IMAGE_SPECIAL};
	struct binary *vdso;
	struct image *image;
	int ret;

	if (mapping->end > ADDRESSES_32) {
		ret = read_native(vdsos);
		vdso = vdsos->native;
	} else {
		/* A process that has gone, and had all its code down here, is taken for 32-bit. */
		vdso = has_high_maps ? NULL : vdsos->compat;
		ret = read_mapped(vdsos, pid, mapping, &vdso);
		unread.build_id = build_id__unreached();
	}
	if (ret == -ENOMEM)
		return ret;
	image = vdso ? vdso->image : image_set__intern(&vdsos->part.collector->recorded, &unread);
	if (image)
		mapping->image = image;
	return image ? 0 : -ENOMEM;
}
