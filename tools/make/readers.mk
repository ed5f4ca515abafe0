# Other tools read our recordings. `make test` has the system's perf; this target has them all.

.PHONY: test-readers
test-readers: packages-heavy-readers packages-test
	+@$(SUBMAKE) -s all workloads
	@$(PYTHON) -m tools.peers
	@$(RUN_TESTS) -m pytest --heavy tests/readers $(if $(ONLY),-k $(ONLY)) $(PYTEST_FLAGS)

$(BUILD)/workloads/play: $(LIBRARY)

# Two programs and two libraries that differ only in a function's name, at the same address.
workloads: $(addprefix $(BUILD)/workloads/,busy-beta busy-nofp libbusy-beta.so)
$(BUILD)/workloads/busy $(BUILD)/workloads/busy-beta: WORKLOAD_FLAGS += -no-pie
$(BUILD)/workloads/busy-beta: tests/workloads/busy.c tests/workloads/busy.h
	$(BUILD_WORKLOAD) -DBETA
$(BUILD)/workloads/libbusy-beta.so: tests/workloads/libbusy.c tests/workloads/busy.h
	$(BUILD_WORKLOAD) -DBETA -shared -fPIC

$(BUILD)/tests/fault/perfdata_writer_test: TEST_LDFLAGS += -Wl,--wrap=pwrite
