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

#ifdef EXPORTS
/* With these, the recorder believes the hook. The stack then stays sound. */
extern uint64_t PyCode_Type[40], PyUnicode_Type[40];
uint64_t PyCode_Type[40], PyUnicode_Type[40];
const unsigned long Py_Version = 0x030d00f0;
/* An interpreter has more than a page of code. */
__asm__(".pushsection .text\n.skip 8192\n.popsection");

int main(void)
{
	const struct python_layout *layout = &python_layouts[13 - PYTHON_OLDEST];
	volatile uint64_t entry[10] = {0};
	pthread_key_t key;

	build(layout);
	WORD(CODE, PYTHON_OB_TYPE) = (uint64_t)PyCode_Type;
	WORD(NAME, PYTHON_OB_TYPE) = (uint64_t)PyUnicode_Type;
	PyCode_Type[PYTHON_TP_BASICSIZE / 8] = layout->code_size;
	entry[layout->entry / 8] = WORD(ENTRY, layout->entry);
	WORD(FRAME, layout->previous) = (uint64_t)entry;
	if (pthread_key_create(&key, NULL) || pthread_setspecific(key, (void *)objects[STATE]))
		return 1;
	while (clock() < CLOCKS_PER_SEC / 5)
		for (volatile int i = 0; i < 100000; i++)
			continue;
	return 0;
}
#else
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
#endif
