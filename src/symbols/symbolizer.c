#include "symbols/symbolizer.h"

#include <stdlib.h>

#include "base/clock.h"
#include "elf/build_id.h"
#include "symbols/binary_symbols.h"
#include "symbols/kernel_symbols.h"
#include "symbols/sampled_symbols.h"

/* In a live run, no sample comes this long after a later event. */
#define LIVE_HISTORY_NS (10 * NS_PER_SEC)

struct symbolizer {
	struct binary_store *store, *own_store;
	struct lookup_config *config; /* the store's */
	ARRAY(struct binary *) sampled;
	bool kernel_sampled;
	struct kernel_symbols *kernel;
};

struct symbolizer *symbolizer__new_on(struct binary_store *store)
{
	struct symbolizer *symbolizer = calloc(1, sizeof(*symbolizer));

	if (!symbolizer)
		return NULL;
	symbolizer->store = store;
	symbolizer->config = binary_store__config(store);
	symbolizer->kernel = kernel_symbols__new(symbolizer->config);
	if (symbolizer->kernel)
		return symbolizer;
	free(symbolizer);
	return NULL;
}

struct symbolizer *symbolizer__new(const struct lookup_config *config)
{
	struct binary_store *store = binary_store__new(config, NULL, NULL);
	struct symbolizer *symbolizer = store ? symbolizer__new_on(store) : NULL;

	if (symbolizer)
		symbolizer->own_store = store;
	else
		binary_store__free(store);
	return symbolizer;
}

struct binary_store *symbolizer__store(const struct symbolizer *symbolizer)
{
	return symbolizer->store;
}

void symbolizer__free(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	free(symbolizer->sampled.items);
	kernel_symbols__free(symbolizer->kernel);
	binary_store__free(symbolizer->own_store);
	free(symbolizer);
}

struct lookup_config *symbolizer__config(const struct symbolizer *symbolizer)
{
	return symbolizer->config;
}

static int observe_sampled(struct symbolizer *symbolizer, struct image *image)
{
	struct binary *binary;

	if (!symbolizer->own_store || !image__is_binary(image))
		return 0;
	if (image->info.code.digest && binary_store__set_digest(symbolizer->store, image))
		return -ENOMEM;
	binary = binary_store__get(symbolizer->store, image);
	if (!binary || binary->sampled)
		return binary ? 0 : -ENOMEM;
	binary->sampled = true;
	binary->pins++;
	return array__push(&symbolizer->sampled, binary);
}

int symbolizer__observe(struct symbolizer *symbolizer, const struct event *event)
{
	int ret = 0;

	if (event->pid == KERNEL_PID || event->type == EVENT_KSYMBOL) {
		if (symbolizer->config->live && event->time > LIVE_HISTORY_NS)
			kernel_symbols__forget(symbolizer->kernel, event->time - LIVE_HISTORY_NS);
		symbolizer->kernel_sampled |= event->type == EVENT_BINARY;
		return kernel_symbols__observe(symbolizer->kernel, event);
	}
	if (event->type == EVENT_MAP) {
		symbolizer->config->first_time = symbolizer->config->first_time ?: event->time;
		symbolizer->config->last_time = event->time;
	} else if (event->type == EVENT_BINARY) {
		ret = observe_sampled(symbolizer, event->binary);
	}
	return ret;
}

void symbolizer__set_origin(struct symbolizer *symbolizer, const char *hostname,
			    const char *kernel_release, int64_t recorded_at)
{
	symbolizer->config->hostname = hostname;
	symbolizer->config->kernel_release = kernel_release;
	symbolizer->config->recorded_at = recorded_at;
}

/* An archive may have other files than this machine does. */
void symbolizer__inherit(struct symbolizer *symbolizer, struct symbolizer *from)
{
	if (symbolizer->config->places.origin.open || from->config->places.origin.open)
		return;
	binary_store__take_parts(symbolizer->store, from->store);
	kernel_symbols__inherit(symbolizer->kernel, from->kernel);
}

void symbolizer__pack(const struct symbolizer *symbolizer)
{
	kernel_symbols__pack(symbolizer->kernel);
}

size_t symbolizer__sampled_count(const struct symbolizer *symbolizer)
{
	return symbolizer->kernel_sampled + symbolizer->sampled.count;
}

int symbolizer__preload(struct symbolizer *symbolizer, size_t index)
{
	if (index < symbolizer->kernel_sampled)
		return kernel_symbols__preload(symbolizer->kernel);
	return binary_symbols__preload(
		symbolizer->sampled.items[index - symbolizer->kernel_sampled], symbolizer->config);
}

static int resolve_in_kernel(struct symbolizer *symbolizer, uint64_t time,
			     const struct mapping *mapping, uint64_t address,
			     struct location *location)
{
	int ret = kernel_symbols__resolve(symbolizer->kernel, time, mapping, address, location);

	/* Counted from the mapping, since each boot puts the kernel at another address. */
	if (!ret && location->symbol && location->build_id && mapping)
		location->start = address - location->offset - mapping->start;
	return ret;
}

int symbolizer__resolve(struct symbolizer *symbolizer, uint32_t pid, uint64_t time,
			const struct mapping *mapping, uint64_t address, struct location *location)
{
	const struct image_info *info = mapping ? &mapping->image->info : NULL;
	int ret = 0;

	*location =
		(struct location){.unknown = UNKNOWN_UNMAPPED, .file = info ? info->name : NULL};
	if (info && info->build_id.size && !build_id__is_unreached(&info->build_id))
		location->build_id = &info->build_id;
	if (info && info->kind == IMAGE_UNCERTAIN) {
		location->unknown = UNKNOWN_UNCERTAIN;
		return 0;
	}
	if (pid == KERNEL_PID)
		return resolve_in_kernel(symbolizer, time, mapping, address, location);
	if (!info)
		return 0;
	if (image__is_binary(mapping->image))
		ret = binary_symbols__resolve(symbolizer->store, pid, time, mapping, address,
					      location);
	else if (build_id__is_unreached(&info->build_id))
		location->unknown = UNKNOWN_OUT_OF_REACH;
	else if (info->kind == IMAGE_FILE || info->kind == IMAGE_KERNEL)
		location->unknown = UNKNOWN_UNIDENTIFIED;
	else
		location->unknown = UNKNOWN_ANONYMOUS;
	if (!ret && location__lacks_file(location))
		ret = sampled_symbols__resolve(symbolizer->store, mapping, address, location);
	return ret;
}
