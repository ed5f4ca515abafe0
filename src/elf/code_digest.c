#include "elf/code_digest.h"

#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/macros.h"

#define LANES 4
#define PIECE_SIZE 32768
/* A sparse file can claim any amount of code, any number of times over. */
#define BYTES_MAX (16ULL << 30)
#define STAMPED_SIZE_MIN (512U << 10)

struct digest {
	uint64_t lanes[LANES]; /* independent, so that their multiplications overlap */
	uint64_t bytes;
};

static uint64_t mix(uint64_t state, uint64_t word)
{
	state = (state ^ word) * 0x9e3779b97f4a7c15ULL + 1;
	return state ^ state >> 29;
}

uint64_t code_digest__of_words(const uint64_t *words, size_t count)
{
	uint64_t state = count;

	for (size_t i = 0; i < count; i++)
		state = mix(mix(state, words[i]), 0);
	return state;
}

uint32_t code_digest__layout(const struct elf_file *file)
{
	uint64_t state = 0;
	GElf_Phdr code;

	for (int next = 0; elf_file__next_segment(file, PT_LOAD, PF_X, &next, &code);)
		state = code_digest__of_words(
			(uint64_t[]){state, code.p_offset, code.p_vaddr, code.p_filesz}, 4);
	return (uint32_t)(state >> 40) ?: 1;
}

static bool add_range(struct digest *digest, const struct elf_file *file, uint64_t offset,
		      uint64_t size)
{
	uint64_t piece[PIECE_SIZE / sizeof(uint64_t)], lanes[LANES];

	if (size > BYTES_MAX - digest->bytes)
		return false;
	digest->bytes += size;
	memcpy(lanes, digest->lanes, sizeof(lanes));
	for (size_t step; size; offset += step, size -= step) {
		step = MIN(size, sizeof(piece));
		if (!elf_file__read_at(file, offset, piece, step))
			return false;
		memset((char *)piece + step, 0, ROUND_UP(step, sizeof(lanes)) - step);
		/* Written out, or gcc keeps the lanes in memory and takes three times as long. */
		for (size_t i = 0; i * sizeof(*piece) < step; i += LANES) {
			lanes[0] = mix(lanes[0], piece[i]);
			lanes[1] = mix(lanes[1], piece[i + 1]);
			lanes[2] = mix(lanes[2], piece[i + 2]);
			lanes[3] = mix(lanes[3], piece[i + 3]);
		}
	}
	memcpy(digest->lanes, lanes, sizeof(lanes));
	return true;
}

static uint64_t result_of(struct digest *digest)
{
	digest->lanes[0] = mix(digest->lanes[0], digest->bytes);
	return code_digest__of_words(digest->lanes, LANES) ?: 1;
}

uint64_t code_digest__of_start(const struct elf_file *file)
{
	struct digest digest = {.lanes = {code_digest__layout(file)}};
	GElf_Shdr code;

	for (int next = 0; digest.bytes < PIECE_SIZE && elf_file__next_code(file, &next, &code);)
		if (!add_range(&digest, file, code.sh_offset,
			       MIN(code.sh_size, PIECE_SIZE - digest.bytes)))
			return 0;
	return result_of(&digest);
}

uint64_t code_digest__read(const struct elf_file *file)
{
	struct digest digest = {.lanes = {code_digest__layout(file)}};
	bool read = file->id.size || add_range(&digest, file, 0, file->size);
	GElf_Shdr code;

	for (int next = 0; read && file->id.size && elf_file__next_code(file, &next, &code);)
		read = add_range(&digest, file, code.sh_offset, code.sh_size);
	return read ? result_of(&digest) : 0;
}

/*
 * No call sets a ctime at will. But two writes in one tick of the clock get the same, and whole
 * seconds are the mark of an image, such as squashfs, whose times may all be made up.
 */
uint64_t code_digest__stamp(const struct elf_file *file)
{
	struct stat status;

	if (file->memory || file->size < STAMPED_SIZE_MIN || fstat(file->fd, &status) ||
	    (uint64_t)status.st_size != file->size || !status.st_ctim.tv_nsec ||
	    clock__stamp(status.st_ctim) > (int64_t)(clock__read(CLOCK_REALTIME) - NS_PER_SEC))
		return 0;
	return code_digest__of_words((uint64_t[]){status.st_dev, status.st_ino, file->size,
						  (uint64_t)clock__stamp(status.st_mtim),
						  (uint64_t)clock__stamp(status.st_ctim)},
				     5);
}

static bool same_bytes(const struct elf_file *a, uint64_t in_a, const struct elf_file *b,
		       uint64_t in_b, uint64_t size)
{
	struct digest of_a = {0}, of_b = {0};

	return add_range(&of_a, a, in_a, size) && add_range(&of_b, b, in_b, size) &&
	       !memcmp(&of_a, &of_b, sizeof(of_a));
}

static bool has_section(const struct elf_file *file, const struct elf_file *other,
			const GElf_Shdr *wanted)
{
	GElf_Shdr code;

	for (int next = 0; elf_file__next_code(file, &next, &code);) {
		uint64_t skipped = wanted->sh_addr - code.sh_addr;

		/* A file without sections has only the segment that they lie in. */
		if (code.sh_type == SHT_NULL
			    ? skipped > code.sh_size || wanted->sh_size > code.sh_size - skipped
			    : skipped || wanted->sh_size != code.sh_size)
			continue;
		return wanted->sh_type == SHT_NOBITS || code.sh_type == SHT_NOBITS ||
		       same_bytes(file, code.sh_offset + skipped, other, wanted->sh_offset,
				  wanted->sh_size);
	}
	return false;
}

bool code_digest__fits(const struct elf_file *file, const struct elf_file *other)
{
	GElf_Shdr code;

	if (file->header.e_machine != other->header.e_machine)
		return false;
	/* A module's sections have no addresses to go by. */
	for (int next = 0;
	     file->header.e_type != ET_REL && elf_file__next_code(other, &next, &code);)
		if (code.sh_size && !has_section(file, other, &code))
			return false;
	return true;
}
