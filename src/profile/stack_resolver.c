#include "profile/stack_resolver.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/macros.h"
#include "base/strings.h"
#include "model/maps.h"
#include "symbols/binary_source.h"
#include "symbols/symtab.h"

#define CACHED_ADDRESSES (1U << 16)
#define HUGE_PAGE (2UL << 20)

/* With a frame's number: the kernel enters here on an interrupt or a fault. */
#define INTERRUPT_ENTRY FRAMES_MAX
/* In place of a frame's number: the rest is an index into ->lists. */
#define FRAME_LIST (FRAMES_MAX << 1)

/* In ->mapped_at: a function starts at the offset, and the rest is its size if it has a name. */
#define WHOLE_FUNCTION (1U << 31)

/* In place of an image: the offset stands for a script's function, and ->mapped_at is a line. */
#define SCRIPT_IMAGE (UINT64_MAX - 1)

/* By image and offset, so that what one process has paid for serves all that follow. */
struct cached_address {
	uint64_t image; /* its serial number, or UINT64_MAX where nothing is mapped */
	uint64_t offset; /* in a file; elsewhere the address */
	uint32_t mapped_at; /* 0 in a file; elsewhere the mapping's first page */
	uint32_t frame;
};

struct stack_resolver {
	struct profile *profile;
	struct symbolizer *symbolizer;
	struct jit_symbols *jits;
	unsigned int detail;
	bool final_only;
	int error;

	ARRAY(uint32_t) room; /* its count is the most that the present stack can need */
	uint32_t *outermost; /* the stack grows from the end of ->room towards its start */

	source_frames source;
	ARRAY(uint32_t)
	lists; /* for each address with inlined frames: how many, then all of them */
	struct table with_source; /* cached_addresses that would be slow to look up again */

	/* The cache forgets on a collision, so its size is fixed whatever the samples hold. */
	bool stale;
	uint64_t numbering; /* the profile's, when the cache was last emptied */
	struct cached_address cache[CACHED_ADDRESSES];
};

/* One half of a call chain. */
struct chain {
	uint32_t pid;
	uint64_t time;
	const struct generation *generation;
	const struct maps *maps;
	const struct stack_frame *frames;
	size_t count;
	const uint64_t *sampled; /* stands for the first address, unless NULL */
};

struct stack_resolver *stack_resolver__new(struct profile *profile, struct symbolizer *symbolizer,
					   struct jit_symbols *jits, unsigned int detail,
					   bool final_only)
{
	const size_t size = ROUND_UP(sizeof(struct stack_resolver), HUGE_PAGE);
	struct stack_resolver *resolver = aligned_alloc(HUGE_PAGE, size);

	if (!resolver)
		return NULL;
	/* The cache is hit at random, so with small pages every lookup would miss the TLB too. */
	madvise(resolver, size, MADV_HUGEPAGE);
	memset(resolver, 0, offsetof(struct stack_resolver, cache));
	resolver->profile = profile;
	resolver->symbolizer = symbolizer;
	resolver->jits = jits;
	resolver->detail = detail;
	resolver->final_only = final_only;
	resolver->stale = true;
	return resolver;
}

static void forget_source(struct stack_resolver *resolver)
{
	struct cached_address *address;

	table__for_each(&resolver->with_source, address)
		free(address);
	table__release(&resolver->with_source);
	resolver->lists.count = 0;
}

void stack_resolver__free(struct stack_resolver *resolver)
{
	if (!resolver)
		return;
	forget_source(resolver);
	free(resolver->source.items);
	free(resolver->lists.items);
	free(resolver->room.items);
	free(resolver);
}

void stack_resolver__invalidate(struct stack_resolver *resolver)
{
	resolver->stale = true;
}

static uint32_t number(struct stack_resolver *resolver, const struct frame *frame)
{
	int ret = frame->name ? profile__frame(resolver->profile, frame) : -ENOMEM;

	if (ret >= 0)
		return (uint32_t)ret;
	resolver->error = ret;
	return 0;
}

