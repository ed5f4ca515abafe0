/*
 * Writes the copy of an interpreter's frames, for the walks of Python, Ruby and PHP.
 *
 * A function's names go in when the sample first meets it. Nothing is remembered between samples,
 * so code that is freed or moved, a fork or an exec leaves nothing stale.
 */
#pragma once

#include "bpf/runtime/frame_messages.h"
#include "bpf/runtime/user_memory.h"

#define LOWEST_ADDRESS 0x10000
#define KNOWN_SLOTS 64
#define FRAMES_PER_ROUND 32
#define COPY_ROOM (BLOB_ROOM - COPY_PART_MAX)
#define FRAME_AND_FUNCTION (sizeof(struct copied_frame) + sizeof(struct copied_function))

enum walk_result {
	WALK_MORE,
	WALK_END,
	WALK_FULL,
	WALK_BROKEN
};

/* A live frame keeps its code alive, so within a sample an address means one thing. */
struct known_function {
	__u64 key[3];
	__s32 place;
	__u32 number;
};

/* Each walk's state starts with this. */
struct frame_copy {
	struct copy_head head;
	__u32 start, size, room; /* within the sample */
	__u32 functions;
	struct copied_frame frame; /* in hand */
	struct copied_function function;
	__u64 parts_end; /* of that function */
	__u64 last_parts[FUNCTION_PARTS];
	__u64 key[3];
	struct known_function known[KNOWN_SLOTS];
};

#ifdef __bpf__

#include "bpf/sample/stack_copy.h"

/* It lies where the native stack is copied afterwards, and may take STACK_STEP bytes. */
static __always_inline void *walk_state(enum language language)
{
	struct sample_message *sample = settings.runtimes >> language & 1 ? sample_room() : NULL;

	return sample ? (void *)(sample + 1) + most_frame_bytes() : NULL;
}

/* Where the copy goes on after @size bytes, or NULL. There are COPY_PART_MAX bytes from there. */
static __always_inline void *copy_at(const struct frame_copy *copy, __u64 size)
{
	struct sample_message *sample = sample_room();
	__u64 at = copy->start + size;

	KEEP(at);
	return sample && at <= most_frame_bytes() - COPY_PART_MAX ? (void *)(sample + 1) + at
								  : NULL;
}

/* It is not inlined, since the programs that run hooks have no stack to spare. */
VERIFIED_ONCE __u64 current_thread_pointer(void)
{
	return thread_pointer(CURRENT_TASK);
}

