/*
 * The living processes and threads of a recording. Each is announced once and ended once, whether
 * the word of it comes from a scan, from a hook, or from both.
 */
#pragma once

#include "base/buffer.h"
#include "record/space.h"

/* What tells one owner of a pid from the next, and one of its programs from the next. */
struct birthmarks {
	uint64_t start_ticks;
	uint64_t start_code, start_stack;
};

struct member {
	uint32_t pid, ppid;
	struct birthmarks marks;
	bool stranger; /* it is known only from its samples, and has no marks yet */
	bool leader_gone; /* its EXIT is held back until the last thread's */
	bool sharers_unknown; /* it was found by a scan, which does not tell who shares its space */
	uint64_t read_from, read_until; /* when a scan last found it */
	uint64_t unlocked_at; /* that of the newest snapshot */
	struct member *sharer; /* the next in the ring of processes that share its space */
};

/* Zero it, then set the editor's emitter. */
struct roster {
	struct space_editor editor;
	struct table members; /* by pid */
	struct buffer used_ids; /* a bit for each id that has been announced */
	uint64_t added;
};

static inline struct member *roster__find(const struct roster *roster, uint32_t pid)
{
	return table__get(&roster->members, pid);
}

/*
 * Announces a process, after ending whichever had its id. Unless @parent.no_maps is set, it starts
 * with the maps of @parent.ppid, which must be a member.
 */
int roster__add(struct roster *roster, uint32_t pid, struct task_event parent, const char *comm,
		struct birthmarks marks, struct member **added);
int roster__end(struct roster *roster, struct member *member);

/* Ends the other threads and the old maps, and starts a generation. */
int roster__exec(struct roster *roster, struct member *member, const char *comm,
		 struct birthmarks marks);

bool roster__had_id(const struct roster *roster, uint32_t id);
bool roster__has_thread(const struct roster *roster, const struct member *member, uint32_t tid);

/* Announces the thread if it is new, and its name if that is. */
int roster__add_thread(struct roster *roster, struct member *member, uint32_t tid, uint32_t ptid,
		       const char *comm);
int roster__end_thread(struct roster *roster, struct member *member, uint32_t tid);

/* Takes a stranger for the process with these marks. @member may be NULL, or no stranger. */
void member__recognise(struct member *member, struct birthmarks marks);

void member__share(struct member *member, struct member *other);
void member__unshare(struct member *member);
bool member__shares(const struct member *member, const struct member *other);

void roster__release(struct roster *roster);
