# The tests of Java frames. Their classes are built for JDK 8, so that every JDK can run them.

JAVAC ?= javac
JDK = $(abspath $(dir $(realpath $(shell command -v $(JAVAC))))..)
JAVA_WORKLOADS := $(BUILD)/workloads/java

workloads: $(BUILD)/workloads/java_stepper
ifneq ($(shell command -v $(JAVAC)),)
workloads: $(JAVA_WORKLOADS)/agent.jar $(JAVA_WORKLOADS)/libthrough.so
endif

$(JAVA_WORKLOADS)/agent.jar: $(wildcard tests/java/*.java)
	$(JAVAC) -J-XX:TieredStopAtLevel=1 --release 8 -Xlint:-options -d $(@D) $^
	printf 'Premain-Class: Reuse\nCan-Redefine-Classes: true\n' >$(@D)/manifest
	$(JDK)/bin/jar cfm $@ $(@D)/manifest

JNI_FLAGS = -isystem $(JDK)/include -isystem $(JDK)/include/linux
tidy/tests/java/libthrough.c: TIDY_FLAGS += $(JNI_FLAGS) -Wno-missing-prototypes
$(JAVA_WORKLOADS)/libthrough.so: tests/java/libthrough.c
	$(BUILD_WORKLOAD) $(NO_POINTERS) -shared -fPIC $(JNI_FLAGS)

$(BUILD)/workloads/java_stepper: tests/java/java_stepper.c tests/support/stored_jvm.c $(LIBRARY)
	$(BUILD_WORKLOAD) -I. $(LIBS)

.PHONY: jdks test-jdks
jdks:
	$(PYTHON) -m tools.jdks

test-jdks: all workloads jdks
	@$(RUN_TESTS) -m pytest --heavy tests/java $(PYTEST_FLAGS)
