/* Symbol tables against a plain search of every symbol, and the demangler's limits. */
#include <stdlib.h>
#include <string.h>

#include "support/unit.h"
#include "symbols/symtab.h"

#define SPACE 96
#define SYMBOLS 12
#define ROUNDS 3000

static void add(struct symtab *symtab, uint64_t start, uint64_t end, const char *name)
{
	assert_int_equal(symtab__add(symtab, start, end, symtab->names.size, SYMBOL_GLOBAL), 0);
	buffer__append(&symtab->names, name, strlen(name) + 1);
}

/* Addresses are spread by @step, so that the sort has more than one digit to do. */
static void fill(struct symtab *symtab, unsigned int *seed, uint64_t step, enum symtab_overlap how)
{
	for (int left = rand_r(seed) % SYMBOLS; left; left--) {
		uint64_t start = (uint64_t)rand_r(seed) % SPACE, size = (uint64_t)rand_r(seed) % 24;

		add(symtab, start * step, (start + size) * step,
		    (char[]){(char)('a' + rand_r(seed) % 3), '\0'});
	}
	assert_int_equal(symtab__index(symtab, how), 0);
}

static bool covers(const struct symbol *symbol, uint64_t address)
{
	return symbol->start <= address && address < symbol->end;
}

static void check_address(const struct symtab *symtab, uint64_t address, enum symtab_overlap how)
{
	const struct symbol *innermost = NULL, *found;
	bool conflict, names_differ = false;

	for (size_t i = 0; i < symtab->symbols.count; i++) {
		const struct symbol *symbol = &symtab->symbols.items[i];

		if (!covers(symbol, address))
			continue;
		names_differ |= innermost && strcmp(innermost->raw_name, symbol->raw_name) != 0;
		if (!innermost || symbol->start > innermost->start)
			innermost = symbol;
	}
	found = symtab__find(symtab, address, &conflict);
	assert_int_equal(conflict, how == OVERLAP_CONFLICTS && names_differ);
	assert_int_equal(!!found, innermost && !conflict);
	if (found && innermost)
		assert_true(covers(found, address) &&
			    (how == OVERLAP_CONFLICTS || found->start == innermost->start));
}

static void check_random_tables(enum symtab_overlap how)
{
	for (unsigned int round = 0, seed = 1; round < ROUNDS; round++) {
		uint64_t step = round % 2 ? 1 : 0x123456789abcdULL;
		struct symtab symtab = {0};

		fill(&symtab, &seed, step, how);
		for (uint64_t at = 0; at < SPACE + 32; at++)
			check_address(&symtab, at * step, how);
		symtab__release(&symtab);
	}
}

static void the_innermost_symbol_that_covers_an_address_is_found(void **state)
{
	check_random_tables(OVERLAP_NESTS);
}

static void an_address_that_two_names_claim_is_a_conflict(void **state)
{
	check_random_tables(OVERLAP_CONFLICTS);
}

static void check_name(struct buffer *mangled, bool demangles)
{
	struct symtab symtab = {0};

	add(&symtab, 0, 1, buffer__string(mangled));
	assert_int_equal(symtab__index(&symtab, OVERLAP_NESTS), 0);
	assert_int_equal(strcmp(symbol__name(symtab.symbols.items), mangled->data) != 0, demangles);
	symtab__release(&symtab);
	buffer__release(mangled);
}

static void a_name_of_several_thousand_bytes_is_demangled(void **state)
{
	struct buffer name = {0};

	buffer__puts(&name, "_Z1fI");
	for (int i = 0; i < 400; i++)
		buffer__printf(&name, "9Type%05d", i);
	buffer__puts(&name, "Evv");
	check_name(&name, true);
}

/* With a constraint, which takes it to the second demangler. */
static void a_name_that_doubles_at_each_step_stays_mangled(void **state)
{
	for (int round = 0; round < 4; round++) {
		const char *steps = round < 2 ? "23456789ABCDEFGHIJKLMNOPQRSTUVWXY" : "234";
		struct buffer name = {0};

		buffer__puts(&name, "_Z1fI1aI1bE");
		for (const char *step = steps; *step; step++)
			buffer__printf(&name, "S0_IS%c_S%c_E", *step, *step);
		buffer__puts(&name, round % 2 ? "TkSt8integraljEvv" : "Evv");
		check_name(&name, round >= 2);
	}
}

static void a_name_that_nests_without_end_stays_mangled(void **state)
{
	static const char *const steps[] = {"P", "1aI", "J", "Xad", "U1a", "Tp", "LZ1fI"};

	for (size_t step = 0; step < sizeof(steps) / sizeof(*steps); step++) {
		struct buffer name = {0};

		buffer__puts(&name, "_Z1fI");
		while (name.size < 16000)
			buffer__puts(&name, steps[step]);
		check_name(&name, false);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_innermost_symbol_that_covers_an_address_is_found),
		cmocka_unit_test(an_address_that_two_names_claim_is_a_conflict),
		cmocka_unit_test(a_name_of_several_thousand_bytes_is_demangled),
		cmocka_unit_test(a_name_that_doubles_at_each_step_stays_mangled),
		cmocka_unit_test(a_name_that_nests_without_end_stays_mangled),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
