# The tests of the recorder that need no kernel.

FAIL_ALLOCATIONS := $(foreach name,malloc calloc realloc strdup strndup,-Wl,--wrap=$(name))

$(BUILD)/tests/fault/recorder_test: TEST_LDFLAGS += $(FAIL_ALLOCATIONS) -Wl,--wrap=write,--wrap=pwrite
$(BUILD)/tests/fault/losses_test: TEST_LDFLAGS += \
	$(foreach name,shared rescan_marks missed now,-Wl,--wrap=programs__$(name))
$(BUILD)/tests/fuzz/ring_fuzz: TEST_LDFLAGS += -Wl,--wrap=collector__identify,--wrap=collector__hit

$(BUILD)/tests/fuzz/ring_seed: $(BUILD)/tests/fuzz/ring_seed.o $(BUILD)/tests/support/staged.o $(LIBRARY)
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

fuzz-seeds: $(BUILD)/seeds/ring_fuzz/everything
$(BUILD)/seeds/ring_fuzz/everything: $(BUILD)/tests/fuzz/ring_seed
	@mkdir -p $(@D)
	$< >$@
