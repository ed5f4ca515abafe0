/* A library for busy to load. */
#include "workloads/busy.h"

#ifdef BETA
#define LIBRARY_BUSY library_beta
#else
#define LIBRARY_BUSY library_alpha
#endif

__attribute__((noinline)) void LIBRARY_BUSY(long milliseconds)
{
	burn(milliseconds);
}

void enter(long milliseconds)
{
	LIBRARY_BUSY(milliseconds);
}
