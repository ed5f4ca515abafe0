# `make bench-seed` times the /proc seed by itself, in a PID namespace that holds only its crowds.

$(BUILD)/tools/bench/seed: $(BUILD)/tools/bench/seed.o $(LIBRARY)
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^

.PHONY: bench-seed
bench-seed: $(BUILD)/tools/bench/seed
	unshare --pid --fork --kill-child --mount-proc $<
