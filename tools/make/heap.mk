# The library that --heap preloads. It runs inside other programs, so it has no sanitizer and binds
# to no version of a C library: one file then serves old and new glibc, and musl.

HEAP_LIBRARY := $(BUILD)/libsynthtrace-heap.so
HEAP_CFLAGS = -std=gnu11 $(WARNINGS) $(filter-out -fsanitize% -static%,$(CFLAGS) $(LDFLAGS)) -O2 \
	-fPIC -fvisibility=hidden -fno-builtin -fno-stack-protector -U_FORTIFY_SOURCE \
	-fasynchronous-unwind-tables -fno-omit-frame-pointer \
	$(if $(filter arm64,$(BPF_ARCH)),-mno-outline-atomics)

all static: $(HEAP_LIBRARY)

# Before glibc 2.34, dlsym() is in libdl.
$(HEAP_LIBRARY): $(wildcard preload/*.[ch]) src/event/heap/heap_facts.h
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE -Isrc $(HEAP_CFLAGS) -shared -nostdlib -o $@ $(filter %.c,$^) \
		-Wl,--build-id,-z,now,-z,relro,--no-as-needed -l:libdl.so.2

$(BUILD)/tests/unit/heap_test: $(BUILD)/preload/address_set.o $(BUILD)/preload/reservations.o
