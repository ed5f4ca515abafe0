#include "capture/kernel_code/loaded_bpf.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"

#define FUNCTIONS_MAX 256 /* the verifier's own limit */

struct listed_program {
	struct bpf_prog_info info;
	uint64_t addresses[FUNCTIONS_MAX];
	uint32_t sizes[FUNCTIONS_MAX];
	struct bpf_func_info functions[FUNCTIONS_MAX];
	uint8_t tags[FUNCTIONS_MAX][BPF_TAG_SIZE];
};

/* The programs of one object follow each other, and share their types. */
struct types {
	uint32_t id;
	struct btf *btf;
};

static bool read_program(uint32_t id, struct listed_program *program)
{
	int fd = bpf_prog_get_fd_by_id(id);
	uint32_t size = sizeof(program->info);
	bool read;

	if (fd < 0)
		return false;
	program->info = (struct bpf_prog_info){
		.nr_jited_ksyms = FUNCTIONS_MAX,
		.jited_ksyms = (uintptr_t)program->addresses,
		.nr_jited_func_lens = FUNCTIONS_MAX,
		.jited_func_lens = (uintptr_t)program->sizes,
		.nr_func_info = FUNCTIONS_MAX,
		.func_info_rec_size = sizeof(program->functions[0]),
		.func_info = (uintptr_t)program->functions,
		.nr_prog_tags = FUNCTIONS_MAX,
		.prog_tags = (uintptr_t)program->tags,
	};
	read = !bpf_obj_get_info_by_fd(fd, &program->info, &size);
	close(fd);
	/* The kernel clears these where it hides addresses. */
	return read && program->info.jited_ksyms && program->info.jited_func_lens;
}

static const char *function_name(const struct listed_program *program, uint32_t at,
				 struct types *types)
{
	const struct bpf_prog_info *info = &program->info;
	const struct btf_type *type;

	/* A program's own name is cut short. Types are read only if it may have been. */
	if (!at && strlen(info->name) < sizeof(info->name) - 1 && *info->name)
		return info->name;
	if (at >= info->nr_func_info)
		return at ? "F" : info->name;
	if (types->id != info->btf_id) {
		btf__free(types->btf);
		*types = (struct types){info->btf_id, btf__load_from_kernel_by_id(info->btf_id)};
	}
	type = types->btf ? btf__type_by_id(types->btf, program->functions[at].type_id) : NULL;
	return (type ? btf__name_by_offset(types->btf, type->name_off) : NULL) ?: "F";
}

int loaded_bpf__list(int (*found)(void *context, const struct ksymbol_event *symbol), void *context)
{
	struct listed_program program = {0};
	struct types types = {0};
	char name[256], tag[2 * BUILD_ID_MAX + 1];
	uint32_t id = 0;
	int ret = 0;

	while (!ret && !bpf_prog_get_next_id(id, &id)) {
		if (!read_program(id, &program))
			continue;
		for (uint32_t i = 0; !ret && i < MIN(program.info.nr_jited_ksyms, FUNCTIONS_MAX);
		     i++) {
			const char *function = function_name(&program, i, &types);
			struct build_id bytes = {.size = BPF_TAG_SIZE};

			memcpy(bytes.bytes, program.tags[i], BPF_TAG_SIZE);
			snprintf(name, sizeof(name), "bpf_prog_%s%s%s",
				 build_id__format(&bytes, tag), *function ? "_" : "", function);
			if (program.sizes[i])
				ret = found(context, &(struct ksymbol_event){
							     .address = program.addresses[i],
							     .size = program.sizes[i],
							     .type = PERF_RECORD_KSYMBOL_TYPE_BPF,
							     .name = name,
						     });
		}
	}
	btf__free(types.btf);
	return ret;
}
