/*
 * The layout of perf.data, in the byte order of the machine that wrote it. Record types below 64,
 * the misc bits and struct perf_event_attr are the kernel's, from <linux/perf_event.h>.
 *
 *   file form: header, attrs, records, one section entry per feature bit, the features' contents
 *   pipe form: header, HEADER_ATTR and HEADER_FEATURE records, records
 */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#define PERFDATA_MAGIC 0x32454c4946524550ULL /* "PERFILE2" on a little-endian machine */
#define PERFDATA_RECORD_MAX 65528 /* a record's size has 16 bits and is a multiple of 8 */
#define PERFDATA_ATTR_SIZE 128 /* what we write: the largest that every reader knows */
#define PERFDATA_FEATURE_BITS 256
#define PERFDATA_HOST_PID (-1)

/* An MMAP2 of this name, with prot 0, stands for the unmap record that the format lacks. */
#define PERFDATA_NAME_UNMAPPED "[unmapped]"
/* A note is a map at an address that no process can have: see note.h. */
#define PERFDATA_NOTE_ADDRESS (1ULL << 62)
/* The note "[args: LINE]" is a process's command line, as it stands. */
#define PERFDATA_NAME_ARGS "[args: "
/* The map that holds all script addresses, since converters want every frame in some map. */
#define PERFDATA_NAME_SCRIPTS "[scripts]"

/* The word after a sample's CPU, which other readers ignore: an enum chain_end and these flags. */
#define PERFDATA_SAMPLE_CHAIN_END 0xffU
#define PERFDATA_SAMPLE_IN_RUNTIME 0x100U /* the chain's first address is a STACK_RUNTIME */
#define PERFDATA_SAMPLE_FLAGS_SHIFT 16 /* from there on, the flags that its kind defines */

/* The kernel's name in the build-id table. Its map adds the symbol that pgoff is the address of. */
#define PERFDATA_NAME_KERNEL "[kernel.kallsyms]"

/* In struct perfdata_build_id: ->size is valid. Without it an id has 20 bytes. */
#define PERFDATA_MISC_BUILD_ID_SIZE (1 << 15)

/* Of the record types that perf adds to the kernel's, those that we act on. */
enum perfdata_record_type {
	PERFDATA_RECORD_HEADER_ATTR = 64, /* a perf_event_attr of its own ->size, then 64-bit ids */
	PERFDATA_RECORD_HEADER_EVENT_TYPE = 65,
	PERFDATA_RECORD_HEADER_TRACING_DATA = 66, /* followed by bytes that its size leaves out */
	PERFDATA_RECORD_HEADER_BUILD_ID = 67,
	PERFDATA_RECORD_FINISHED_ROUND = 68,
	PERFDATA_RECORD_ID_INDEX = 69,
	PERFDATA_RECORD_AUXTRACE = 71, /* followed by bytes that its size leaves out */
	PERFDATA_RECORD_EVENT_UPDATE = 78,
	PERFDATA_RECORD_HEADER_FEATURE = 80,
	PERFDATA_RECORD_COMPRESSED = 81,
	PERFDATA_RECORD_COMPRESSED2 = 83, /* as COMPRESSED, after a 64-bit size, and padded */
};

/* In a feature, a string is a 32-bit size and that many bytes, the last one or more of them NUL. */
enum perfdata_feature {
	PERFDATA_FEATURE_TRACING_DATA = 1,
	PERFDATA_FEATURE_BUILD_ID = 2, /* struct perfdata_build_id, repeated */
	PERFDATA_FEATURE_HOSTNAME = 3, /* a string, as are the next three */
	PERFDATA_FEATURE_OSRELEASE = 4,
	PERFDATA_FEATURE_VERSION = 5,
	PERFDATA_FEATURE_ARCH = 6,
	PERFDATA_FEATURE_NRCPUS = 7, /* 32 bits each: present, online */
	PERFDATA_FEATURE_CPUDESC = 8,
	PERFDATA_FEATURE_CPUID = 9,
	PERFDATA_FEATURE_TOTAL_MEM = 10,
	/* 32-bit count and attr size; then per event: attr, 32-bit id count, name, 64-bit ids. */
	PERFDATA_FEATURE_EVENT_DESC = 12,
	PERFDATA_FEATURE_AUXTRACE = 18,
	PERFDATA_FEATURE_SAMPLE_TIME = 21, /* 64 bits each: the first sample's time, the last's */
	PERFDATA_FEATURE_CLOCKID = 23, /* 64 bits: the clock's resolution in nanoseconds */
	PERFDATA_FEATURE_DIR_FORMAT = 24,
	PERFDATA_FEATURE_COMPRESSED = 27,
	PERFDATA_FEATURE_CLOCK_DATA = 29, /* struct perfdata_clock_data */
	/* 32 bits each: a version, the most domains; then per online CPU its number and domains. */
	PERFDATA_FEATURE_CPU_DOMAIN_INFO = 32,
};

