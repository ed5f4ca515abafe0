# The tests of JavaScript frames.

workloads: $(BUILD)/workloads/addon.node
$(BUILD)/workloads/addon.node: tests/javascript/addon.c
	$(BUILD_WORKLOAD) $(NO_POINTERS) -shared -fPIC

.PHONY: nodes test-nodes
nodes:
	$(PYTHON) -m tools.nodes

test-nodes: all workloads nodes
	@$(RUN_TESTS) -m pytest --heavy tests/javascript $(PYTEST_FLAGS)

fuzz-seeds: $(BUILD)/seeds/javascript_fuzz/tiny
$(BUILD)/seeds/javascript_fuzz/tiny: tests/javascript/fuzz_seed.py
	@mkdir -p $(@D)
	$(PYTHON) $< >$@