static bool is_interrupt_entry(const char *name)
{
	static const char *const prefixes[] = {
		"asm_sysvec_",
		"asm_exc_",
		"asm_common_interrupt",
		"asm_spurious_interrupt",
		"el1h_64_",
		"el1_irq",
		"el1_sync",
	};

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (starts_with(name, prefixes[i]))
			return true;
	return false;
}

static void set_line(const struct stack_resolver *resolver, struct frame *frame,
		     const struct source_frame *source)
{
	if (!(resolver->detail & DETAIL_LINES))
		return;
	frame->first_line = source->first_line;
	frame->line_file = source->line ? source->file : NULL;
	frame->line = source->line;
	if (source->md5)
		memcpy(frame->line_file_md5, source->md5, SOURCE_MD5_SIZE);
}

/* Numbers @outer, and the frames that ->source has within it. */
static uint32_t number_with_source(struct stack_resolver *resolver, struct frame *outer)
{
	const size_t count = resolver->source.count, start = resolver->lists.count;

	set_line(resolver, outer, &resolver->source.items[count - 1]);
	if (count == 1 || !(resolver->detail & DETAIL_INLINED))
		return number(resolver, outer);
	if (start >= FRAMES_MAX || array__reserve(&resolver->lists, 1 + count)) {
		resolver->error = -ENOMEM;
		return 0;
	}
	resolver->lists.count += 1 + count;
	resolver->lists.items[start] = (uint32_t)count;
	resolver->lists.items[start + 1] = number(resolver, outer);
	for (size_t i = 0; i + 1 < count; i++) {
		const struct source_frame *source = &resolver->source.items[i];
		struct frame frame = {.name = source->name,
				      .raw_name = source->raw_name,
				      .source = source->defined_in ?: "",
				      .file = outer->file,
				      .build_id = outer->build_id,
				      .kind = outer->kind,
				      .inlined = true,
				      .first_line = source->first_line};

		set_line(resolver, &frame, source);
		resolver->lists.items[start + count - i] = number(resolver, &frame);
	}
	return FRAME_LIST | (uint32_t)start;
}

/* @offset is the place's in its file. */
static uint32_t frame_of_location(struct stack_resolver *resolver, const struct location *location,
				  enum frame_kind kind, uint64_t offset)
{
	struct frame frame = {.name = FRAME_NAME_UNKNOWN,
			      .start = location->start,
			      .file = location->file ?: "",
			      .kind = kind,
			      .unknown = location->unknown};

	if (location->symbol) {
		frame.name = symbol__name(location->symbol);
		frame.raw_name = symbol__raw_name(location->symbol);
		frame.source = symbol__source(location->symbol);
	}
	if (location->build_id) {
		frame.build_id.size = location->build_id->size;
		memcpy(frame.build_id.bytes, location->build_id->bytes, frame.build_id.size);
	}
	if (location->address && (resolver->detail & DETAIL_ADDRESSES)) {
		frame.address = location->address;
		frame.offset = offset;
	}
	if (resolver->source.count)
		return number_with_source(resolver, &frame);
	if (kind == FRAME_KERNEL && frame.name && is_interrupt_entry(frame.name))
		return number(resolver, &frame) | INTERRUPT_ENTRY;
	return number(resolver, &frame);
}

static enum frame_kind kind_of(uint32_t pid, const struct mapping *mapping)
{
	enum image_kind kind = mapping ? mapping->image->info.kind : IMAGE_FILE;

	if (pid == KERNEL_PID)
		return FRAME_KERNEL;
	return kind == IMAGE_ANON || kind == IMAGE_MEMORY_FILE ? FRAME_JIT : FRAME_USER;
}

static bool is_final(const struct location *location, const struct chain *chain)
{
	if (location->transient && chain->pid != KERNEL_PID)
		return false;
	return location->symbol || location->unknown == UNKNOWN_STRIPPED ||
	       location->unknown == UNKNOWN_NO_SYMBOL || location->unknown == UNKNOWN_UNMAPPED;
}

