# `make` builds build/synthtrace and installs nothing. The other targets are in tools/make.

BUILD ?= build
CFLAGS ?= -O2 -g
CLANG ?= clang

WARNINGS := -Wall -Wextra -Wno-unused-parameter -Wshadow -Wstrict-prototypes -Wmissing-prototypes
ALL_CPPFLAGS = -D_GNU_SOURCE -Isrc -I. -isystem $(BUILD)/bpf $(CPPFLAGS)
ALL_CFLAGS = -std=gnu11 -pthread $(WARNINGS) $(CFLAGS)
# Only `top` draws. Where ncurses has an archive, the other commands need not load it at each start.
CURSES_LIBS ?= $(if $(wildcard $(shell $(CC) -print-file-name=libncursesw.a)), \
	-l:libncursesw.a -l:libtinfo.a,-lncursesw -ltinfo)
LIBS := -lbpf -ldw -lelf -lzstd -llzma -lz -liberty $(CURSES_LIBS) -lm

SOURCES := $(sort $(shell find src -name "*.c"))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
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

clean:
	rm -rf $(BUILD)

include $(wildcard tools/make/*.mk)
-include $(OBJECTS:.o=.d)
