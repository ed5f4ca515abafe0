/* Holds what the hook takes for a Python 3.13 stack: first a sound one, then ever worse ones. */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "bpf/runtime/python/python_layouts.h"

enum {
	STATE,
	FRAME,
	ENTRY,
	CODE,
	TYPE,
	NAME,
	OBJECTS
};

static volatile uint64_t objects[OBJECTS][40];

#define WORD(object, offset) objects[object][(offset) / 8]
#define ADDRESS(object) ((uint64_t)objects[object])

static void build(const struct python_layout *layout)
{
	memset((void *)objects, 0, sizeof(objects));
	WORD(STATE, layout->thread_id) = (uint64_t)pthread_self();
	WORD(STATE, layout->current) = ADDRESS(FRAME);
	WORD(FRAME, layout->previous) = ADDRESS(ENTRY);
	WORD(FRAME, layout->code) = ADDRESS(CODE);
	WORD(FRAME, layout->instruction) = ADDRESS(CODE) + layout->code_size;
	WORD(ENTRY, layout->entry) = (uint64_t)PYTHON_OWNED_BY_C << layout->entry % 8 * 8;
	WORD(CODE, PYTHON_OB_TYPE) = WORD(NAME, PYTHON_OB_TYPE) = ADDRESS(TYPE);
	WORD(TYPE, PYTHON_TP_BASICSIZE) = layout->code_size;
	WORD(CODE, layout->name) = WORD(CODE, layout->file) = ADDRESS(NAME);
	WORD(NAME, PYTHON_OB_SIZE) = 7;
	WORD(NAME, PYTHON_STRING_STATE) = PYTHON_STRING_COMPACT | PYTHON_STRING_ASCII | 1 << 2;
	memcpy((void *)&WORD(NAME, layout->ascii_size), "private", 8);
}

int main(void)
{
	const struct python_layout *layout = &python_layouts[13 - PYTHON_OLDEST];
	pthread_key_t key;

	if (pthread_key_create(&key, NULL) || pthread_setspecific(key, (void *)objects[STATE]))
		return 1;
	for (int round = 0; round < 400; round++) {
		build(layout);
		if (round % 8 == 1)
			WORD(FRAME, layout->previous) = ADDRESS(FRAME);
		for (int i = 0; i < round / 8; i++)
			objects[random() % OBJECTS][random() % 20] =
				random() % 2 ? ADDRESS(random() % OBJECTS) : (uint64_t)-random();
		for (clock_t until = clock() + CLOCKS_PER_SEC / 1000; clock() < until;)
			continue;
	}
	return 0;
}
