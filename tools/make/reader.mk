# The tests and the benchmark of the model and the perf.data reader.

$(BUILD)/workloads/read_samples: $(LIBRARY)
$(BUILD)/workloads/read_samples: WORKLOAD_FLAGS += -lzstd

fuzz-seeds: $(BUILD)/seeds/reader_fuzz
$(BUILD)/seeds/reader_fuzz: tests/support/perfdata.py $(wildcard tests/fixtures/*/*.data)
	rm -rf $@ && mkdir -p $@
	$(PYTHON) $< $@
	for fixture in $(filter %.data,$^); do cp $$fixture $@/$$(echo $$fixture | tr / -); done

$(BUILD)/tests/fault/reader_test: TEST_LDFLAGS += $(FAIL_ALLOCATIONS) -Wl,--wrap=pread

$(BUILD)/tools/bench/lookup: $(BUILD)/tools/bench/lookup.o $(LIBRARY)
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

.PHONY: bench-lookup
bench-lookup: $(BUILD)/tools/bench/lookup
	$<
