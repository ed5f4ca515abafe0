/* PHP as a runtime: its hook copies the frames, and this names and places them. */
#include "runtime/php/php.h"

#include <string.h>

#include "base/macros.h"
#include "base/process_memory.h"
#include "bpf/runtime/php/php_walk.h"
#include "runtime/frame_placement.h"
#include "runtime/remote_walk.h"

/* An anonymous class's name goes on after a NUL, where PHP's own messages end it too. */
static void spell(struct buffer *out, const struct decoded_function *function,
		  enum function_part part)
{
	if (part == PART_NAME && function->copied.parts[PART_OWNER].width) {
		copied_part__spell(out, function->parts[PART_OWNER]);
		buffer__puts(out, "::");
	}
	if (function->copied.parts[part].width)
		copied_part__spell(out, function->parts[part]);
	else
		buffer__puts(out, "{main}");
}

/*
 * Opcache's names lie in memory that a worker may never have touched. Reading it maps the page for
 * the samples to come. What is read is not used, since opcache may have been reset meanwhile.
 */
static struct byte_reader find_absent(struct runtime_sample *sample, uint64_t address, size_t size)
{
	char name[COPY_NAME_MAX];

	if (sample->process && !sample->process->ended)
		process_memory__read(sample->process->pid, address, name,
				     MIN(size + 1, sizeof(name)));
	return (struct byte_reader){0};
}

const struct copy_format php_format = {LANGUAGE_PHP, spell, find_absent, NULL};

/* The JIT's code lies in opcache's shared memory. That of regular expressions does not. */
static bool is_compiled(const struct runtime_sample *sample, uint32_t position)
{
	const struct mapping *code = runtime_sample__generated_code(sample, position);

	return code && code->flags & MAP_SHARED;
}

static void decode(struct runtime_sample *sample)
{
	const struct php_binary *php = sample->process ? sample->process->mapped.build->data : NULL;

	if (php)
		copied_stack__decode(sample, &php_format, &php->loop, is_compiled);
}

/* The loop jumps to compiled code, which runs in the loop's own frame. */
static enum unwind_step step(struct runtime_sample *sample, struct unwind_cursor *cursor)
{
	const struct mapped_runtime *mapped = &sample->process->mapped;
	const struct php_binary *php = mapped->build->data;
	const struct machine *machine = cursor->machine;
	uint64_t sp;

	if (cursor->mapping->image->info.kind != IMAGE_ANON ||
	    !(cursor->mapping->flags & MAP_SHARED))
		return STEP_DECLINED;
	if (!php->dispatch)
		return eval_loop__leave_jit_code(&php->loop, sample, cursor);
	/* On arm64 it lowers the stack pointer, and the loop's frame record is at its old value. */
	if (!thread_state__get(
		    cursor->state,
		    machine->link_register ? machine->frame_pointer : machine->stack_pointer, &sp))
		return STEP_DECLINED;
	return unwind_cursor__return(cursor, php->dispatch - mapped->bias, sp);
}

static int attach(struct runtime_process *process)
{
	struct php_entry entry = ((const struct php_binary *)process->mapped.build->data)->entry;

	entry.globals -= process->mapped.bias;
	memcpy(process->entry.data, &entry, sizeof(entry));
	runtime_process__publish(process);
	return 0;
}

DEFINE_COPY_WAITING(php)

const struct runtime php_runtime = {
	.language = LANGUAGE_PHP,
	.file_names = (const char *const[]){"php*", "libphp*", "mod_php*", "lsphp*", NULL},
	.symbol = "zend_execute_ex",
	.has_hook = true,
	.probe = php_binary__probe,
	.free_build = php_binary__free,
	.attach = attach,
	.step = step,
	.steps_only_in_generated_code = true,
	.decode = decode,
	.copy_waiting = php_copy_waiting,
};
