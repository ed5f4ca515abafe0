# The linters, over all code: src, bpf, preload, tests and tools.

FIND = $(sort $(shell find $(wildcard src bpf preload vmlinux tests tools packaging) -type f \( $1 \)))
C_FILES = $(call FIND,-name '*.[ch]' -o -path 'src/*.cc')
SHELL_FILES = .ci/run $(call FIND,-name '*.sh' -o -name '*.bash')
LINTS := lint-layout lint-format lint-tidy lint-shell lint-python lint-page

# CI builds everything with WERROR=1.
WARNINGS += $(if $(WERROR),-Werror)
BPF_CFLAGS += $(if $(WERROR),-Werror)

.PHONY: lint format $(LINTS)

lint: packages-lint
	@tools/setup.sh test
	+@$(SUBMAKE) -k -s -Otarget $(LINTS)

format:
	clang-format -i $(C_FILES)

lint-layout:
	$(PYTHON) -m tools.layout

lint-format:
	clang-format --dry-run -Werror $(C_FILES)

lint-shell:
	shellcheck $(SHELL_FILES)

lint-python:
	$(PYTHON) -m flake8
	$(PYTHON) -m mypy --no-error-summary tools

# clang-tidy also gives clang's own warnings. `make tidy/FILE.c` checks one file.
# The analyzer follows fewer paths in each function than by default, which keeps CI short.
TIDY_FLAGS = $(ALL_CPPFLAGS) -Itests -std=gnu11 $(WARNINGS)
tidy/tests/workloads/% tidy/tests/unwind/% tidy/tests/fuzz/%: TIDY_FLAGS += -Wno-missing-prototypes
# The analyzer takes it that libbpf never frees what the generated skeleton hands it.
tidy/src/capture/object.c: TIDY_OFF = ,-clang-analyzer-unix.Malloc
# The C library names the parameters of its functions otherwise.
tidy/preload/%: TIDY_OFF = ,-readability-inconsistent-declaration-parameter-name
tidy/bpf/%: TIDY_FLAGS = $(BPF_CPPFLAGS) $(BPF_CFLAGS)

# A layout check is built against the headers of each version of its language.
lint-tidy: $(addprefix tidy/,$(filter-out %layout_check.c,$(filter %.c,$(C_FILES))))

tidy/%: $(BUILD)/synthtrace
	clang-tidy --quiet --checks='clang-diagnostic-*$(TIDY_OFF)' $* -- $(TIDY_FLAGS) -fno-caret-diagnostics \
		-Xclang -analyzer-config -Xclang max-nodes=20000
