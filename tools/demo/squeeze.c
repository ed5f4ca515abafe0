/* squeeze zlib|zstd: says how small standard input becomes. `make demo` profiles it. */
#include <stdio.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

#define BLOCK (1 << 20)

int main(int argc, char **argv)
{
	static unsigned char block[BLOCK], packed[2 * BLOCK];
	size_t size, before = 0, after = 0;

	if (argc != 2)
		return 2;
	while ((size = fread(block, 1, sizeof(block), stdin))) {
		uLongf packed_size = sizeof(packed);

		if (!strcmp(argv[1], "zstd"))
			packed_size = ZSTD_compress(packed, sizeof(packed), block, size, 17);
		else if (compress2(packed, &packed_size, block, size, 9) != Z_OK)
			return 1;
		if (ZSTD_isError(packed_size))
			return 1;
		before += size;
		after += packed_size;
	}
	printf("%s: %zu bytes became %zu\n", argv[1], before, after);
	return 0;
}
