/*
 * Writes the events that stdin describes through one of the sinks, so that readers can be tested on
 * exact recordings without privilege. tests/support/script.py speaks its language.
 *
 * usage: play file|pipe|text|json none|fp FREQUENCY [cgroups] > OUTPUT
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "model/model.h"
#include "formats/lines/lines.h"
#include "formats/perfdata/writer.h"

#define FRAMES 256

struct player {
	struct sink *sink;
	struct model *model;
	struct image_set images;
	struct error err;
	char *rest; /* of the line */
	struct stack_frame frames[2 * FRAMES];
};

static char *word(struct player *player)
{
	char *found = strsep(&player->rest, " \n");

	if (!found)
		abort();
	return found;
}

static uint64_t number(struct player *player)
{
	return strtoull(word(player), NULL, 0);
}

/* Decodes a word of hex digits in place. */
static char *bytes(struct player *player, size_t *size)
{
	char *text = word(player);
	size_t count = strlen(text) / 2;

	for (size_t i = 0; i < count; i++)
		text[i] = (char)strtoul((char[]){text[2 * i], text[2 * i + 1], 0}, NULL, 16);
	text[count] = '\0';
	if (size)
		*size = count;
	return text;
}

static struct image *image(struct player *player)
{
	struct image_info info = {.name = bytes(player, NULL)};
	const char *id;
	size_t size;

	info.kind = (enum image_kind)number(player);
	id = bytes(player, &size);
	memcpy(info.build_id.bytes, id, size);
	info.build_id.size = (uint8_t)size;
	return *info.name ? image_set__intern(&player->images, &info) : NULL;
}

static void mapping(struct player *player, struct mapping *map)
{
	map->start = number(player);
	map->end = number(player);
	map->offset = number(player);
	map->prot = (uint32_t)number(player);
	map->flags = (uint32_t)number(player);
	map->image = image(player);
}

static uint32_t frames(struct player *player, struct stack_frame *into, enum stack_frame_kind kind)
{
	uint32_t depth = (uint32_t)number(player);

	for (uint32_t i = 0; i < depth && i < FRAMES; i++)
		into[i] = (struct stack_frame){.address = number(player), .kind = kind};
	return depth;
}

static void sample(struct player *player, struct sample_event *sample)
{
	sample->ip = number(player);
	sample->period = number(player);
	sample->cgroup = number(player);
	sample->in_kernel = number(player);
	sample->frames = player->frames;
	sample->depth = sample->kernel_depth = frames(player, player->frames, STACK_KERNEL);
	sample->depth += frames(player, player->frames + sample->depth, STACK_USER);
}

static void parse(struct player *player, struct event *event)
{
	event->time = number(player);
	event->pid = (uint32_t)number(player);
	event->tid = (uint32_t)number(player);
	switch (event->type) {
	case EVENT_FORK:
	case EVENT_EXIT:
		event->task.ppid = (uint32_t)number(player);
		event->task.ptid = (uint32_t)number(player);
		event->task.no_maps = number(player);
		break;
	case EVENT_COMM:
		event->comm.name = bytes(player, NULL);
		event->comm.exec = number(player);
		break;
	case EVENT_MAP:
		mapping(player, &event->map);
		break;
	case EVENT_UNMAP:
		mapping(player, &event->unmap.now);
		event->unmap.by_exec = number(player);
		break;
	case EVENT_SAMPLE:
		sample(player, &event->sample);
		break;
	case EVENT_LOST:
		event->lost.count = number(player);
		event->lost.samples = number(player);
		break;
	case EVENT_KSYMBOL:
		event->ksymbol.address = number(player);
		event->ksymbol.size = (uint32_t)number(player);
		event->ksymbol.type = 1;
		event->ksymbol.removed = number(player);
		event->ksymbol.name = bytes(player, NULL);
		break;
	case EVENT_ARGS:
		event->args = bytes(player, NULL);
		break;
	case EVENT_CGROUP:
		event->cgroup.id = number(player);
		event->cgroup.path = bytes(player, NULL);
		break;
	case EVENT_BINARY:
		event->binary = image(player);
		break;
	case EVENT_ORIGIN:
	case EVENT_SPAN:
		break;
	}
}

static int play(struct player *player)
{
	static const char *const types[] = {
		[EVENT_FORK] = "fork",	   [EVENT_COMM] = "comm",	[EVENT_EXIT] = "exit",
		[EVENT_MAP] = "map",	   [EVENT_UNMAP] = "unmap",	[EVENT_SAMPLE] = "sample",
		[EVENT_LOST] = "lost",	   [EVENT_KSYMBOL] = "ksymbol", [EVENT_CGROUP] = "cgroup",
		[EVENT_BINARY] = "binary", [EVENT_ARGS] = "args",
	};
	const char *verb = word(player);
	struct event event = {0};

	if (!strcmp(verb, "flush"))
		return player->sink->ops->flush(player->sink, &player->err);
	if (!strcmp(verb, "die"))
		_exit(0);
	while (event.type < EVENT_BINARY && strcmp(verb, types[event.type]))
		event.type++;
	parse(player, &event);
	if (model__apply(player->model, &event))
		abort();
	if (event.type == EVENT_SAMPLE)
		model__describe_sample(player->model, &event);
	return player->sink->ops->write(player->sink, &event, &player->err);
}

static struct sink *open_sink(struct player *player, char **argv)
{
	static struct recording_info info;

	info = (struct recording_info){
		.events = {{"cpu-clock", .type = 1}},
		.event_count = 1,
		.frequency = (uint32_t)strtoul(argv[3], NULL, 0),
		.call_graph = strcmp(argv[2], "fp") ? CALL_GRAPH_NONE : CALL_GRAPH_FP,
		.cgroups = argv[4] != NULL,
	};

	if (!strcmp(argv[1], "file") || !strcmp(argv[1], "pipe"))
		return perfdata_writer__new(STDOUT_FILENO, "stdout",
					    *argv[1] == 'f' ? PERFDATA_FILE : PERFDATA_PIPE, &info,
					    &player->err);
	return lines__new(STDOUT_FILENO, "stdout",
			  strcmp(argv[1], "json") ? LINES_TEXT : LINES_JSON, &info, &player->err);
}

int main(int argc, char **argv)
{
	static struct player player;
	char *line = NULL;
	size_t room = 0;
	int ret;

	player.model = model__new(MODEL_PRESENT);
	if (argc < 4 || !player.model)
		return 2;
	player.sink = open_sink(&player, argv);
	ret = player.err.code;
	while (!ret && getline(&line, &room, stdin) > 0) {
		player.rest = line;
		ret = play(&player);
	}
	free(line);
	if (!ret)
		ret = player.sink->ops->finish(player.sink, &player.err);
	if (ret)
		fprintf(stderr, "%s\n", error__text(&player.err, ret));
	return ret != 0;
}