static inline uint64_t hash_of(const struct cached_address *key)
{
	return hash__mix(key->image << 40, key->offset);
}

static inline bool is_address(const void *cached, const void *wanted)
{
	const struct cached_address *a = cached, *b = wanted;

	return a->image == b->image && a->offset == b->offset && a->mapped_at == b->mapped_at;
}

static void keep_with_source(struct stack_resolver *resolver, struct cached_address key)
{
	struct cached_address *kept = malloc(sizeof(*kept));

	if (kept && !table__add(&resolver->with_source, hash_of(&key), kept)) {
		*kept = key;
		return;
	}
	free(kept);
	resolver->error = -ENOMEM;
}

/*
 * Without lines or addresses, all of a function in a file has one frame. The cache finds that
 * sooner than the profile does, which compares names and paths.
 */
static uint32_t frame_in_file(struct stack_resolver *resolver, const struct location *location,
			      const struct image *image, uint64_t offset)
{
	uint32_t size = location->symbol ? (uint32_t)(location->symbol->end - location->start) : 0;
	uint64_t start = offset - location->offset; /* libraries in one zip can share a ->start */
	struct cached_address key = {image->serial, start, WHOLE_FUNCTION | size, 0};
	struct cached_address *slot = &resolver->cache[hash_of(&key) % CACHED_ADDRESSES];

	if (!location->start || location->transient || resolver->source.count ||
	    (resolver->detail & DETAIL_ADDRESSES))
		return frame_of_location(resolver, location, FRAME_USER, offset);
	if (is_address(slot, &key))
		return slot->frame;
	key.frame = frame_of_location(resolver, location, FRAME_USER, offset);
	if (!resolver->error)
		*slot = key;
	return key.frame;
}

/* Looks an address up, and leaves the answer in the cache's @slot if it will hold again. */
static __attribute__((noinline)) uint32_t
look_up(struct stack_resolver *resolver, const struct chain *chain, const struct mapping *mapping,
	uint64_t address, struct cached_address *slot, struct cached_address key)
{
	const struct cached_address *kept =
		table__match(&resolver->with_source, hash_of(&key), is_address, &key);
	const uint64_t offset = mapping ? address - mapping->start + mapping->offset : 0;
	const size_t listed = resolver->lists.count;
	struct location location;
	int ret;

	if (kept) {
		*slot = *kept;
		return kept->frame;
	}
	/*
	 * Only the end of a recording shows whether a file without a build ID changed during it. A
	 * download waits for the end too, since it would hold up the recorder.
	 */
	if (resolver->final_only && mapping &&
	    (!mapping->image->info.build_id.size ||
	     symbolizer__config(resolver->symbolizer)->debuginfod)) {
		resolver->error = -EAGAIN;
		return 0;
	}
	ret = symbolizer__resolve(resolver->symbolizer, chain->pid, chain->time, mapping, address,
				  &location);
	ret = ret
		      ?: jit_symbols__resolve(resolver->jits, chain->generation, chain->time,
					      mapping, address, &location);
	if (!ret && resolver->final_only && !is_final(&location, chain))
		ret = -EAGAIN;
	resolver->source.count = 0;
	if (!ret && location.address && (resolver->detail & (DETAIL_INLINED | DETAIL_LINES)))
		ret = binary_source__find(symbolizer__store(resolver->symbolizer), chain->pid,
					  chain->time, mapping, address, &resolver->source);
	if (ret) {
		resolver->error = ret;
		return 0;
	}
	/* One of the lost events may have mapped it. */
	if (location.unknown == UNKNOWN_UNMAPPED && maps__uncertain(chain->maps))
		location = (struct location){.unknown = UNKNOWN_UNCERTAIN,
					     .file = IMAGE_NAME_UNCERTAIN};
	if (mapping && chain->pid != KERNEL_PID && mapping->image->info.kind == IMAGE_FILE)
		key.frame = frame_in_file(resolver, &location, mapping->image, offset);
	else
		key.frame = frame_of_location(resolver, &location, kind_of(chain->pid, mapping),
					      offset);
	if (location.transient || resolver->error) {
		resolver->lists.count = listed; /* a new list lasts until the next lookup */
		return key.frame;
	}
	if (resolver->source.count)
		keep_with_source(resolver, key);
	*slot = key;
	return key.frame;
}

