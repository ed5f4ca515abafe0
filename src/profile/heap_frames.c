#include "profile/heap_frames.h"

#include <string.h>

#include "base/macros.h"
#include "base/strings.h"

static bool starts_with_any(const char *text, const char *const *starts, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (starts_with(text, starts[i]))
			return true;
	return false;
}

/* A C++ template's name begins with its return type, so those go by their mangled names. */
static bool allocates_for_caller(const struct frame *frame)
{
	static const char *const names[] = {
		"operator new", "std::",	 "<std::",	"alloc::",   "<alloc::",
		"core::",	"<core::",	 "hashbrown::", "__rust",    "__rdl_",
		"__rg_",	"<T as alloc::", "xmalloc",	"xcalloc",   "xrealloc",
		"xstrdup",	"zmalloc",	 "zcalloc",	"zrealloc",  "ztrymalloc",
		"ztrycalloc",	"ztryrealloc",	 "g_malloc",	"g_realloc",
	};
	static const char *const mangled[] = {"_ZNSt", "_ZNKSt", "_ZSt", "_ZN9__gnu_cxx"};
	static const char *const files[] = {"libc.so", "libstdc++.so", "libc++.so",
					    "libsynthtrace-heap"};

	return starts_with_any(frame->name, names, ARRAY_SIZE(names)) ||
	       starts_with_any(frame->raw_name ?: "", mangled, ARRAY_SIZE(mangled)) ||
	       starts_with_any(basename(frame->file), files, ARRAY_SIZE(files));
}

size_t heap_frames__owner_depth(const struct profile *profile, const struct stack *stack)
{
	size_t owner = 0;

	if (profile_event__kind(&profile->events.items[stack->event])->unit != UNIT_BYTES)
		return stack->depth;
	for (size_t depth = stack->depth; depth; depth--) {
		const struct frame *frame = profile__frame_at(profile, stack, depth - 1);

		if (frame->kind == FRAME_SCRIPT && frame->language != LANGUAGE_OTHER)
			return depth;
		if (!owner && frame->kind != FRAME_ROOT && frame->kind != FRAME_TRUNCATED &&
		    !allocates_for_caller(frame))
			owner = depth;
	}
	return owner ?: stack->depth;
}

const char *heap_frames__managed_runtime(const struct profile *profile)
{
	if (profile__find_event(profile, KIND_HEAP_LIVE) < 0)
		return NULL;
	for (size_t i = 0; i < profile->frames.count; i++) {
		const struct frame *frame = profile->frames.items[i];

		if (!strcmp(basename(frame->file), "libjvm.so"))
			return "the JVM";
		if (starts_with(frame->name, "v8::"))
			return "V8";
		if (frame->kind == FRAME_USER && starts_with(frame->name, "runtime."))
			return "Go";
	}
	return NULL;
}
