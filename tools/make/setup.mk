# Getting what the build and the tests need. Only these targets install anything.

.PHONY: setup
setup:
	@tools/setup.sh build

# packages-NAME installs the lists tools/packages/NAME*.txt, and those of the build.
packages-%:
	@tools/setup.sh build $*

# Ubuntu's bpftool and perf are wrappers that refuse to run unless they match the running kernel.
UBUNTU_BPFTOOL := $(lastword $(sort $(wildcard /usr/lib/linux-tools/*/bpftool)))
ifneq ($(UBUNTU_BPFTOOL),)
export PATH := $(dir $(UBUNTU_BPFTOOL)):$(PATH)
ifeq ($(origin BPFTOOL),file)
BPFTOOL := $(UBUNTU_BPFTOOL)
endif
endif

$(OBJECTS) $(SKELETONS:.skel.h=.bpf.o): | $(BUILD)/.prerequisites
$(BUILD)/.prerequisites:
	@CC='$(CC) $(CPPFLAGS)' CLANG='$(CLANG)' BPFTOOL='$(BPFTOOL)' \
		LLVM_INCLUDE='$(LLVM_INCLUDE)' tools/prerequisites.sh
	@mkdir -p $(@D) && touch $@

.PHONY: demo
demo: packages-demo
	@echo "Building $(BUILD)/synthtrace"
	+@$(SUBMAKE) -s all
	@tools/demo/run.sh $(BUILD)
