#include "report/profile.h"

#include <stdlib.h>
#include <string.h>

#include "base/escape.h"
#include "base/macros.h"

void profile__release(struct profile *profile)
{
	for (size_t i = 0; i < profile->stacks.count; i++)
		free(profile->stacks.items[i]);
	for (size_t i = 0; i < profile->frames.count; i++)
		free(profile->frames.items[i]);
	free(profile->stacks.items);
	free(profile->frames.items);
	free(profile->events.items);
	*profile = (struct profile){0};
}

int frame__compare_binaries(const struct frame *a, const struct frame *b)
{
	return strcmp(a->file, b->file) ?: memcmp(&a->build_id, &b->build_id, sizeof(a->build_id));
}

int frame__compare(const struct frame *a, const struct frame *b)
{
	int order = strcmp(a->name, b->name) ?: frame__compare_binaries(a, b);

	if (!order)
		order = COMPARE(a->pid, b->pid) ?: COMPARE(a->kind, b->kind);
	return order ?: COMPARE(a->unknown, b->unknown);
}

void frame__label(const struct frame *frame, struct buffer *out)
{
	const char *slash = strrchr(frame->file, '/');

	if (frame->unknown && *frame->file) {
		buffer__puts(out, "[unknown in ");
		escape__text(out, slash ? slash + 1 : frame->file);
		buffer__puts(out, "]");
		return;
	}
	escape__text(out, frame->name);
	if (frame->pid)
		buffer__printf(out, " (%d)", (int)frame->pid);
}

void frame__describe_file(const struct frame *frame, struct buffer *out)
{
	char id[2 * BUILD_ID_MAX + 1];

	escape__text(out, frame->file);
	if (frame->shares_path && frame->build_id.size)
		buffer__printf(out, " (build %.8s)", build_id__format(&frame->build_id, id));
}