/* What the cache's keys in @mapping, which may be NULL, have in common: add the address to
 * ->offset. */
static inline struct cached_address key_base(const struct chain *chain,
					     const struct mapping *mapping)
{
	if (!mapping)
		return (struct cached_address){UINT64_MAX,
					       .mapped_at = 2U * (chain->pid == KERNEL_PID) +
							    maps__uncertain(chain->maps)};
	if (chain->pid == KERNEL_PID || mapping->image->info.kind != IMAGE_FILE)
		return (struct cached_address){mapping->image->serial,
					       .mapped_at = (uint32_t)(mapping->start >> 12)};
	return (struct cached_address){mapping->image->serial,
				       .offset = mapping->offset - mapping->start};
}

static inline uint32_t frame_at(struct stack_resolver *resolver, const struct chain *chain,
				const struct mapping *mapping, uint64_t address)
{
	struct cached_address key = key_base(chain, mapping), *slot;

	/* In user space, one unmapped address is like another. */
	if (mapping || chain->pid == KERNEL_PID)
		key.offset += address;
	slot = &resolver->cache[hash_of(&key) % CACHED_ADDRESSES];
	if (is_address(slot, &key))
		return slot->frame;
	return look_up(resolver, chain, mapping, address, slot, key);
}

/*
 * A return address belongs to the next function if the call was the last instruction of its own,
 * so the byte before it is looked up, unless it is @exact. *@mapping follows the chain.
 */
static inline uint64_t step(const struct chain *chain, size_t i, bool exact,
			    const struct mapping **mapping)
{
	uint64_t address =
		(!i && chain->sampled ? *chain->sampled : chain->frames[i].address) - !exact;

	if (mapping__holds(*mapping, address))
		return address;
	*mapping = maps__find(chain->maps, address);
	/* A broken chain of frame pointers leads into data. */
	if (i && *mapping && !((*mapping)->prot & PROT_EXEC) && chain->pid != KERNEL_PID &&
	    (*mapping)->image->info.kind != IMAGE_UNCERTAIN)
		*mapping = NULL;
	return address;
}

static void add_list(struct stack_resolver *resolver, const uint32_t *list)
{
	size_t room = resolver->room.room,
	       at = (size_t)(resolver->outermost - resolver->room.items);

	resolver->room.count += list[0];
	if (resolver->room.count > room) {
		if (array__grow(&resolver->room.items, &resolver->room.room, room,
				resolver->room.count - room, sizeof(uint32_t))) {
			resolver->error = -ENOMEM;
			return;
		}
		resolver->outermost =
			memmove(resolver->room.items + at + (resolver->room.room - room),
				resolver->room.items + at, (room - at) * sizeof(uint32_t));
	}
	resolver->outermost -= list[0];
	memcpy(resolver->outermost, list + 1, list[0] * sizeof(uint32_t));
}

static uint32_t frame_of_script(struct stack_resolver *resolver, const struct stack_frame *script)
{
	const struct script_function_info *function = &script->function->info;
	uint32_t line = resolver->detail & DETAIL_LINES ? script->line : 0;
	struct cached_address key = {SCRIPT_IMAGE, script->function->hash, line, 0};
	struct cached_address *slot =
		&resolver->cache[hash__mix(line, key.offset) % CACHED_ADDRESSES];
	bool is_unknown;

	if (is_address(slot, &key))
		return slot->frame;
	if (function->language == LANGUAGE_JAVASCRIPT && resolver->jits)
		resolver->jits->has_javascript = true;
	is_unknown = function->language && !*function->file &&
		     !strcmp(function->name, SCRIPT_NAME_UNKNOWN);
	key.frame = number(resolver, &(struct frame){.name = function->name,
						     .signature = function->signature,
						     .file = function->file,
						     .kind = FRAME_SCRIPT,
						     .language = function->language,
						     .unknown = is_unknown ? UNKNOWN_CODE_CHANGED
									   : UNKNOWN_NONE,
						     .first_line = function->first_line,
						     .line = line,
						     .line_file = line ? function->file : NULL});
	if (!resolver->error)
		*slot = key;
	return key.frame;
}

