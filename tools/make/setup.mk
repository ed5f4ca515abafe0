# Getting what the build and the tests need. Only these targets install anything.

.PHONY: setup
setup:
	@tools/setup.sh build

# packages-NAME installs the lists tools/packages/NAME*.txt, and those of the build.
packages-%:
	@tools/setup.sh build $*

$(OBJECTS): | $(BUILD)/.prerequisites
$(BUILD)/.prerequisites:
	@CC='$(CC) $(CPPFLAGS)' CLANG='$(CLANG)' BPFTOOL='$(or $(BPFTOOL),bpftool)' tools/prerequisites.sh
	@mkdir -p $(@D) && touch $@
