# The tests of Python frames on the versions that Debian does not ship.

.PHONY: pythons test-pythons
pythons:
	$(PYTHON) -m tools.pythons

test-pythons: all pythons
	@$(RUN_TESTS) -m pytest --heavy tests/python $(PYTEST_FLAGS)

$(BUILD)/workloads/python_lookalike: WORKLOAD_FLAGS += -I.

# The same library in the other models of thread-local storage. Descriptors are arm64's default.
TLS_DESCRIPTORS = $(if $(filter x86_64-%,$(shell $(CC) -dumpmachine)),-mtls-dialect=gnu2)
workloads: $(addprefix $(BUILD)/workloads/libthread_locals-,initial.so descriptor.so)
$(BUILD)/workloads/libthread_locals-%.so: tests/workloads/libthread_locals.c
	$(BUILD_WORKLOAD) -shared -fPIC $(if $(filter initial,$*),-ftls-model=initial-exec,$(TLS_DESCRIPTORS))
