#include "support/long_recording.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void put(struct sink *sink, const struct event *event)
{
	if (sink->ops->write(sink, event, NULL))
		abort();
}

static void put_moment(struct sink *sink, unsigned int time, unsigned int samples)
{
	struct event event = {EVENT_COMM, 0, LONG_RECORDING_PID, LONG_RECORDING_PID, .time = time};
	struct image *image;
	char name[16];

	snprintf(name, sizeof(name), "/%u", time);
	image = image__new(&(struct image_info){.name = name, .build_id = {1, {(uint8_t)time}}});
	if (!image)
		abort();
	event.comm = (struct comm_event){name, time % 2};
	put(sink, &event);
	event.type = EVENT_CGROUP;
	event.cgroup = (struct cgroup_event){time % 3, name};
	put(sink, &event);
	event.type = EVENT_MAP;
	event.map = (struct mapping){LONG_RECORDING_ADDRESS, LONG_RECORDING_ADDRESS + 1,
				     .prot = PROT_EXEC, .image = image};
	put(sink, &event);
	event.type = EVENT_SAMPLE;
	event.sample = (struct sample_event){.ip = LONG_RECORDING_ADDRESS, .period = time};
	while (samples--)
		put(sink, &event);
	event.type = EVENT_FORK;
	event.task = (struct task_event){event.pid, .ptid = event.tid};
	event.tid = 100 + time % 4;
	event.pid = time % 3 ? event.tid : event.pid;
	put(sink, &event);
	event.type = EVENT_BINARY;
	event.binary = image;
	put(sink, &event);
	image__put(image);
}

int long_recording__make(enum perfdata_form form, unsigned int moments, unsigned int samples)
{
	const struct recording_info info = {
		.events = {{.name = "cpu-clock"}}, .event_count = 1, .call_graph = CALL_GRAPH_FP};
	int fd = memfd_create("recording", MFD_CLOEXEC);
	struct sink *sink = perfdata_writer__new(fd, "recording", form, &info, NULL);

	if (!sink)
		abort();
	for (unsigned int time = 1; time <= moments; time++)
		put_moment(sink, time, samples);
	if (sink->ops->finish(sink, NULL) || lseek(fd, 0, SEEK_SET))
		abort();
	sink__free(sink);
	return fd;
}