/* Defines a hook that runs copy_KEY_stack(). The copy shrinks as the ring fills. */
#define DEFINE_WALK_HOOK(constant, key)                                                        \
	_Static_assert(sizeof(struct key##_walk) <= STACK_STEP, "the room has this to spare"); \
	static __always_inline __u32 add_##key##_stack(__u64 at,                               \
						       const struct runtime_entry *entry)      \
	{                                                                                      \
		struct key##_walk *w = walk_state(LANGUAGE_##constant);                        \
		__u32 room = w ? (__u32)free_ring_bytes() / 4 : 0;                             \
                                                                                               \
		if (!w)                                                                        \
			return 0;                                                              \
		w->copy.start = at;                                                            \
		w->copy.room = room < COPY_ROOM ? room : COPY_ROOM;                            \
		return copy_##key##_stack(w, current_thread_pointer(), entry);                 \
	}

#else

/* In src/runtime/remote_walk.h. */
static __always_inline void *walk_state(enum language language);
static __always_inline void *copy_at(const struct frame_copy *copy, __u64 size);

#define DEFINE_WALK_HOOK(constant, key)

#endif

/* Defines KEY_steps(), which takes KEY_step() until that gives other than WALK_MORE. */
#define REPEAT_WHILE_MORE(kind, name, step, times)                                          \
	kind int name(void)                                                                 \
	{                                                                                   \
		int result = WALK_MORE;                                                     \
                                                                                            \
		NO_UNROLL for (int i = 0; i < (times) && result == WALK_MORE; i++) result = \
			step();                                                             \
		return result;                                                              \
	}
#define DEFINE_WALK_STEPS(key)                                                      \
	REPEAT_WHILE_MORE(VERIFIED_ONCE, key##_round, key##_step, FRAMES_PER_ROUND) \
	REPEAT_WHILE_MORE(static __always_inline, key##_steps, key##_round,         \
			  COPY_FRAMES_MAX / FRAMES_PER_ROUND)

/* A field of a struct that was read into an array of words. */
#define FIELD(words, type, offset) \
	((type)((words)[(offset) / 8 % (sizeof(words) / 8)] >> (offset) % 8 * 8))

static __always_inline bool read_struct(void *into, __u64 size, __u64 address)
{
	return address >= LOWEST_ADDRESS && !(address % 8) && read_memory(into, size, address);
}

static __always_inline void copy__begin(struct frame_copy *copy)
{
	copy->head = (struct copy_head){0};
	copy->size = sizeof(copy->head);
	copy->functions = 0;
	__builtin_memset(copy->last_parts, 0, sizeof(copy->last_parts));
	for (int i = 0; i < KNOWN_SLOTS; i++)
		copy->known[i].key[0] = 0;
}

static __always_inline bool copy__is_full(const struct frame_copy *copy)
{
	return copy->size + FRAME_AND_FUNCTION + 3 * COPY_NAME_MAX > copy->room;
}

static __always_inline struct known_function *copy__slot(struct frame_copy *copy)
{
	__u64 slot = (copy->key[0] + copy->key[1] + copy->key[2]) * 0x9e3779b97f4a7c15ULL >> 32;

	KEEP(slot);
	return &copy->known[slot % KNOWN_SLOTS];
}

/*
 * Finds the function that the sample has met under this key, whose first word is not 0. If there is
 * none, it begins one: fill in ->function, add its parts, and call copy__add_first_frame().
 */
static __always_inline const struct known_function *
copy__recall(struct frame_copy *copy, __u64 code, __u64 second, __u64 third)
{
	const struct known_function *known;

	copy->key[0] = code;
	copy->key[1] = second;
	copy->key[2] = third;
	known = copy__slot(copy);
	if (known->key[0] == code && known->key[1] == second && known->key[2] == third)
		return known;
	copy->function = (struct copied_function){0};
	copy->parts_end = copy->size + FRAME_AND_FUNCTION;
	return NULL;
}

static __always_inline void copy__end_part(struct frame_copy *copy, __u64 part, __u64 size,
					   __u32 width)
{
	KEEP(part);
	copy->function.parts[part % FUNCTION_PARTS].size = size;
	copy->function.parts[part % FUNCTION_PARTS].width = width;
	copy->parts_end += (size + 7) & ~7ULL;
}

static __always_inline void copy__add_absent_part(struct frame_copy *copy, __u64 part, __u64 from,
						  __u64 size)
{
	__u64 *into = copy_at(copy, copy->parts_end);

	if (into)
		*into = from << 16 | size;
	copy__end_part(copy, part, into ? sizeof(*into) : 0, WIDTH_ABSENT);
}

/* Parts are added in the order of their enum. */
static __always_inline void copy__add_part(struct frame_copy *copy, __u64 part, __u64 from,
					   __u64 size, __u32 width)
{
	const __u64 most = part == PART_LINE_TABLE ? COPY_PART_MAX : COPY_NAME_MAX;
	void *into = copy_at(copy, copy->parts_end);

	if (size > most)
		size = most;
	KEEP(size);
	if (into && size <= COPY_PART_MAX && read_memory(into, size, from))
		copy__end_part(copy, part, size, width);
	else
		copy__add_absent_part(copy, part, from, size);
}

/* Neighbours often share a file or a class. If this is false, add the part that @object holds. */
static __always_inline bool copy__repeat_part(struct frame_copy *copy, enum function_part part,
					      __u64 object)
{
	bool same = object && copy->last_parts[part] == object;

	if (same)
		copy->function.parts[part].width = WIDTH_AS_BEFORE;
	copy->last_parts[part] = object;
	return same;
}

/* Appends ->frame, as one of that function. */
static __always_inline int copy__add_frame(struct frame_copy *copy, __u32 function)
{
	struct copied_frame *into = copy_at(copy, copy->size);

	if (!into)
		return WALK_BROKEN;
	copy->frame.function = function;
	*into = copy->frame;
	copy->size += sizeof(*into);
	return WALK_MORE;
}

/* The same, for the function that was begun. */
static __always_inline int copy__add_first_frame(struct frame_copy *copy)
{
	struct copied_function *into = copy_at(copy, copy->size + sizeof(copy->frame));

	if (!into || copy__add_frame(copy, copy->functions) != WALK_MORE)
		return WALK_BROKEN;
	*into = copy->function;
	*copy__slot(copy) = (struct known_function){
		{copy->key[0], copy->key[1], copy->key[2]}, copy->frame.place, copy->functions++};
	copy->size = copy->parts_end;
	return WALK_MORE;
}

/* Returns the size of the copy, or 0 if the walk gave nothing to keep. */
static __always_inline __u32 copy__finish(struct frame_copy *copy, enum walk_result result)
{
	struct copy_head *head = copy_at(copy, 0);

	if (!head || result == WALK_BROKEN || !copy->functions)
		return 0;
	copy->head.cut = result != WALK_END;
	*head = copy->head;
	return copy->size;
}
