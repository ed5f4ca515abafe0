/* Prints the ring fuzzer's first input. */
#include <unistd.h>

#include "base/io.h"
#include "support/staged.h"

int main(void)
{
	struct batch batch = {0};
	int ret = 0;

	staged__everything(&batch);
	for (int i = 0; i < STREAMS; i++) {
		if (!ret)
			ret = io__write_all(STDOUT_FILENO, batch.streams[i].data,
					    batch.streams[i].size, NULL);
		buffer__release(&batch.streams[i]);
	}
	return ret != 0;
}
