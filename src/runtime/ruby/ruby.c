/* CRuby as a runtime: its hook copies the frames, and this names and places them. */
#include "runtime/ruby/ruby.h"

#include <ctype.h>
#include <string.h>

#include "bpf/runtime/ruby/ruby_walk.h"
#include "runtime/frame_placement.h"
#include "runtime/tls_probe.h"
#include "runtime/remote_walk.h"

/* As Ruby 3.4 does, it puts the owner just before the method: "block (2 levels) in Foo#bar". */
static void spell(struct buffer *out, const struct decoded_function *function,
		  enum function_part part)
{
	struct byte_reader label = function->parts[part];

	if (part == PART_NAME && function->copied.parts[PART_OWNER].size && label.at < label.end) {
		for (const uint8_t *in;
		     (in = memmem(label.at, (size_t)(label.end - label.at), " in ", 4));
		     label.at = in + 4)
			buffer__append(out, label.at, (size_t)(in + 4 - label.at));
		/* Evaluated code is "<compiled>", and no method. */
		if (label.end - label.at < 2 || label.at[0] != '<' || !islower(label.at[1])) {
			copied_part__spell(out, function->parts[PART_OWNER]);
			buffer__puts(out, function->copied.flags & FUNCTION_OF_CLASS ? "." : "#");
		}
	}
	copied_part__spell(out, label);
}

/* A label such as "<main>" is a literal in the binary. */
static struct byte_reader find_absent(struct runtime_sample *sample, uint64_t address, size_t size)
{
	const struct mapped_runtime *mapped = &sample->process->mapped;
	const struct ruby_binary *ruby = mapped->build->data;
	struct byte_reader literals = byte_reader__at(ruby->literals.data, ruby->literals.size,
						      address + mapped->bias - ruby->literals_at);

	return byte_reader__take(&literals, size);
}

const struct copy_format ruby_format = {LANGUAGE_RUBY, spell, find_absent, NULL};

/* vm_exec_core(), compiled code, or the helper that the one calls the other through. */
static bool runs_frames(const struct runtime_sample *sample, uint32_t position)
{
	const struct runtime_process *process = sample->process;
	const struct ruby_binary *ruby = process->mapped.build->data;
	const uint64_t address = sample->addresses[position] - (position > 0);

	if (!mapping__holds(&process->mapping, address))
		return runtime_sample__generated_code(sample, position);
	return eval_loop__find(&ruby->loop, address + process->mapped.bias) ||
	       runtime_sample__generated_code(sample, position - 1);
}

static void decode(struct runtime_sample *sample)
{
	const struct ruby_binary *ruby =
		sample->process ? sample->process->mapped.build->data : NULL;

	if (ruby)
		copied_stack__decode(sample, &ruby_format, &ruby->loop, runs_frames);
}

/* YJIT's calls from one method to another leave the native stack alone. */
static enum unwind_step step(struct runtime_sample *sample, struct unwind_cursor *cursor)
{
	const struct ruby_binary *ruby = sample->process->mapped.build->data;

	if (cursor->mapping->image->info.kind != IMAGE_ANON || !ruby->loop.jit_returns.count)
		return STEP_DECLINED;
	return eval_loop__leave_jit_code(&ruby->loop, sample, cursor);
}

static int attach(struct runtime_process *process)
{
	struct ruby_entry entry = ((const struct ruby_binary *)process->mapped.build->data)->entry;

	entry.locals = thread_locals__in(entry.locals, process);
	entry.symbols -= process->mapped.bias;
	memcpy(process->entry.data, &entry, sizeof(entry));
	runtime_process__publish(process);
	return 0;
}

DEFINE_COPY_WAITING(ruby)

const struct runtime ruby_runtime = {
	.language = LANGUAGE_RUBY,
	.file_names = (const char *const[]){"ruby*", "libruby*", NULL},
	.symbol = "ruby_api_version",
	.has_hook = true,
	.probe = ruby_binary__probe,
	.free_build = ruby_binary__free,
	.attach = attach,
	.step = step,
	.steps_only_in_generated_code = true,
	.decode = decode,
	.copy_waiting = ruby_copy_waiting,
};
