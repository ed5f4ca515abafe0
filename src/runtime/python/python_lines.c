#include "runtime/python/python_lines.h"

#include "bpf/runtime/frame_messages.h"

#define NO_LINE_DELTA (-128) /* in 3.10 */

/* The forms of an entry from 3.11. Those below ONE_LINE stay on the line. */
enum location_form {
	FORM_ONE_LINE = 10, /* to 12: the line moves on by 0 to 2 */
	FORM_NO_COLUMNS = 13,
	FORM_LONG,
	FORM_NONE,
};

/* To 3.9: pairs of steps, in bytes and in lines, that lead to the start of each line. */
static int64_t find_in_steps(struct byte_reader table, int64_t line, int64_t offset)
{
	bool cut = table.end - table.at == COPY_PART_MAX;

	for (; table.end - table.at >= 2; table.at += 2) {
		offset -= table.at[0];
		if (offset < 0)
			return line;
		line += (int8_t)table.at[1];
	}
	return cut ? 0 : line;
}

/* 3.10: pairs of a range's size and the step to its line. */
static int64_t find_in_ranges(struct byte_reader table, int64_t line, int64_t offset)
{
	for (; table.end - table.at >= 2; table.at += 2) {
		int delta = table.at[1] < 128 ? table.at[1] : table.at[1] - 256;

		line += delta == NO_LINE_DELTA ? 0 : delta;
		offset -= table.at[0];
		if (offset < 0)
			return delta == NO_LINE_DELTA ? 0 : line;
	}
	return 0;
}

/* Six bits to a byte, lowest first, and the sign in the lowest bit of all. */
static int64_t take_delta(struct byte_reader *table)
{
	int64_t value = 0;
	uint8_t byte = 0x40;

	for (unsigned int shift = 0; shift < 36 && (byte & 0x40); shift += 6) {
		byte = byte_reader__byte(table);
		value |= (int64_t)(byte & 0x3f) << shift;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

/* From 3.11: only the first byte of an entry has its top bit set. */
static int64_t find_in_locations(struct byte_reader table, int64_t line, int64_t offset)
{
	while (table.at < table.end) {
		unsigned int first = *table.at++, form = first >> 3 & 15;

		if (!(first & 0x80))
			continue;
		if (form == FORM_NO_COLUMNS || form == FORM_LONG)
			line += take_delta(&table);
		else if (form > FORM_ONE_LINE && form != FORM_NONE)
			line += form - FORM_ONE_LINE;
		offset -= 2 * (int64_t)((first & 7) + 1);
		if (offset < 0)
			return form == FORM_NONE || table.failed ? 0 : line;
	}
	return 0;
}

uint32_t python_lines__find(unsigned int minor, struct byte_reader table, int32_t first_line,
			    int32_t offset)
{
	int64_t line = first_line;

	if (offset >= 0)
		line = minor <= 9    ? find_in_steps(table, line, offset)
		       : minor == 10 ? find_in_ranges(table, line, offset)
				     : find_in_locations(table, line, offset);
	return line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}