struct perfdata_section {
	uint64_t offset, size;
};

struct perfdata_pipe_header {
	uint64_t magic;
	uint64_t size; /* of this header, which tells the two forms apart */
};

struct perfdata_file_header {
	uint64_t magic;
	uint64_t size; /* of this header */
	uint64_t attr_size; /* of an entry in ->attrs: an attr, then the section of its ids */
	struct perfdata_section attrs, data, event_types;
	uint64_t features[PERFDATA_FEATURE_BITS / 64];
};

struct perfdata_clock_data {
	uint32_t version; /* 1 */
	uint32_t clockid;
	uint64_t wall_time, clock_time; /* one moment on both clocks, in nanoseconds */
};

/*
 * The records. A name ends with a NUL and is padded to 8 bytes. With sample_id_all, each of the
 * kernel's types but SAMPLE ends with the TID, TIME, ID, STREAM_ID, CPU and IDENTIFIER fields that
 * the attr's sample_type selects.
 */

#define PERFDATA_DIGEST_MAGIC 0x31676964746e7973ULL /* "syntdig1" */

/* How the second format stored a digest: as the tail of an ID_INDEX without entries. */
struct perfdata_digest {
	struct perf_event_header header;
	uint64_t entries; /* 0 */
	uint64_t magic;
	uint64_t digest, embedded_at, embedded_start;
	uint32_t version, layout;
	uint8_t id_size, reserved[3];
	uint8_t id[20];
	char name[];
};

struct perfdata_mmap {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t start, length, pgoff;
	char name[];
};

/* In an MMAP2's flags: its ID is an alias. The kernel ignores this flag, and so do readers. */
#define PERFDATA_MAP_ALIAS MAP_DENYWRITE

struct perfdata_mmap2 {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t start, length, pgoff;
	union {
		struct {
			uint32_t major, minor;
			uint64_t inode, generation;
		} file;
		struct {
			uint8_t size;
			uint8_t layout[3]; /* ours, least significant first; reserved in perf's */
			uint8_t bytes[20];
		} build_id; /* with PERF_RECORD_MISC_MMAP_BUILD_ID */
	};
	uint32_t prot, flags;
	char name[];
};

struct perfdata_comm {
	struct perf_event_header header;
	uint32_t pid, tid;
	char name[];
};

/* FORK and EXIT. */
struct perfdata_task {
	struct perf_event_header header;
	uint32_t pid, ppid, tid, ptid;
	uint64_t time;
};

struct perfdata_lost {
	struct perf_event_header header;
	uint64_t id, count;
};

struct perfdata_lost_samples {
	struct perf_event_header header;
	uint64_t count;
};

struct perfdata_throttle {
	struct perf_event_header header;
	uint64_t time, id, stream_id;
};

struct perfdata_ksymbol {
	struct perf_event_header header;
	uint64_t address;
	uint32_t size;
	uint16_t type, flags;
	char name[];
};

struct perfdata_cgroup {
	struct perf_event_header header;
	uint64_t id;
	char path[];
};

/* HEADER_BUILD_ID, and an entry of the BUILD_ID feature, where ->header.type is 0. */
struct perfdata_build_id {
	struct perf_event_header header;
	int32_t pid; /* PERFDATA_HOST_PID, or a guest machine's */
	uint8_t bytes[20];
	uint8_t size;
	uint8_t reserved[3];
	char name[];
};

struct perfdata_header_feature {
	struct perf_event_header header;
	uint64_t feature;
	char contents[];
};

_Static_assert(sizeof(struct perfdata_file_header) == 104, "the file header's size is fixed");
_Static_assert(sizeof(struct perfdata_mmap2) == 72, "MMAP2's size is fixed");
_Static_assert(sizeof(struct perfdata_build_id) == 36, "a build-id entry's size is fixed");
