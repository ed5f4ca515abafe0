/* Spends a fifth of a second in the vDSO. */
#include <time.h>

int main(void)
{
	for (clock_t began = clock(); clock() - began < CLOCKS_PER_SEC / 5;)
		for (int i = 0; i < 100000; i++)
			time(NULL);
	return 0;
}
