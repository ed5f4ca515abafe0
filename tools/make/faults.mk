# synthtrace with the switches of tests/fault/switches.c. The guests run the static one.

FAULTS_INPUTS := $(BUILD)/tests/fault/switches.o $(filter $(BUILD)/src/cli/%,$(OBJECTS)) $(LIBRARY)
FAULTS_WRAPPED := programs__load programs__load_runtimes btf__add_field bpf_raw_tracepoint_open
LINK_FAULTS = $(CC) $(ALL_CFLAGS) $(LDFLAGS) $(FAULTS_WRAPPED:%=-Wl,--wrap=%) -o $@ $^

test-needs: $(BUILD)/synthtrace-faults

$(BUILD)/synthtrace-faults: $(FAULTS_INPUTS)
	$(LINK_FAULTS) $(LIBS)
$(BUILD)/synthtrace-faults-static: $(FAULTS_INPUTS)
	$(LINK_FAULTS) -static $(STATIC_LIBS)
