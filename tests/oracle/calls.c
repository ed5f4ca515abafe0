/* Every way to change an address space, with random arguments. */
#include <errno.h>
#include <limits.h>
#include <malloc.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/shm.h>

#include "oracle/churn.h"
#include "workloads/truth.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PICK(actor, array) ((array)[actor__pick(actor, COUNT(array))])
#define CALL(actor, name, range, ...) \
	actor__call(actor, #name, range, SYS_##name, (const unsigned long[6]){__VA_ARGS__})

#define ARENA_PAGES 192
#define MOST_PAGES 24
#define HEAP_PAGES 48
#define SHM_PAGES 6
#define HUGE_SIZE (2UL << 20)
#define SET_VMA 0x53564d41 /* PR_SET_VMA, which older headers lack */
#define RWX (PROT_READ | PROT_WRITE | PROT_EXEC)

/*
 * All actors race in the arenas, which lie where the kernel puts nothing by its own choice. One
 * crosses the line at which an address no longer fits an int, or 32 bits.
 */
#if UINTPTR_MAX > UINT32_MAX
static const uintptr_t arenas[] = {0x1000000000, 0xfffc0000};
#else
static const uintptr_t arenas[] = {0x30000000, 0x7ffc0000};
#endif

static struct {
	size_t page;
	uintptr_t heap; /* libc has the heap up to here */
	uintptr_t stack; /* a page in the main thread's stack */
	int files[7];
	int shm;
} world;

static size_t size_of(struct range range)
{
	return range.end - range.start;
}

static size_t some_pages(struct actor *actor)
{
	return world.page * (1 + actor__pick(actor, actor__one_in(actor, 4) ? MOST_PAGES : 5));
}

static struct range in_arena(struct actor *actor)
{
	uintptr_t start = PICK(actor, arenas) + world.page * actor__pick(actor, ARENA_PAGES);

	return (struct range){start, start + some_pages(actor)};
}

static struct range part_of(struct actor *actor, struct range whole)
{
	uint32_t pages = (uint32_t)(size_of(whole) / world.page), first = actor__pick(actor, pages);
	uintptr_t start = whole.start + first * world.page;

	return (struct range){start, start + (1 + actor__pick(actor, pages - first)) * world.page};
}

/* Memory whose attributes may be changed: in an arena, in a slot, or in our part of the heap. */
static struct range anywhere(struct actor *actor)
{
	struct range slot = PICK(actor, actor->slots);

	if (actor__one_in(actor, 12) && churn__allows("heap-holes"))
		return part_of(actor,
			       (struct range){world.heap, world.heap + HEAP_PAGES * world.page});
	return slot.end && actor__one_in(actor, 3) ? part_of(actor, slot) : in_arena(actor);
}

/* The kernel rounds a length up to whole pages. */
static size_t length_of(struct actor *actor, struct range range)
{
	return size_of(range) - (actor__one_in(actor, 4) ? actor__pick(actor, world.page) : 0);
}

static unsigned long some_prot(struct actor *actor)
{
	return actor__one_in(actor, 3) ? PROT_READ | PROT_EXEC : actor__pick(actor, RWX + 1);
}

/* Keeps a mapping that the kernel placed, and unmaps an older one to make room. */
static void keep(struct actor *actor, uintptr_t start, size_t size)
{
	struct range *slot = &PICK(actor, actor->slots);

	for (size_t i = 0; i < COUNT(arenas); i++) {
		if (start + HUGE_SIZE - arenas[i] < HUGE_SIZE + world.page * ARENA_PAGES * 2)
			return;
	}
	if (start == FAILED)
		return;
	if (slot->end)
		CALL(actor, munmap, *slot, slot->start, size_of(*slot));
	*slot = (struct range){start, start + size};
}

/* The caller owns what was in the slot. It may be empty. */
static struct range take_slot(struct actor *actor)
{
	struct range *slot = &PICK(actor, actor->slots), taken = *slot;

	*slot = (struct range){0};
	return taken;
}

static uintptr_t raw_mmap(struct actor *actor, struct range range, unsigned long prot,
			  unsigned long flags, int fd, size_t offset)
{
	unsigned long arg[] = {range.start, length_of(actor, range), prot, flags, fd, offset};

#ifdef SYS_mmap2
	/* The first mmap of i386 takes its arguments from memory. */
	if (actor__one_in(actor, 4) && churn__allows("old-mmap"))
		return CALL(actor, mmap, range, (uintptr_t)arg);
	arg[5] /= 4096;
	return actor__call(actor, "mmap2", range, SYS_mmap2, arg);
#else
	return actor__call(actor, "mmap", range, SYS_mmap, arg);
#endif
}

static uintptr_t map(struct actor *actor, struct range range, unsigned long flags)
{
	static const unsigned long extras[] = {0, 0, 0, 0, MAP_NORESERVE, MAP_POPULATE, MAP_STACK};
	bool file = actor__one_in(actor, 2);
	/* Often the offset follows the address, so that neighbours merge. */
	size_t page =
		actor__one_in(actor, 2) ? range.start / world.page % 64 : actor__pick(actor, 64);

	flags |= PICK(actor, extras) | (actor__one_in(actor, 4) ? MAP_SHARED : MAP_PRIVATE);
	return raw_mmap(actor, range, some_prot(actor), file ? flags : flags | MAP_ANONYMOUS,
			file ? PICK(actor, world.files) : -1, file ? page * world.page : 0);
}

static void map_fixed(struct actor *actor)
{
	map(actor, in_arena(actor), actor__one_in(actor, 6) ? MAP_FIXED_NOREPLACE : MAP_FIXED);
}

/* The kernel takes a hint if the place is free, after rounding it down. */
static void map_hinted(struct actor *actor)
{
	struct range range = in_arena(actor);
	size_t askew = actor__one_in(actor, 4) ? actor__pick(actor, world.page) : 0;

	keep(actor, map(actor, (struct range){range.start + askew, range.end + askew}, 0),
	     size_of(range));
}

/* A large mapping is aligned for huge pages, somewhere within a larger gap. */
static void map_anywhere(struct actor *actor)
{
	size_t size =
		actor__one_in(actor, 12) ? HUGE_SIZE << actor__pick(actor, 2) : some_pages(actor);
	unsigned long flags = 0;

#if defined(__x86_64__)
	flags = actor__one_in(actor, 8) ? MAP_32BIT : 0;
#endif
	keep(actor, map(actor, (struct range){0, size}, flags), size);
}

/* With no huge page to reserve, the fixed one fails after it has cleared the way. */
static void map_hugetlb(struct actor *actor)
{
	unsigned long flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB | 21UL << MAP_HUGE_SHIFT;
	struct range range = {arenas[0], arenas[0] + HUGE_SIZE};

	if (actor__one_in(actor, 3)) {
		/* The kernel rounds the length up to a huge page. */
		struct range start = {range.start, range.start + some_pages(actor)};

		actor__log(actor, range, "the reach of the mmap of huge pages that follows");
		if (raw_mmap(actor, start, some_prot(actor), flags | MAP_FIXED, -1, 0) != FAILED)
			CALL(actor, munmap, range, range.start, HUGE_SIZE);
		return;
	}
	keep(actor,
	     raw_mmap(actor, (struct range){0, HUGE_SIZE}, some_prot(actor), flags | MAP_NORESERVE,
		      -1, 0),
	     HUGE_SIZE);
}

/* The kernel touches the page below for us, and fails the call where we would get a signal. */
static void map_growing_down(struct actor *actor)
{
	struct range range = in_arena(actor);
	struct range below = {range.start - (1 + actor__pick(actor, 4)) * world.page, range.start};

	raw_mmap(actor, range, some_prot(actor) | PROT_READ,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_GROWSDOWN, -1, 0);
	CALL(actor, munmap, below, below.start - world.page, size_of(below) + world.page);
	CALL(actor, faccessat, below, -1UL, below.start, 0);
	if (actor__one_in(actor, 2))
		CALL(actor, mprotect, ((struct range){below.start, range.end}),
		     range.end - world.page, world.page, some_prot(actor) | PROT_GROWSDOWN);
}

static void unmap(struct actor *actor)
{
	struct range whole = actor__one_in(actor, 3) ? take_slot(actor) : (struct range){0};
	struct range part = whole.end ? part_of(actor, whole) : in_arena(actor);

	/* Huge pages cannot be split, so that part of a slot may stay. */
	if (CALL(actor, munmap, part, part.start, length_of(actor, part)) == FAILED)
		part = (struct range){whole.end, whole.end};
	if (whole.end && whole.start < part.start)
		keep(actor, whole.start, part.start - whole.start);
	if (part.end < whole.end)
		keep(actor, part.end, whole.end - part.end);
}

/* Over a hole or a read-only file it fails, having changed what came before. */
static void protect(struct actor *actor)
{
	struct range range = anywhere(actor);

	if (actor__one_in(actor, 8))
		CALL(actor, pkey_mprotect, range, range.start, size_of(range), some_prot(actor),
		     -1UL);
	else
		CALL(actor, mprotect, range, range.start, length_of(actor, range),
		     some_prot(actor));
}

static void remap(struct actor *actor)
{
	static const unsigned long choices[] = {
		0,
		MREMAP_MAYMOVE,
		MREMAP_MAYMOVE | MREMAP_FIXED,
		MREMAP_MAYMOVE | MREMAP_DONTUNMAP,
		MREMAP_MAYMOVE | MREMAP_DONTUNMAP | MREMAP_FIXED,
	};
	struct range slot = actor__one_in(actor, 3) ? take_slot(actor) : (struct range){0};
	struct range from = slot.end ? slot : in_arena(actor), to = in_arena(actor);
	unsigned long flags = PICK(actor, choices);
	/* An old size of 0 makes a second view of shared memory. */
	size_t old_size = !slot.end && actor__one_in(actor, 10) ? 0 : size_of(from);
	uintptr_t moved;

	if (size_of(from) > MOST_PAGES * world.page)
		flags &= MREMAP_MAYMOVE;
	else if (flags & MREMAP_DONTUNMAP || actor__one_in(actor, 3))
		to.end = to.start + size_of(from);
	if (size_of(to) > size_of(from))
		from.end = from.start + size_of(to);
	moved = CALL(actor, mremap, from, from.start, old_size, size_of(to), flags, to.start);
	if (flags & MREMAP_FIXED && moved == FAILED)
		actor__log(actor, to, "the target of an mremap that failed");
	keep(actor, moved, size_of(to));
	/* A move to a fixed place may have cut the old mapping short before it failed. */
	if (slot.end && (moved == FAILED ? !(flags & MREMAP_FIXED) : flags & MREMAP_DONTUNMAP))
		keep(actor, slot.start, old_size);
}

static void move_break(struct actor *actor)
{
	struct range heap = {world.heap, world.heap + HEAP_PAGES * world.page};

	CALL(actor, brk, heap, heap.start + actor__pick(actor, size_of(heap)));
}

/* These go through libc, which on i386 has them share one system call. */
static void attach_shm(struct actor *actor)
{
	static const int choices[] = {0, SHM_EXEC, SHM_EXEC, SHM_RDONLY, SHM_RDONLY | SHM_EXEC};
	uintptr_t wanted = actor__one_in(actor, 3) ? 0 : in_arena(actor).start, start;
	size_t size = SHM_PAGES * world.page;
	int flags = PICK(actor, choices);

	if (wanted && !actor__one_in(actor, 4))
		flags |= SHM_REMAP;
	if (wanted && actor__one_in(actor, 4)) {
		flags |= SHM_RND;
		wanted += actor__pick(actor, world.page);
	}
	start = (uintptr_t)shmat(world.shm, (void *)wanted, flags);
	if (start == FAILED)
		return;
	actor__log(actor, (struct range){start, start + size}, wanted ? "shmat there" : "shmat");
	if (actor__one_in(actor, 2)) {
		keep(actor, start, size);
		return;
	}
	/* One shmdt removes all the pieces. */
	if (actor__one_in(actor, 2))
		CALL(actor, mprotect, ((struct range){start, start + size}), start + world.page,
		     world.page, some_prot(actor));
	shmdt((void *)start);
	actor__log(actor, (struct range){start, start + size}, "shmdt");
}

static void detach_shm(struct actor *actor)
{
	uintptr_t start = in_arena(actor).start;

	for (size_t i = 0; i < MOST_PAGES; i++, start += world.page) {
		if (!shmdt((void *)start))
			actor__log(actor, (struct range){start, start + SHM_PAGES * world.page},
				   "shmdt of what was there");
	}
}

static void keep_from_children(struct actor *actor)
{
	struct range range = anywhere(actor);

	CALL(actor, madvise, range, range.start, size_of(range),
	     actor__one_in(actor, 3) ? MADV_DOFORK : MADV_DONTFORK);
}

/* These split and merge mappings and change no page, but may move the heap's name. */
static void split(struct actor *actor)
{
	static const unsigned long advice[] = {MADV_WIPEONFORK, MADV_KEEPONFORK, MADV_DONTDUMP,
					       MADV_DODUMP,	MADV_RANDOM,	 MADV_NORMAL,
					       MADV_DONTNEED};
	struct range range = anywhere(actor);

	if (actor__one_in(actor, 4))
		CALL(actor, prctl, range, SET_VMA, 0, range.start, size_of(range),
		     (uintptr_t) "jit");
	else if (actor__one_in(actor, 4))
		CALL(actor, mlock2, range, range.start, size_of(range), MLOCK_ONFAULT);
	else
		CALL(actor, madvise, range, range.start, size_of(range), PICK(actor, advice));
}

/* Only the part that holds the first frame keeps the name [stack]. */
static void split_stack(struct actor *actor)
{
	struct range range =
		part_of(actor, (struct range){world.stack - 8 * world.page, world.stack});

	if (actor__one_in(actor, 2))
		CALL(actor, mlock2, range, range.start, size_of(range), MLOCK_ONFAULT);
	else
		CALL(actor, munlock, range, range.start, size_of(range));
}

static void remap_file(struct actor *actor)
{
	struct range range = in_arena(actor);

	CALL(actor, remap_file_pages, range, range.start, world.page, 0, actor__pick(actor, 64));
}

/* From now on this thread gets code, or does not, wherever it asks for readable memory. */
static void imply_exec(struct actor *actor)
{
	CALL(actor, personality, (struct range){0},
	     actor__one_in(actor, 3) ? READ_IMPLIES_EXEC : 0);
}

/* A mapping that no mapping call makes. It is never freed: that takes a grace period. */
static void set_up_aio(struct actor *actor)
{
	unsigned long ring = 0;

	if (!CALL(actor, io_setup, (struct range){0}, 1, (uintptr_t)&ring))
		actor__log(actor, (struct range){ring, ring + world.page}, "io_setup");
}

static void fail(struct actor *actor)
{
	struct range range = in_arena(actor), askew = {range.start + 1, range.end + 1};
	size_t size = size_of(range);

	switch (actor__pick(actor, 8)) {
	case 0:
		raw_mmap(actor, range, RWX, MAP_PRIVATE | MAP_FIXED, INT_MAX, 0);
		break;
	case 1:
		map(actor, askew, MAP_FIXED);
		break;
	case 2:
		CALL(actor, munmap, range, askew.start, size);
		break;
	case 3:
		CALL(actor, munmap, range, range.start, -world.page);
		break;
	case 4:
		CALL(actor, mprotect, range, range.start, -world.page, RWX);
		break;
	case 5:
		CALL(actor, mremap, range, range.start, size, size, MREMAP_MAYMOVE | MREMAP_FIXED,
		     range.start);
		break;
	case 6:
		CALL(actor, mremap, range, range.start, size, -world.page, MREMAP_MAYMOVE);
		break;
	default:
		CALL(actor, brk, (struct range){0}, -world.page);
	}
}

static struct {
	const char *name;
	void (*make)(struct actor *actor);
	uint32_t weight;
} calls[] = {
	{"fixed", map_fixed, 200},
	{"hint", map_hinted, 70},
	{"anywhere", map_anywhere, 70},
	{"hugetlb", map_hugetlb, 4},
	{"growsdown", map_growing_down, 15},
	{"munmap", unmap, 110},
	{"mprotect", protect, 160},
	{"mremap", remap, 170},
	{"brk", move_break, 40},
	{"shmat", attach_shm, 35},
	{"shmdt", detach_shm, 10},
	{"dontfork", keep_from_children, 35},
	{"split", split, 25},
	{"remap-file-pages", remap_file, 15},
	{"personality", imply_exec, 6},
	{"aio", set_up_aio, 1},
	{"failing", fail, 34},
	{"split-stack", split_stack, 4},
};

void calls__make_one(struct actor *actor)
{
	uint32_t total = 0, lot;
	size_t i;

	for (i = 0; i < COUNT(calls); i++)
		total += calls[i].weight;
	lot = actor__pick(actor, total);
	for (i = 0; lot >= calls[i].weight; i++)
		lot -= calls[i].weight;
	calls[i].make(actor);
}

/* No system call tells of this. On an executable stack it makes new code pages. */
void calls__grow_stack(struct actor *actor)
{
	size_t size = (size_t)(1 + actor__pick(actor, 1024)) << 10;
	volatile char *deep;

	if (actor__one_in(actor, 4) && churn__allows("exec-stack"))
		CALL(actor, mprotect,
		     ((struct range){world.stack - HUGE_SIZE, world.stack + world.page}),
		     world.stack, world.page,
		     PROT_GROWSDOWN | (actor__one_in(actor, 3) ? PROT_READ | PROT_WRITE : RWX));
	deep = __builtin_alloca(size);
	deep[0] = 1;
	actor__log(actor, (struct range){(uintptr_t)deep - world.page, world.stack},
		   "the stack grew");
}

static int make_file(const char *folder, const char *name, int access, bool unlinked)
{
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), unlinked ? "%s/%s.%d" : "%s/%s", folder, name, getpid());
	fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0700);
	need(fd >= 0 && !ftruncate(fd, (off_t)(128 * world.page)) && !close(fd), path);
	fd = open(path, access | O_CLOEXEC);
	need(fd >= 0 && !(unlinked && unlink(path)), path);
	return fd;
}

