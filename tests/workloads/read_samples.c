/*
 * Prints each sample as the reader decodes it, with the file that the model has at its address.
 *
 * usage: read_samples FILE THREADS
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/escape.h"
#include "formats/perfdata/read/reader.h"

static void print_words(const char *name, const uint64_t *words, size_t count)
{
	printf("\"%s\": [", name);
	for (size_t i = 0; words && i < count; i++)
		printf("%s%" PRIu64, i ? ", " : "", words[i]);
	printf("], ");
}

static void print_frames(const char *name, const struct sample_event *sample,
			 enum stack_frame_kind kind)
{
	printf("\"%s\": [", name);
	for (uint32_t i = 0, count = 0; i < sample->depth; i++)
		if (sample->frames[i].kind == kind)
			printf("%s%" PRIu64, count++ ? ", " : "", sample->frames[i].address);
	printf("], ");
}

static void print_text(const char *name, const char *text)
{
	struct buffer json = {0};

	escape__json(&json, text ? text : "");
	printf("\"%s\": %s, ", name, buffer__string(&json));
	buffer__release(&json);
}

static int print_sample(void *reader, const struct event *event)
{
	const struct sample_event *sample = &event->sample;
	const struct raw_sample *raw = sample->raw ?: &(struct raw_sample){0};
	const struct model *model = reader__model(reader);
	const struct thread *thread = model__thread(model, event->tid, event->time);
	const struct mapping *mapping = model__lookup(
		model, sample->in_kernel ? KERNEL_PID : event->pid, event->time, sample->ip);
	char id[2 * BUILD_ID_MAX + 1];

	printf("{");
	print_text("event", reader__summary(reader)->attrs[sample->attr]->name);
	print_text("comm", thread ? thread__comm(thread, event->time) : NULL);
	print_text("file", mapping ? mapping->image->name : NULL);
	print_text("build_id",
		   mapping ? build_id__format(&mapping->image->info.build_id, id) : NULL);
	print_text("cgroup", sample->cgroup_path);
	print_frames("kernel", sample, STACK_KERNEL);
	print_frames("user", sample, STACK_USER);
	print_words("regs", raw->regs, (size_t)__builtin_popcountll(raw->regs_mask));
	print_words("stack", raw->stack, raw->stack_size >= 8);
	printf("\"stack_size\": %u, \"pid\": %d, \"tid\": %d, \"cpu\": %u, \"time\": %" PRIu64
	       ", \"ip\": %" PRIu64 ", \"period\": %" PRIu64 ", \"in_kernel\": %d}\n",
	       raw->stack_size, (int)event->pid, (int)event->tid, event->cpu, event->time,
	       sample->ip, sample->period, sample->in_kernel);
	return 0;
}

int main(int argc, char **argv)
{
	struct reader_options options = {0};
	struct buffer scratch = {0};
	struct error err = {0};
	struct reader *reader;

	if (argc != 3)
		return 2;
	options.threads = (unsigned int)strtoul(argv[2], NULL, 10);
	reader = reader__open(argv[1], &options, &err);
	for (size_t i = 0; !err.code && i < reader__chunk_count(reader); i++)
		reader__samples(reader, i, &scratch, print_sample, reader, &err);
	if (err.code || reader__check(reader, &err))
		fprintf(stderr, "%s\n", err.text);
	buffer__release(&scratch);
	reader__free(reader);
	return err.code != 0;
}
