# The oracle (tests/oracle), and `make soak`, which runs it for long on new seeds, and then
# watches the heap over 100,000 processes:
#
#	make soak [SEEDS=100] [FIRST_SEED=N] [SOAK_FLAGS='--hooks portable']

ORACLE := $(BUILD)/workloads
CHURNS := $(ORACLE)/churn $(ORACLE)/churn-static
# Where the compiler can link 32-bit programs, they take part too.
ifneq ($(wildcard $(shell $(CC) -print-file-name=32/libgcc.a 2>/dev/null)),)
CHURNS += $(ORACLE)/churn-32
workloads: $(ORACLE)/crowd-32
endif
REPLAYS := $(ORACLE)/replay $(ORACLE)/replay-static

workloads: $(CHURNS) $(ORACLE)/replay

$(ORACLE)/churn-static $(ORACLE)/replay-static: WORKLOAD_FLAGS += -static
$(ORACLE)/churn-32: WORKLOAD_FLAGS += -m32 -D_FILE_OFFSET_BITS=64
$(REPLAYS): WORKLOAD_FLAGS += -O2

$(CHURNS): $(addprefix tests/oracle/,churn.c calls.c actor.c churn.h) tests/workloads/truth.h
	$(BUILD_WORKLOAD)
$(REPLAYS): $(addprefix tests/oracle/,replay.c steps.c replay.h)
	$(BUILD_WORKLOAD)

SEEDS ?= 100
FIRST_SEED ?= $(shell date +%s)

.PHONY: soak
soak: all workloads
	SYNTHTRACE=$(BUILD)/synthtrace WORKLOADS=$(ORACLE) CHURN='$(CHURNS)' \
		tests/oracle/soak.sh $(FIRST_SEED) $(SEEDS) $(SOAK_FLAGS)
	@$(RUN_TESTS) -m pytest --heavy tests/fault/test_survival.py -k heap

# The second build of the lives is at fixed addresses, for the first to exec.
workloads: $(ORACLE)/lives $(ORACLE)/lives-fixed
$(ORACLE)/lives-fixed: WORKLOAD_FLAGS += -no-pie
$(ORACLE)/lives $(ORACLE)/lives-fixed: $(wildcard tests/workloads/lives/*) $(WORKLOAD_HEADERS)
	$(BUILD_WORKLOAD)
