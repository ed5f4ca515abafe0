# What the tests of binaries and their cache need.

fuzz-seeds: $(BUILD)/seeds/mapped_file_fuzz/library
$(BUILD)/seeds/mapped_file_fuzz/library: $(BUILD)/workloads/libbusy.so
	mkdir -p $(@D) && cp $< $@

$(BUILD)/workloads/remap: WORKLOAD_FLAGS += -no-pie

ifneq ($(wildcard $(shell $(CC) -print-file-name=32/libgcc.a 2>/dev/null)),)
workloads: $(BUILD)/workloads/busy-32 $(BUILD)/workloads/clocks-32
endif

$(BUILD)/tests/fault/binaries_test: TEST_LDFLAGS += -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc
