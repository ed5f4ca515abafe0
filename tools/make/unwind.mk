# The tests of the unwinder.

SHAPES := $(addprefix $(BUILD)/workloads/shapes,-dynamic -static)
workloads: $(BUILD)/workloads/stepper $(SHAPES)
ifneq ($(and $(findstring x86_64,$(shell $(CC) -dumpmachine)),$(shell command -v musl-gcc)),)
MUSL_SHAPES := $(addprefix $(BUILD)/workloads/shapes,-musl -musl-static)
workloads: $(MUSL_SHAPES)
endif

$(BUILD)/workloads/stepper: tests/unwind/stepper.c $(LIBRARY)
	$(BUILD_WORKLOAD) -O2 $(LIBS)

$(MUSL_SHAPES): CC := musl-gcc
$(SHAPES) $(MUSL_SHAPES): tests/unwind/shapes.c tests/unwind/assembly.h
	$(BUILD_WORKLOAD) -O2 $(NO_POINTERS) $(if $(filter %-static,$@),-static)

NO_POINTERS := -fomit-frame-pointer -momit-leaf-frame-pointer
STACKS := $(addprefix $(BUILD)/workloads/stacks,-dynamic -static)
workloads: $(STACKS) $(addprefix $(BUILD)/workloads/libframe,-small.so -large.so)
ifdef MUSL_SHAPES
MUSL_STACKS := $(BUILD)/workloads/stacks-musl
workloads: $(MUSL_STACKS)
endif

$(MUSL_STACKS): CC := musl-gcc
$(STACKS) $(MUSL_STACKS): tests/unwind/stacks.c $(WORKLOAD_HEADERS)
	$(BUILD_WORKLOAD) $(NO_POINTERS) -fno-stack-clash-protection \
		$(if $(filter %-static,$@),-static -DNO_LIBRARIES)

$(BUILD)/workloads/libframe-%.so: tests/unwind/libframe.c $(WORKLOAD_HEADERS)
	$(BUILD_WORKLOAD) $(NO_POINTERS) -shared -fPIC \
		$(if $(filter large,$*),-DNAME=large_frame -DFRAME_SIZE=3000)

workloads: $(BUILD)/workloads/bare
$(BUILD)/workloads/bare: tests/unwind/bare.c tests/unwind/assembly.h
	$(BUILD_WORKLOAD) $(NO_POINTERS) -g0 -fasynchronous-unwind-tables -fno-stack-protector \
		-nostdlib -static -no-pie

fuzz-seeds: $(BUILD)/seeds/unwind_fuzz
$(BUILD)/seeds/unwind_fuzz: $(BUILD)/workloads/shapes-dynamic
	mkdir -p $@
	for part in eh_frame text; do objcopy -O binary -j .$$part $< $@/$$part; done
	printf '\361\377\377\377\0\0\1\10' | cat - $@/text >$@/go