/* The only place where an address becomes frames. */
static inline __attribute__((always_inline)) void add_chain(struct stack_resolver *resolver,
							    const struct chain *chain)
{
	const struct mapping *mapping = NULL;
	bool exact = true;

	for (size_t i = 0; i < chain->count && !resolver->error; i++) {
		uint32_t frame;
		uint64_t address;

		if (chain->frames[i].kind >= STACK_RUNTIME) {
			if (chain->frames[i].kind == STACK_SCRIPT)
				*--resolver->outermost =
					frame_of_script(resolver, &chain->frames[i]);
			exact = false;
			continue;
		}
		address = step(chain, i, exact, &mapping);
		frame = frame_at(resolver, chain, mapping, address);
		/* Code that was interrupted made no call. */
		exact = frame & INTERRUPT_ENTRY;
		frame &= ~INTERRUPT_ENTRY;
		/* What a broken chain holds is no frames, so their number means nothing. */
		if (frame & FRAME_LIST)
			add_list(resolver, &resolver->lists.items[frame & ~FRAME_LIST]);
		else if (mapping || !i || frame != *resolver->outermost)
			*--resolver->outermost = frame;
	}
}

/* Stands for the sampled address, in a sample without frames. */
static const struct stack_frame only_ip;

static struct chain kernel_chain(const struct event *event)
{
	const struct sample_event *sample = &event->sample;

	return (struct chain){.pid = KERNEL_PID,
			      .time = event->time,
			      .maps = sample->kernel_maps,
			      .frames = sample->kernel_depth ? sample->frames : &only_ip,
			      .count = sample->in_kernel ? MAX(sample->kernel_depth, 1) : 0,
			      .sampled = &sample->ip};
}

static struct chain user_chain(const struct event *event)
{
	const struct sample_event *sample = &event->sample;
	const uint32_t depth = sample->depth - sample->kernel_depth;

	return (struct chain){.pid = event->pid == KERNEL_PID ? 0 : event->pid,
			      .time = event->time,
			      .generation = event->generation,
			      .maps = sample->maps,
			      .frames = depth ? sample->frames + sample->kernel_depth : &only_ip,
			      .count = depth ?: !sample->in_kernel,
			      .sampled = sample->in_kernel ? NULL : &sample->ip};
}

static int add_to_timeline(const struct raw_stack *stack, const struct stack *named)
{
	const struct timed_sample sample = {.time = stack->sample->time,
					    .period = stack->counts.period,
					    .stack = named,
					    .pid = stack->sample->pid,
					    .tid = stack->sample->tid,
					    .event = stack->event,
					    .facts = stack->facts};

	return timeline__add_sample(stack->timeline, sample);
}

static int add_to_profile(const struct stack_resolver *resolver, const struct raw_stack *stack,
			  uint32_t depth)
{
	struct stack *sum =
		profile__stack(resolver->profile, stack->event, resolver->outermost, depth);

	if (!sum ||
	    stack__add(sum, &(struct stack){stack->counts, .end = stack->sample->sample.chain_end}))
		return -ENOMEM;
	if (stack->timeline && add_to_timeline(stack, sum))
		return -ENOMEM;
	if (!stack->logs)
		return 0;
	return sample_log__add(&resolver->profile->log,
			       (struct log_entry){stack->log_time, stack->counts.period, sum->index,
						  .samples = 1});
}

