#include "record/roster.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define ID_LIMIT (4U << 20) /* the most that pid_max can be */

static const struct thread *find_thread(const struct roster *roster, uint32_t tid)
{
	return model__thread(roster->editor.emitter->model, tid, MODEL_NOW);
}

static uint32_t pid_of(const struct thread *thread)
{
	return process__pid(thread__process(thread));
}

bool roster__has_thread(const struct roster *roster, const struct member *member, uint32_t tid)
{
	const struct thread *thread = find_thread(roster, tid);

	return thread && pid_of(thread) == member->pid;
}

void member__recognise(struct member *member, struct birthmarks marks)
{
	if (!member || !member->stranger)
		return;
	member->stranger = false;
	member->marks = marks;
}

bool member__shares(const struct member *member, const struct member *other)
{
	const struct member *at = member;

	do {
		if (at == other)
			return true;
		at = at->sharer;
	} while (at != member);
	return false;
}

void member__share(struct member *member, struct member *other)
{
	struct member *next = member->sharer;

	if (member__shares(other, member))
		return;
	member->sharer = other->sharer;
	other->sharer = next;
}

void member__unshare(struct member *member)
{
	struct member *before = member;

	while (before->sharer != member)
		before = before->sharer;
	before->sharer = member->sharer;
	member->sharer = member;
}

static size_t byte_of(uint32_t id)
{
	return id % ID_LIMIT / 8;
}

bool roster__had_id(const struct roster *roster, uint32_t id)
{
	return byte_of(id) < roster->used_ids.size &&
	       (roster->used_ids.data[byte_of(id)] >> id % 8 & 1);
}

/* Ids are reused. If the last owner of this one is still here, its end was missed. */
static int claim_id(struct roster *roster, uint32_t id)
{
	const struct thread *thread = find_thread(roster, id);
	struct member *owner = roster__find(roster, thread ? pid_of(thread) : id);
	struct buffer *used = &roster->used_ids;

	if (byte_of(id) >= used->size)
		buffer__zeros(used, byte_of(id) + 1 - used->size);
	if (used->failed)
		return -ENOMEM;
	used->data[byte_of(id)] |= 1 << id % 8;
	if (!owner)
		return 0;
	return owner->pid == id ? roster__end(roster, owner)
				: roster__end_thread(roster, owner, id);
}

static int name_thread(struct roster *roster, uint32_t pid, uint32_t tid, const char *comm,
		       bool inherits)
{
	const struct thread *thread = inherits ? find_thread(roster, tid) : NULL;

	if (thread && !strcmp(thread__comm(thread, MODEL_NOW), comm))
		return 0;
	return emitter__comm(roster->editor.emitter, pid, tid, comm, false);
}

int roster__add(struct roster *roster, uint32_t pid, struct task_event parent, const char *comm,
		struct birthmarks marks, struct member **added)
{
	struct member *member;
	int ret = claim_id(roster, pid);

	if (ret)
		return ret;
	member = malloc(sizeof(*member));
	if (!member || table__put(&roster->members, pid, member)) {
		free(member);
		return -ENOMEM;
	}
	*member =
		(struct member){.pid = pid, .ppid = parent.ppid, .marks = marks, .sharer = member};
	*added = member;
	roster->added++;
	ret = emitter__fork(roster->editor.emitter, pid, pid, parent);
	return ret ?: name_thread(roster, pid, pid, comm, !parent.no_maps);
}

int roster__add_thread(struct roster *roster, struct member *member, uint32_t tid, uint32_t ptid,
		       const char *comm)
{
	struct task_event parent = {.ppid = member->pid, .ptid = ptid ? ptid : member->pid};
	int ret;

	if (roster__has_thread(roster, member, tid))
		return name_thread(roster, member->pid, tid, comm, true);
	ret = claim_id(roster, tid);
	ret = ret ?: emitter__fork(roster->editor.emitter, member->pid, tid, parent);
	return ret ?: name_thread(roster, member->pid, tid, comm, ptid != 0);
}

int roster__end_thread(struct roster *roster, struct member *member, uint32_t tid)
{
	if (tid != member->pid)
		return emitter__exit(roster->editor.emitter, member->pid, tid, member->ppid);
	member->leader_gone = true;
	return 0;
}

static int end_other_threads(struct roster *roster, struct member *member)
{
	const struct thread *leader = find_thread(roster, member->pid), *other;
	int ret = 0;

	while (!ret && leader && (other = process__next_thread(thread__process(leader), leader)))
		ret = roster__end_thread(roster, member, thread__tid(other));
	return ret;
}

int roster__end(struct roster *roster, struct member *member)
{
	int ret;

	ret = end_other_threads(roster, member);
	ret = ret ?: emitter__exit(roster->editor.emitter, member->pid, member->pid, member->ppid);
	member__unshare(member);
	free(table__remove(&roster->members, member->pid));
	return ret;
}

int roster__exec(struct roster *roster, struct member *member, const char *comm,
		 struct birthmarks marks)
{
	int ret;

	/* A thread that execs takes the leader's place and id, and its own id ends. */
	member->leader_gone = false;
	member->marks = marks;
	member->sharers_unknown = false;
	member__unshare(member);
	ret = end_other_threads(roster, member);
	ret = ret ?: space__clear(&roster->editor, member->pid);
	return ret ?: emitter__comm(roster->editor.emitter, member->pid, member->pid, comm, true);
}

void roster__release(struct roster *roster)
{
	struct member *member;

	table__for_each(&roster->members, member)
		free(member);
	table__release(&roster->members);
	buffer__release(&roster->used_ids);
	space_editor__release(&roster->editor);
}
