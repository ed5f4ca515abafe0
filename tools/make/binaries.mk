# What the tests of binaries and their cache need.

fuzz-seeds: $(BUILD)/seeds/mapped_file_fuzz/library
$(BUILD)/seeds/mapped_file_fuzz/library: $(BUILD)/workloads/libbusy.so
	mkdir -p $(@D) && cp $< $@