/* Takes the kernel's call of a tracepoint's program off the frames that end at @end. */
static uint32_t *drop_tracepoint(const struct stack_resolver *resolver, uint32_t *end)
{
	while (!resolver->error && end > resolver->outermost + 1) {
		const char *name = resolver->profile->frames.items[end[-1]]->name;

		if (!starts_with(name, "bpf_trace_run") && !starts_with(name, "__bpf_trace_") &&
		    !starts_with(name, "__traceiter_"))
			break;
		end--;
	}
	return end;
}

int stack_resolver__add(struct stack_resolver *resolver, const struct raw_stack *stack)
{
	static const struct frame truncated = {
		.name = FRAME_NAME_TRUNCATED, .file = "", .kind = FRAME_TRUNCATED};
	const char *state = sample__state(&stack->sample->sample);
	const struct chain kernel = kernel_chain(stack->sample), user = user_chain(stack->sample);
	const size_t most = kernel.count + user.count + 2 + PROFILE_KEYS;
	uint32_t *end;

	if (resolver->numbering != resolver->profile->numbering)
		forget_source(resolver);
	if (resolver->stale || resolver->numbering != resolver->profile->numbering) {
		memset(resolver->cache, 0, sizeof(resolver->cache));
		resolver->numbering = resolver->profile->numbering;
		resolver->stale = false;
	}
	resolver->room.count = 0;
	if (array__reserve(&resolver->room, most))
		return -ENOMEM;
	resolver->room.count = most;
	resolver->error = 0;
	resolver->outermost = resolver->room.items + resolver->room.room;
	if (state)
		*--resolver->outermost = number(
			resolver, &(struct frame){.name = state, .file = "", .kind = FRAME_STATE});
	add_chain(resolver, &kernel);
	add_chain(resolver, &user);
	if (chain_end__is_truncated(stack->sample->sample.chain_end))
		*--resolver->outermost = number(resolver, &truncated);
	for (size_t i = 0; i < stack->root_count; i++)
		*--resolver->outermost = stack->roots[i];
	end = resolver->room.items + resolver->room.room;
	if (sample_kinds[stack->sample->sample.kind].in_tracepoint)
		end = drop_tracepoint(resolver, end);
	return resolver->error
		       ?: add_to_profile(resolver, stack, (uint32_t)(end - resolver->outermost));
}

/* A JIT can rewrite the code in such a file. */
static bool is_rewritable(const struct mapping *mapping)
{
	return (mapping->prot & PROT_WRITE || mapping->flags & (MAP_SHARED | MAP_HUGETLB)) &&
	       mapping__may_hold_jit_code(mapping);
}

bool stack_resolver__user_key(const struct event *sample, struct buffer *key)
{
	const struct chain chain = user_chain(sample);
	const struct mapping *mapping = NULL;
	bool has_jit = false;

	for (size_t i = 0; i < chain.count; i++) {
		const struct stack_frame *frame = &chain.frames[i];
		const struct image *image;
		uint64_t address, words[2];

		if (frame->kind == STACK_SCRIPT)
			buffer__append(
				key,
				(uint64_t[]){SCRIPT_IMAGE - frame->line, frame->function->hash},
				sizeof(words));
		if (frame->kind >= STACK_RUNTIME)
			continue;
		address = step(&chain, i, !i, &mapping);
		image = mapping ? mapping->image : NULL;
		words[0] = image ? image->serial : 0;
		words[1] = address;
		if (!image || image->info.kind == IMAGE_UNCERTAIN)
			words[1] = maps__uncertain(chain.maps);
		else if (!is_rewritable(mapping) &&
			 (image->info.kind == IMAGE_FILE || image->info.build_id.size))
			words[1] += mapping->offset - mapping->start;
		else if (!is_rewritable(mapping) &&
			 !strcmp(image->name, "[vdso]")) /* perf gives both word sizes one image */
			words[1] = (address - mapping->start) << 1 | (address > UINT32_MAX);
		else
			has_jit = true;
		buffer__append(key, words, sizeof(words));
	}
	return has_jit;
}
