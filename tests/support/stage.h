/* A folder of made-up binaries, mapped by the test itself and reported as a source would. */
#pragma once

#include <limits.h>

#include "collect/collector.h"
#include "support/unit.h"

#define STAGE_FILE_SIZE (64 << 10)
#define NO_PROCESS 0x3fffffff

enum source {
	AS_SEEDED, /* device and inode */
	AS_LIVE, /* size and times too */
};

struct stage {
	char *folder;
	char cache[128];
	struct collector *collector;
	struct collector_config config;
	struct collector_stats stats;
	struct notifier notifier;
	struct image_set sources;
	unsigned int warnings;
	char warning[1024];
};

/* cmocka's set-up and teardown. The test runs inside the folder. */
int stage__enter(void **state);
int stage__leave(void **state);
#define STAGED(test) cmocka_unit_test_setup_teardown(test, stage__enter, stage__leave)

/* Ends the recording, keeping its ->stats, and begins another with ->config. */
void stage__restart(struct stage *stage);

/* The id of build number @build, and an ELF file that has it, written in place. 0 has none. */
struct build_id stage__id(unsigned int build);
void stage__write(const char *path, unsigned int build, size_t size);

/* Maps the start of a file as code, and leaves it mapped. */
struct mapping stage__map(struct stage *stage, const char *path, enum source source);
struct mapping stage__map_fd(struct stage *stage, int fd, struct image_info info,
			     enum source source);
void stage__unmap(const struct mapping *mapping);

struct mapping stage__identify(struct stage *stage, uint32_t pid, struct mapping mapping);

/* Writes, maps, identifies and hits a file. Returns the recorded mapping. */
struct mapping stage__run(struct stage *stage, const char *path, unsigned int build, size_t size);

/* Where perf would look for the copy of a build. */
const char *stage__cached(const struct stage *stage, unsigned int build,
			  char path[static PATH_MAX]);
bool stage__has_copy(const struct stage *stage, unsigned int build);

/* Returns once a new ctime would differ from every one so far. */
void stage__tick(void);
size_t stage__count_descriptors(void);
