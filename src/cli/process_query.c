#include "cli/process_query.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/parse.h"
#include "cli/message.h"
#include "report/timestamp.h"

int process_query__take_pid(void *field, const char *text, const struct option_spec *spec)
{
	struct process_query *query = field;
	char word[TIMESTAMP_SIZE];
	uint64_t pid;

	if (!parse__number(timestamp__trim(text, word), 1, INT32_MAX, &pid))
		return -EINVAL;
	if (query->has_pid && query->pid != pid)
		return message__usage("-p can be given only once; '%s' is a second", text);
	query->has_pid = true;
	query->pid = (uint32_t)pid;
	return EXIT_SUCCESS;
}

int process_query__take_time(void *field, const char *text, const struct option_spec *spec)
{
	struct process_query *query = field;
	uint64_t earliest;

	query->has_time = true;
	return timestamp__parse(text, &earliest, &query->time) ? 0 : -EINVAL;
}

static int not_found(const struct process_query *query, const struct reader *reader)
{
	const struct model *model = reader__model(reader);
	const struct thread *first = NULL, *earlier = model__thread(model, query->pid, MODEL_NOW);
	const char *name = reader__summary(reader)->name;
	char asked[TIMESTAMP_SIZE], start[TIMESTAMP_SIZE];

	for (; earlier;
	     earlier = model__thread(model, query->pid, thread__lifetime(first).start - 1))
		first = earlier;
	if (first)
		message__print("%s has no process %u at %s: it started at %s", name, query->pid,
			       timestamp__format(query->time, asked),
			       timestamp__format(thread__lifetime(first).start, start));
	else
		message__print("%s has no process %u; `synthtrace tree` lists those it has", name,
			       query->pid);
	return EXIT_FAILURE;
}

int process_query__find(struct process_query *query, const struct reader *reader)
{
	const struct reader_summary *summary = reader__summary(reader);
	const struct thread *thread;

	if (query->has_time && !summary->timed) {
		message__print("%s was recorded without times, so --at cannot be used",
			       summary->name);
		return EXIT_FAILURE;
	}
	if (!query->has_time)
		query->time = MODEL_NOW;
	thread = model__thread(reader__model(reader), query->pid, query->time);
	if (!thread)
		return not_found(query, reader);
	query->process = thread__process(thread);
	if (!query->has_time)
		query->time = process__lifetime(query->process).end;
	return EXIT_SUCCESS;
}

void process_query__caution(const struct process_query *query, const struct reader *reader)
{
	const struct reader_summary *summary = reader__summary(reader);
	uint64_t end = process__lifetime(query->process).end;
	uint32_t pid = process__pid(query->process);
	char text[TIMESTAMP_SIZE];

	if (query->time > end)
		message__print("process %u had exited at %s; this is its last state", pid,
			       timestamp__format(end, text));
	if (maps__uncertain(process__maps(query->process, query->time)))
		message__print("events were lost, so the maps of process %u are uncertain %s", pid,
			       query->has_time ? "at that time" : "at its end");
	else if (summary->lost_records && !summary->is_ours)
		message__print(
			"%" PRIu64
			" records were lost, and %s does not say whose, so any answer is uncertain",
			summary->lost_records, summary->name);
}
