/* An actor's dice, and the log of its calls, which explains a wrong page. */
#include <errno.h>

#include "oracle/churn.h"
#include "workloads/truth.h"

uint32_t actor__pick(struct actor *actor, uint32_t bound)
{
	uint64_t bits = actor->random += 0x9e3779b97f4a7c15;

	bits = (bits ^ bits >> 31) * 0xd6e8feb86659fd93;
	bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93;
	return (uint32_t)(bits >> 32) % bound;
}

bool actor__one_in(struct actor *actor, uint32_t chances)
{
	return !actor__pick(actor, chances);
}

bool churn__allows(const char *name)
{
	for (const char *at = getenv("CHURN_WITHOUT"); at && *at; at += *at == ',') {
		size_t size = strcspn(at, ",");

		if (size == strlen(name) && !strncmp(at, name, size))
			return false;
		at += size;
	}
	return true;
}

void actor__flush_log(struct actor *actor)
{
	note("", actor->log, actor->logged);
	actor->logged = 0;
}

void actor__log(struct actor *actor, struct range range, const char *text)
{
	if (actor->logged + 512 > LOG_SIZE)
		actor__flush_log(actor);
	actor->logged += (size_t)sprintf(actor->log + actor->logged,
					 "call %d %" PRIu64 " %" PRIxPTR " %" PRIxPTR " %d: %s\n",
					 getpid(), now(), range.start, range.end, gettid(), text);
}

uintptr_t actor__call(struct actor *actor, const char *name, struct range range, long number,
		      const unsigned long *arg)
{
	uintptr_t result =
		(uintptr_t)syscall(number, arg[0], arg[1], arg[2], arg[3], arg[4], arg[5]);
	char text[256];

	sprintf(text, "%s(%#lx, %#lx, %#lx, %#lx, %#lx, %#lx) = %#" PRIxPTR " errno %d", name,
		arg[0], arg[1], arg[2], arg[3], arg[4], arg[5], result,
		result == FAILED ? errno : 0);
	actor__log(actor, range, text);
	if (result && result != FAILED && result != range.start)
		actor__log(actor, (struct range){result, result + range.end - range.start}, text);
	return result;
}
