/* Any bytes as a recording. What reads at all must convert to a file with the same samples. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/io.h"
#include "model/family.h"
#include "formats/perfdata/convert.h"

struct digest {
	const struct reader *reader;
	uint64_t hash;
};

static void need(bool condition)
{
	if (!condition)
		abort();
}

/* Touches all that a sample points to. */
static int digest_sample(void *context, const struct event *event)
{
	static const uint64_t nothing;
	const struct raw_sample none = {.regs = &nothing, .stack = &nothing};
	const struct sample_event *sample = &event->sample;
	const struct raw_sample *raw = sample->raw ?: &none;
	size_t registers = (size_t)__builtin_popcountll(raw->regs_mask);
	struct digest *digest = context;
	const struct model *model = reader__model(digest->reader);
	const struct mapping *mapping = model__lookup(model, event->pid, event->time, sample->ip);
	const struct thread *thread = model__thread(model, event->tid, event->time);
	uint64_t hash = hash__mix(digest->hash, sample->ip);

	need(sample->attr < reader__summary(digest->reader)->attr_count);
	need(!mapping || (mapping->image && mapping->start <= sample->ip));
	need(!thread || strlen(thread__comm(thread, event->time)) < COMM_SIZE);
	for (uint32_t i = 0; i < sample->depth; i++) {
		const struct stack_frame *frame = &sample->frames[i];

		need((frame->kind == STACK_KERNEL) == (i < sample->kernel_depth));
		hash = frame->kind == STACK_SCRIPT ? hash__string(hash, frame->function->info.name)
						   : hash__mix(hash, frame->address);
	}
	hash = hash__bytes(hash, raw->regs, registers * sizeof(uint64_t));
	digest->hash = hash__bytes(hash, raw->stack, raw->stack_size);
	return 0;
}

static uint64_t digest_samples(struct reader *reader)
{
	struct digest digest = {reader, 0};
	struct buffer scratch = {0};

	for (size_t i = 0; i < reader__chunk_count(reader); i++)
		need(!reader__samples(reader, i, &scratch, digest_sample, &digest, NULL));
	buffer__release(&scratch);
	return digest.hash;
}

static void check_family(const struct model *model)
{
	struct family_node *nodes = family__build(model);
	size_t count = model__process_count(model), seen = 0, depth = 0;

	need(nodes);
	for (const struct family_node *node = &nodes[count];
	     (node = family__next(node, &nodes[count], &depth));)
		seen++;
	for (size_t i = 0; i < count; i++)
		seen += process__pid(nodes[i].process) == KERNEL_PID;
	need(seen == count);
	free(nodes);
}

static struct reader *open_reader(int fd)
{
	struct error err = {0};
	struct reader *reader;

	lseek(fd, 0, SEEK_SET);
	reader = reader__open_fd(fd, "input", &(struct reader_options){0}, &err);
	need(reader || (err.code != -ENOMEM && strstr(err.text, "input")));
	return reader;
}

static int check_event(void *reader, const struct event *event)
{
	if (event->type == EVENT_SAMPLE) {
		need(event->sample.attr < reader__summary(reader)->attr_count);
		maps__find(event->sample.maps, event->sample.ip);
	}
	return 0;
}

/* On standard input, the pipe form is a stream. */
static void read_as_stream(int fd)
{
	const struct reader_options options = {.streams = true};
	struct reader *reader;

	need(!lseek(fd, 0, SEEK_SET) && dup2(fd, STDIN_FILENO) == STDIN_FILENO);
	reader = reader__open("-", &options, NULL);
	if (reader && reader__summary(reader)->streamed)
		need(reader__samples(reader, 0, NULL, check_event, reader, NULL) != -ENOMEM);
	reader__free(reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int output = memfd_create("output", 0);
	int fd = memfd_create("input", 0);
	struct reader *reader, *copy;

	need(fd >= 0 && output >= 0 && !io__write_all(fd, data, size, NULL));
	reader = open_reader(fd);
	if (reader) {
		uint64_t hash = digest_samples(reader);

		check_family(reader__model(reader));
		if (!perfdata__convert(reader, output, "output", NULL)) {
			copy = open_reader(output);
			need(copy && digest_samples(copy) == hash);
			reader__free(copy);
		}
	}
	reader__free(reader);
	read_as_stream(fd);
	close(fd);
	close(output);
	return 0;
}
