#include "capture/runtime_programs.h"

#include <string.h>

#include "base/background.h"

static void *load(void *argument)
{
	struct runtime_programs *hooks = argument;

	hooks->status = programs__load_runtimes(hooks->programs, hooks->loading);
	__atomic_store_n(&hooks->done, true, __ATOMIC_RELEASE);
	drain__notify(hooks->drain);
	return NULL;
}

static void join(struct runtime_programs *hooks)
{
	if (hooks->running)
		pthread_join(hooks->thread, NULL);
	hooks->running = hooks->done = false;
}

static void use(struct runtime_programs *hooks)
{
	const uint32_t added = hooks->loading & ~hooks->loaded;
	int ret;

	join(hooks);
	ret = hooks->status ?: programs__use_runtimes(hooks->programs);
	ret = ret ?: sampler__change_program(hooks->sampler, programs__sampler_fd(hooks->programs));
	if (!ret) {
		hooks->loaded = hooks->loading;
		return;
	}
	hooks->wanted &= ~added;
	for (int i = 0; i < LANGUAGES; i++)
		if (added >> i & 1)
			notifier__warn(
				hooks->notifier,
				"cannot load the BPF program that reads %s stacks: %s; %s gets native stacks only (-v shows why)",
				languages[i].title, strerror(-ret), languages[i].title);
}

void runtime_programs__want(struct runtime_programs *hooks, uint32_t added, bool wait)
{
	hooks->wanted |= added;
	if (!hooks->sampler || hooks->running || hooks->wanted == hooks->loaded)
		return;
	hooks->loading = hooks->wanted;
	hooks->status = programs__make_runtime_entries(hooks->programs);
	hooks->running =
		!hooks->status && !wait && !background__start(&hooks->thread, 0, load, hooks);
	if (hooks->running)
		return;
	if (!hooks->status)
		load(hooks);
	use(hooks);
}

void runtime_programs__poll(struct runtime_programs *hooks)
{
	if (!hooks->running || !__atomic_load_n(&hooks->done, __ATOMIC_ACQUIRE))
		return;
	use(hooks);
	runtime_programs__want(hooks, 0, false);
}

void runtime_programs__stop(struct runtime_programs *hooks)
{
	join(hooks);
	hooks->sampler = NULL;
}
