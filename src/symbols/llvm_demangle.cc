#define NDEBUG
#include <cstddef>

/* Nothing is deleted, but virtual destructors refer to these, which would need a C++ library. */
void operator delete(void *) noexcept __asm__("free");
void operator delete(void *, size_t) noexcept __asm__("free");

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdlib>
#include <cstring>
#include <string_view>

extern "C" {
#include "symbols/llvm_demangle.h"
}

extern "C" __attribute__((weak)) void __cxa_pure_virtual()
{
	abort();
}

namespace
{
constexpr size_t ARENA_SIZE = 4 << 20, ALIGNMENT = 16;
constexpr int DEPTH_MAX = 512;

struct arena {
	char *next, *end;
	jmp_buf full;
};

thread_local arena *memory;
} // namespace

/*
 * Back-references let a short name spell out an endless one, and LLVM prints until malloc() fails
 * and then aborts. So it is given an arena in the place of malloc(), and left when that is full.
 */
namespace std
{
static void *arena_malloc(size_t size)
{
	char *block = memory->next + ALIGNMENT;

	if (size + 2 * ALIGNMENT > (size_t)(memory->end - memory->next))
		longjmp(memory->full, 1);
	memcpy(memory->next, &size, sizeof(size));
	memory->next = block + (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
	return block;
}

static void *arena_realloc(void *old, size_t size)
{
	void *block = arena_malloc(size);

	return old ? memcpy(block, old, min(size, *(size_t *)((char *)old - ALIGNMENT))) : block;
}

static void arena_free(void *block)
{
}
} // namespace std

#define malloc arena_malloc
#define realloc arena_realloc
#define free arena_free
#include <llvm/Demangle/ItaniumDemangle.h>
#undef malloc
#undef realloc
#undef free

using namespace llvm::itanium_demangle;

/* The header leaves this to its user. It skips "_1" or "__12_", which numbers a local namesake. */
const char *llvm::itanium_demangle::parse_discriminator(const char *first, const char *last)
{
	size_t digits;

	if (last - first < 2 || *first != '_')
		return first;
	if (isdigit((unsigned char)first[1]))
		return first + 2;
	digits = first[1] == '_' ? strspn(first + 2, "0123456789") : 0;
	return digits && first[2 + digits] == '_' ? first + 3 + digits : first;
}

namespace
{
struct node_allocator {
	template <typename T, typename... Args> T *makeNode(Args &&...args)
	{
		return new (std::arena_malloc(sizeof(T))) T(std::forward<Args>(args)...);
	}

	void *allocateNodeArray(size_t count)
	{
		return std::arena_malloc(count * sizeof(Node *));
	}
};

/* Each recursion of the grammar passes through one of these, and LLVM sets it no limit. */
#define LIMIT_DEPTH(rule)                                                                   \
	template <typename... Args> Node *rule(Args... args)                                \
	{                                                                                   \
		ScopedOverride<int> nested(depth, depth + 1);                               \
                                                                                            \
		return depth < DEPTH_MAX ? AbstractManglingParser::rule(args...) : nullptr; \
	}

struct bounded_parser : AbstractManglingParser<bounded_parser, node_allocator> {
	using AbstractManglingParser::AbstractManglingParser;
	int depth = 0;

	LIMIT_DEPTH(parseEncoding)
	LIMIT_DEPTH(parseName)
	LIMIT_DEPTH(parseType)
	LIMIT_DEPTH(parseQualifiedType)
	LIMIT_DEPTH(parseTemplateArg)
	LIMIT_DEPTH(parseTemplateParamDecl)
	LIMIT_DEPTH(parseExpr)
	LIMIT_DEPTH(parseBracedExpr)
};

/* As libiberty does, this leaves out the return type, and calls a suffix a clone. */
bool print(const char *mangled, bool in_full, struct buffer *text)
{
	const char *suffix = strchrnul(mangled, '.');
	bounded_parser parser(mangled, suffix);
	const Node *node = parser.parse(in_full);
	OutputBuffer out;

	if (!node)
		return false;
	if (node->getKind() == Node::KFunctionEncoding)
		static_cast<const FunctionEncoding *>(node)->match([&](const Node *, auto... rest) {
			FunctionEncoding(nullptr, rest...).print(out);
		});
	else
		node->print(out);
	buffer__append(text, out.getBuffer(), out.getCurrentPosition());
	if (in_full && *suffix)
		buffer__printf(text, " [clone %s]", suffix);
	return true;
}

bool print_in(arena *room, const char *mangled, bool in_full, struct buffer *text)
{
	memory = room;
	if (setjmp(room->full))
		return false;
	return print(mangled, in_full, text);
}
} // namespace

bool llvm_demangle(const char *mangled, bool in_full, struct buffer *text)
{
	char *block = (char *)malloc(ARENA_SIZE);
	arena room = {block, block ? block + ARENA_SIZE : nullptr, {}};
	bool printed = !strncmp(mangled, "_Z", 2) && print_in(&room, mangled, in_full, text);

	text->failed |= !block;
	memory = nullptr;
	free(block);
	return printed;
}
