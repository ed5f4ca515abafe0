# `make bench` runs every row beside perf, as root. ROWS='a b' picks some; BENCH_FLAGS=--help says more.

.PHONY: bench bench-counted
bench: packages-heavy-bench
	+@$(SUBMAKE) -s all $(addprefix $(BUILD)/workloads/,crowd spawner waits) \
		$(addprefix $(BUILD)/tools/bench/,work floor unwind interrupted)
	@SYNTHTRACE_BUILD=$(abspath $(BUILD)) $(PYTHON) -m tools.bench $(BENCH_FLAGS) $(ROWS)

bench-counted: packages-guests
	+@$(SUBMAKE) -s static $(BUILD)/workloads/spawner \
		$(BUILD)/tools/bench/work $(BUILD)/tools/bench/floor
	@$(RUN_TESTS) -m tools.bench.counted $(ROWS)

$(BUILD)/tools/bench/work: $(BUILD)/tools/bench/work.o
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^
$(BUILD)/tools/bench/work.o: ALL_CFLAGS += -fno-omit-frame-pointer -fno-optimize-sibling-calls

$(BUILD)/tools/bench/floor: $(BUILD)/tools/bench/floor.o
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ -lbpf

$(BUILD)/tools/bench/unwind $(BUILD)/tools/bench/interrupted: %: %.o $(LIBRARY)
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)
