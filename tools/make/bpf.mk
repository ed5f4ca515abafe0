# The BPF programs, built into skeletons. The running kernel plays no part: see vmlinux/.

ifndef BPFTOOL
BPFTOOL := $(or $(shell PATH="$$PATH:/usr/sbin:/sbin"; command -v bpftool),bpftool)
endif
ifndef BPF_ARCH
BPF_ARCH := $(if $(filter aarch64%,$(shell $(CC) -dumpmachine)),arm64,x86)
endif

# <linux/types.h> needs the build machine's <asm/types.h>.
BPF_CPPFLAGS = -target bpf -D__TARGET_ARCH_$(BPF_ARCH) -I. \
	-idirafter /usr/include/$(shell uname -m)-linux-gnu
BPF_CFLAGS = -std=gnu11 -mcpu=v3 -O2 -g -fdebug-prefix-map=$(CURDIR)=. -Wall -Wextra \
	-Wno-unused-parameter $(filter -Werror,$(CFLAGS))
SKELETONS := $(patsubst %,$(BPF_BUILD)/%.skel.h,synthtrace kernel_iterator runtimes)

# A second object, since libbpf refuses one that names a kernel function that the kernel lacks.
$(BPF_BUILD)/kernel_iterator.bpf.o: BPF_CPPFLAGS += -DWALK_WITH_KERNEL_ITERATOR
# Only a third has the hooks of runtimes: the verifier takes its time even over code that never runs.
$(BPF_BUILD)/synthtrace.bpf.o $(BPF_BUILD)/kernel_iterator.bpf.o: BPF_CPPFLAGS += -DWITHOUT_RUNTIMES

# bpftool's linker drops the DWARF and keeps the BTF.
$(SKELETONS:.skel.h=.bpf.o): bpf/synthtrace.bpf.c $(wildcard bpf/*.h bpf/*/*.h bpf/*/*/*.h vmlinux/*.h) \
		src/event/language.h $(wildcard src/event/*/*.h)
	@mkdir -p $(@D)
	$(CLANG) $(BPF_CPPFLAGS) $(BPF_CFLAGS) -c -o $@.full $<
	$(BPFTOOL) gen object $@ $@.full

# A skeleton needs the types of the programs' globals.
$(SKELETONS): $(BPF_BUILD)/%.skel.h: $(BPF_BUILD)/%.bpf.o
	printf '#include "%s"\n' bpf/messages.h $(wildcard bpf/*/*_messages.h) >$@
	$(BPFTOOL) gen skeleton $< name $*_bpf >>$@

$(patsubst %.c,$(BUILD)/%.o,$(wildcard src/capture/*.c src/capture/*/*.c)): $(SKELETONS)
