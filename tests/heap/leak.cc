// As a program, it leaks 200 MiB among ten times as much that it frees. As a plug-in, 16 MiB.
#include <cstdint>
#include <cstdlib>
#include <new>
#include <vector>

struct alignas(128) Aligned {
	char bytes[1024];
};

struct Plain {
	char bytes[1024];
};

static void *volatile kept;

extern "C" __attribute__((noinline)) void leaker()
{
	kept = new std::vector<char>(1000);
}

extern "C" __attribute__((noinline)) void churner()
{
	for (int i = 0; i < 2; i++) {
		delete static_cast<Plain *>(kept = new Plain);
		delete[] static_cast<char *>(kept = new char[1024]);
		delete static_cast<Aligned *>(kept = new Aligned);
		delete[] static_cast<Aligned *>(kept = new Aligned[1]);
		delete static_cast<Plain *>(kept = new (std::nothrow) Plain);
	}
}

static void run_out_of_memory()
{
	volatile size_t too_much = SIZE_MAX / 4;

	try {
		kept = new char[too_much];
	} catch (const std::bad_alloc &) {
		if (!new (std::nothrow) char[too_much])
			return;
	}
	abort();
}

extern "C" void run_plugin()
{
	run_out_of_memory();
	churner();
	kept = new char[16 << 20];
}

int main()
{
	run_out_of_memory();
	for (int i = 0; i < 200 * 1024; i++) {
		leaker();
		churner();
	}
}