void calls__prepare(const char *folder)
{
	void *volatile spare;

	world.page = (size_t)getpagesize();
	world.stack = (uintptr_t)__builtin_frame_address(0) & ~(world.page - 1);
	world.files[0] = make_file(folder, "one", O_RDWR, false);
	world.files[1] = make_file(folder, "two words", O_RDWR, false);
	world.files[2] = make_file(folder, "read-only", O_RDONLY, false);
	world.files[3] = make_file(folder, "unlinked", O_RDWR, true);
	world.files[4] = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	world.files[5] = open("/dev/zero", O_RDWR | O_CLOEXEC);
	world.files[6] = memfd_create("churn", MFD_CLOEXEC);
	need(!ftruncate(world.files[6], (off_t)(128 * world.page)), "memfd_create");

	/* It can still be attached after its removal, for as long as one attachment stays. */
	world.shm = shmget(IPC_PRIVATE, SHM_PAGES * world.page, 0700);
	need(world.shm >= 0, "shmget");
	spare = shmat(world.shm, NULL, 0);
	need(!shmctl(world.shm, IPC_RMID, NULL) && spare != (void *)FAILED, "shmat");

	/* libc gets all the heap that it will need now, and leaves the break to us. */
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_TRIM_THRESHOLD, INT_MAX);
	spare = malloc(100 << 10);
	free(spare);
	world.heap = ((uintptr_t)sbrk(0) + world.page) & ~(world.page - 1);

	for (size_t i = 0; i < COUNT(calls); i++) {
		if (!churn__allows(calls[i].name))
			calls[i].weight = 0;
	}
}
