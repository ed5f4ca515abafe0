#include "support/stage.h"

#include <dirent.h>
#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/clock.h"
#include "binary/verify.h"
#include "support/folder.h"
#include "elf/build_id.h"

struct tiny_elf {
	Elf64_Ehdr header;
	Elf64_Phdr load, notes;
	Elf64_Nhdr note;
	char name[4];
	uint8_t id[BUILD_ID_MAX];
};

static void note_warning(void *context, const char *text)
{
	struct stage *stage = context;

	stage->warnings++;
	snprintf(stage->warning, sizeof(stage->warning), "%s", text);
}

int stage__enter(void **state)
{
	struct stage *stage = calloc(1, sizeof(*stage));

	if (!stage || folder__enter(state)) {
		free(stage);
		return -1;
	}
	stage->folder = *state;
	*state = stage;
	snprintf(stage->cache, sizeof(stage->cache), "%s/home/cache", stage->folder);
	stage->notifier = (struct notifier){note_warning, stage};
	stage->config = (struct collector_config){.keep_copies = true,
						  .cache_dir = stage->cache,
						  .uid = geteuid(),
						  .gid = getegid(),
						  .notifier = &stage->notifier};
	stage->collector = collector__new(&stage->config, NULL);
	return !stage->collector;
}

int stage__leave(void **state)
{
	struct stage *stage = *state;

	if (stage->collector)
		collector__finish(stage->collector, UINT64_MAX, &stage->stats);
	collector__free(stage->collector);
	image_set__release(&stage->sources);
	*state = stage->folder;
	free(stage);
	return folder__leave(state);
}

void stage__restart(struct stage *stage)
{
	collector__finish(stage->collector, UINT64_MAX, &stage->stats);
	collector__free(stage->collector);
	stage->collector = collector__new(&stage->config, NULL);
	assert_non_null(stage->collector);
}

struct build_id stage__id(unsigned int build)
{
	struct build_id id = {.size = build ? BUILD_ID_MAX : 0};

	memcpy(id.bytes, &build, sizeof(build));
	return id;
}

void stage__write(const char *path, unsigned int build, size_t size)
{
	struct tiny_elf elf = {
		.header = {.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
			   .e_type = ET_DYN,
			   .e_version = EV_CURRENT,
			   .e_phoff = offsetof(struct tiny_elf, load),
			   .e_ehsize = sizeof(Elf64_Ehdr),
			   .e_phentsize = sizeof(Elf64_Phdr),
			   .e_phnum = build ? 2 : 1},
		.load = {PT_LOAD, PF_R | PF_X, .p_filesz = size, .p_memsz = size},
		.notes = {PT_NOTE, PF_R, offsetof(struct tiny_elf, note),
			  .p_filesz = sizeof(Elf64_Nhdr) + 4 + BUILD_ID_MAX, .p_align = 4},
		.note = {4, BUILD_ID_MAX, NT_GNU_BUILD_ID},
		.name = "GNU",
	};
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0755);

	memcpy(elf.id, stage__id(build).bytes, BUILD_ID_MAX);
	assert_int_equal(write(fd, &elf, sizeof(elf)), sizeof(elf));
	assert_int_equal(ftruncate(fd, (off_t)size), 0);
	close(fd);
}

struct mapping stage__map_fd(struct stage *stage, int fd, struct image_info info,
			     enum source source)
{
	/* Not really executable, so that the folder may be mounted noexec. */
	char *at = mmap(NULL, STAGE_FILE_SIZE, PROT_READ, MAP_PRIVATE, fd, 0);
	struct stat status;

	assert_ptr_not_equal(at, MAP_FAILED);
	assert_int_equal(fstat(fd, &status), 0);
	info.file = (struct file_id){major(status.st_dev), minor(status.st_dev),
				     .inode = status.st_ino};
	if (source == AS_LIVE) {
		info.file.size = (uint64_t)status.st_size;
		info.file.mtime = clock__stamp(status.st_mtim);
		info.file.ctime = clock__stamp(status.st_ctim);
	}
	return (struct mapping){.start = (uintptr_t)at,
				.end = (uintptr_t)at + STAGE_FILE_SIZE,
				.prot = PROT_READ | PROT_EXEC,
				.flags = MAP_PRIVATE,
				.image = image_set__intern(&stage->sources, &info)};
}

struct mapping stage__map(struct stage *stage, const char *path, enum source source)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct mapping mapping;
	char name[PATH_MAX];

	assert_non_null(realpath(path, name));
	mapping = stage__map_fd(stage, fd, (struct image_info){.name = name}, source);
	close(fd);
	return mapping;
}

void stage__unmap(const struct mapping *mapping)
{
	assert_int_equal(munmap((void *)mapping->start, mapping->end - mapping->start), 0);
}

struct mapping stage__identify(struct stage *stage, uint32_t pid, struct mapping mapping)
{
	assert_int_equal(collector__identify(stage->collector, pid, NULL, &mapping, 1), 0);
	return mapping;
}

struct mapping stage__run(struct stage *stage, const char *path, unsigned int build, size_t size)
{
	struct mapping mapping;

	stage__write(path, build, size);
	mapping = stage__identify(stage, getpid(), stage__map(stage, path, AS_LIVE));
	assert_int_equal(collector__hit(stage->collector, getpid(), &mapping), 1);
	return mapping;
}

const char *stage__cached(const struct stage *stage, unsigned int build, char path[static PATH_MAX])
{
	struct build_id id = stage__id(build);
	char hex[2 * BUILD_ID_MAX + 1];

	build_id__format(&id, hex);
	snprintf(path, PATH_MAX, "%s/.build-id/%.2s/%s/elf", stage->cache, hex, hex + 2);
	return path;
}

bool stage__has_copy(const struct stage *stage, unsigned int build)
{
	struct build_id wanted = stage__id(build), found = {0};
	char path[PATH_MAX];
	int fd = open(stage__cached(stage, build, path), O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return false;
	build_id__read(fd, &found);
	close(fd);
	return build_id__equal(&found, &wanted);
}

void stage__tick(void)
{
	uint64_t began = clock__read(CLOCK_REALTIME);

	while (clock__read(CLOCK_REALTIME_COARSE) <= began)
		usleep(500);
}

size_t stage__count_descriptors(void)
{
	DIR *list = opendir("/proc/self/fd");
	size_t count = 0;

	while (list && readdir(list))
		count++;
	if (list)
		closedir(list);
	return count;
}
