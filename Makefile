# `make` builds build/synthtrace and installs nothing. The other targets are in tools/make.

BUILD ?= build
# Builds for one machine that differ only in the flags of $(CC) can share their BPF programs.
BPF_BUILD ?= $(BUILD)/bpf
CFLAGS ?= -O2 -g
CLANG ?= clang

WARNINGS := -Wall -Wextra -Wno-unused-parameter -Wshadow -Wstrict-prototypes -Wmissing-prototypes
ALL_CPPFLAGS = -D_GNU_SOURCE -Isrc -I. -isystem $(BPF_BUILD) $(CPPFLAGS)
ALL_CFLAGS = -std=gnu11 -pthread $(WARNINGS) $(CFLAGS)
# Only `top` draws. Where ncurses has an archive, the other commands need not load it at each start.
CURSES_LIBS ?= $(if $(wildcard $(shell $(CC) -print-file-name=libncursesw.a)), \
	-l:libncursesw.a -l:libtinfo.a,-lncursesw -ltinfo)
LIBS := -lbpf -ldw -lelf -lzstd -llzma -ldeflate -lz -liberty $(CURSES_LIBS) -lm

# LLVM's demangler is a header of C++ templates, so nothing of LLVM or of a C++ library is linked.
LLVM_INCLUDE ?= $(firstword $(wildcard /usr/include/llvm-19 /usr/include/llvm-18) /usr/include)
ALL_CXXFLAGS = -std=gnu++17 -fno-exceptions -fno-rtti -isystem $(LLVM_INCLUDE) \
	$(filter-out %-prototypes,$(WARNINGS)) $(CFLAGS)

SOURCES := $(sort $(shell find src -name "*.c" -o -name "*.cc"))
OBJECTS := $(patsubst %,$(BUILD)/%.o,$(basename $(SOURCES)))
LIBRARY := $(BUILD)/libsynthtrace.a

.PHONY: all clean
.DELETE_ON_ERROR:
all: $(BUILD)/synthtrace

$(BUILD)/synthtrace: $(filter $(BUILD)/src/cli/%,$(OBJECTS)) $(LIBRARY)
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(LIBRARY): $(filter-out $(BUILD)/src/cli/%,$(OBJECTS))
	@rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MD -MP -c -o $@ $<

$(BUILD)/%.o: %.cc
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CXXFLAGS) -MD -MP -c -o $@ $<

clean:
	rm -rf $(BUILD)

include $(wildcard tools/make/*.mk)
-include $(OBJECTS:.o=.d)
