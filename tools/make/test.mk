# Building and running the tests. docs/development.md describes the targets.

PYTHON ?= /usr/bin/python3
RESULTS ?= $(BUILD)/results
PARALLEL = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
SUBMAKE = $(MAKE) --no-print-directory $(PARALLEL)

# Workloads: tests/workloads/NAME.c becomes $(BUILD)/workloads/NAME, and libNAME.c libNAME.so.
# Another makefile can set flags for one, ask for a variant, or add a rule of its own:
#
#	$(BUILD)/workloads/NAME: WORKLOAD_FLAGS += -no-pie
#	workloads: $(BUILD)/workloads/NAME-32 $(BUILD)/workloads/NAME-static
#	$(BUILD)/workloads/NAME-b: tests/workloads/NAME.c
#		$(BUILD_WORKLOAD) -DVERSION_B

WORKLOAD_SOURCES := $(wildcard tests/workloads/*.c)
WORKLOADS := $(patsubst tests/%.c,$(BUILD)/%,$(filter-out tests/workloads/lib%,$(WORKLOAD_SOURCES)))
WORKLOADS += $(patsubst tests/%.c,$(BUILD)/%.so,$(filter tests/workloads/lib%,$(WORKLOAD_SOURCES)))
WORKLOAD_HEADERS := $(wildcard tests/workloads/*.h)
BUILD_WORKLOAD = mkdir -p $(@D) && $(CC) -D_GNU_SOURCE -Isrc -Itests -std=gnu11 -pthread -O1 -g \
	$(WARNINGS) -Wno-missing-prototypes -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer \
	-fno-optimize-sibling-calls -Wl,--build-id=sha1 -o $@ $(filter %.c %.o %.a,$^) \
	$(WORKLOAD_FLAGS)

.PHONY: workloads
workloads: $(WORKLOADS)

$(BUILD)/workloads/%: tests/workloads/%.c $(WORKLOAD_HEADERS)
	$(BUILD_WORKLOAD)
$(BUILD)/workloads/%.so: tests/workloads/%.c $(WORKLOAD_HEADERS)
	$(BUILD_WORKLOAD) -shared -fPIC
$(BUILD)/workloads/%-32: tests/workloads/%.c $(WORKLOAD_HEADERS)
	$(if $(filter x86_64-%,$(shell $(CC) -dumpmachine)),$(BUILD_WORKLOAD) -m32)
$(BUILD)/workloads/%-static: tests/workloads/%.c $(WORKLOAD_HEADERS)
	$(BUILD_WORKLOAD) -static
$(BUILD)/workloads/%-nofp: tests/workloads/%.c $(WORKLOAD_HEADERS)
	$(BUILD_WORKLOAD) -fomit-frame-pointer -momit-leaf-frame-pointer

# C tests and fuzzers. Each sanitizer has a build folder of its own, made by running make again
# with another BUILD, so these rules, and flags for one program, hold in all of them:
#
#	$(BUILD)/tests/fault/NAME_test: TEST_LDFLAGS += -Wl,--wrap=malloc

C_TESTS := $(basename $(wildcard tests/*/*_test.c))
THREAD_TESTS := $(filter %_threads_test,$(C_TESTS))
FUZZERS := $(basename $(wildcard tests/fuzz/*_fuzz.c))
SUPPORT_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/support/*.c))
SUPPORT := $(BUILD)/libsupport.a

$(BUILD)/tests/%.o: ALL_CPPFLAGS += -Itests
$(BUILD)/tests/fuzz/%.o: WARNINGS += -Wno-missing-prototypes

$(SUPPORT): $(SUPPORT_OBJECTS)
	@mkdir -p $(@D) && rm -f $@
	$(AR) rcs $@ $^

LINK_TEST = $(CC) $(ALL_CFLAGS) $(LDFLAGS) $(TEST_LDFLAGS) -o $@ $(filter %.o,$^) \
	$(SUPPORT) $(LIBRARY) $(LIBS) -lcmocka

$(C_TESTS:%=$(BUILD)/%): %: %.o $(SUPPORT) $(LIBRARY)
	$(LINK_TEST)
$(FUZZERS:%=$(BUILD)/%): %: %.o $(SUPPORT) $(LIBRARY)
	$(LINK_TEST) -fsanitize=fuzzer

-include $(wildcard $(BUILD)/tests/*/*.d)

SANITIZE := -Og -g1 -fno-omit-frame-pointer -fno-sanitize-recover=all
SHARED_BPF := BPF_BUILD=$(BPF_BUILD)
ASAN := BUILD=$(BUILD)/asan $(SHARED_BPF) CFLAGS='$(SANITIZE) -fsanitize=address,undefined'
TSAN := BUILD=$(BUILD)/tsan $(SHARED_BPF) CFLAGS='$(SANITIZE) -fsanitize=thread'
FUZZ := BUILD=$(BUILD)/fuzz $(SHARED_BPF) CC=$(CLANG) \
	CFLAGS='$(SANITIZE) -fsanitize=fuzzer-no-link,address,undefined'

# ONLY=word narrows a run to the C tests, fuzzers or Python tests with that word in their name.
chosen = $(if $(ONLY),$(foreach name,$1,$(if $(findstring $(ONLY),$(name)),$(name))),$1)
ASAN_PROGRAMS = $(addprefix $(BUILD)/asan/,$(call chosen,$(C_TESTS)))
TSAN_PROGRAMS = $(addprefix $(BUILD)/tsan/,$(call chosen,$(THREAD_TESTS)))
FUZZ_PROGRAMS = $(addprefix $(BUILD)/fuzz/,$(call chosen,$(FUZZERS)))
FUZZ_SECONDS ?= 300
# A test that records keeps about one core busy, and times out if it gets too little of one.
TEST_JOBS ?= $(shell n=$$(nproc); echo $$((n < 4 ? n : 4)))

RUN_TESTS = SYNTHTRACE_BUILD=$(abspath $(BUILD)) SYNTHTRACE_RESULTS=$(abspath $(RESULTS)) $(PYTHON)

.PHONY: test test-c test-fuzz test-python c-programs python-programs fuzz asan fuzzers fuzz-seeds \
	test-needs

# The Python tests spend much of their time waiting, so the other stages' programs are built
# meanwhile. A build that fails there fails again in its own stage, which says why.
test: packages-test
	@rm -rf $(RESULTS)
	+@broken=; stage() { $(SUBMAKE) -s $$1 || broken="$$broken $$1"; }; \
	stage python-programs; \
	nice $(SUBMAKE) -s c-programs fuzzers >/dev/null 2>&1 & \
	stage test-python; wait; stage test-c; stage test-fuzz; \
	$(RUN_TESTS) -m tools.test.results $$broken

c-programs: $(SKELETONS)
	+$(SUBMAKE) workloads
	+$(if $(ASAN_PROGRAMS),$(SUBMAKE) $(ASAN) $(ASAN_PROGRAMS))
	+$(if $(TSAN_PROGRAMS),$(SUBMAKE) $(TSAN) $(TSAN_PROGRAMS))

test-c: c-programs
	@$(RUN_TESTS) -m tools.test.cmocka $(ASAN_PROGRAMS) $(TSAN_PROGRAMS)

# What else the Python tests need is added to test-needs. Those of the package run make themselves,
# side by side and within their time limit, so it must have little left to build.
python-programs:
	+$(SUBMAKE) all workloads test-needs manual
	+$(if $(ONLY)$(PYTEST_FLAGS),,$(if $(shell command -v dpkg-shlibdeps),$(SUBMAKE) deb >/dev/null))
	+$(SUBMAKE) asan

test-python: python-programs
	@$(RUN_TESTS) -m pytest -n $(TEST_JOBS) --dist loadfile $(if $(ONLY),-k $(ONLY)) $(PYTEST_FLAGS)

asan: $(SKELETONS)
	+$(SUBMAKE) $(ASAN) all

# A fuzzer starts from tests/fuzz/seeds/NAME_fuzz/, and from $(BUILD)/seeds/NAME_fuzz/, which a
# prerequisite of fuzz-seeds can fill.
fuzzers: fuzz-seeds $(SKELETONS)
	+$(if $(FUZZ_PROGRAMS),$(SUBMAKE) $(FUZZ) $(FUZZ_PROGRAMS))

test-fuzz: fuzzers
	@$(RUN_TESTS) -m tools.test.fuzz $(FUZZ_PROGRAMS)

fuzz: fuzzers
	@$(RUN_TESTS) -m tools.test.fuzz --seconds $(FUZZ_SECONDS) $(FUZZ_PROGRAMS)
