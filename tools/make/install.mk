# Installing, and the Debian package.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
ZSHDIR ?= $(DATADIR)/zsh/site-functions
UNITDIR ?= $(PREFIX)/lib/systemd/system
INSTALL ?= install
HEAP_DIR = $(dir $(BINDIR:%/=%))lib/synthtrace

# source:destination. synthtrace looks for its library from where it is itself.
INSTALLED_DATA = \
	$(HEAP_LIBRARY):'$(DESTDIR)$(HEAP_DIR)/$(notdir $(HEAP_LIBRARY))' \
	$(BUILD)/synthtrace.1:'$(DESTDIR)$(DATADIR)/man/man1/synthtrace.1' \
	$(BUILD)/completion.bash:'$(DESTDIR)$(DATADIR)/bash-completion/completions/synthtrace' \
	$(BUILD)/completion.zsh:'$(DESTDIR)$(ZSHDIR)/_synthtrace' \
	tools/packaging/synthtrace-push.service:'$(DESTDIR)$(UNITDIR)/synthtrace-push.service' \
	tools/packaging/synthtrace.service:'$(DESTDIR)$(DATADIR)/doc/synthtrace/examples/synthtrace.service'

.PHONY: manual install uninstall deb

# The man page and the completions: templates, filled in by a program that is linked with the
# tables of options. That program must run here, so a cross build makes it with CC_FOR_BUILD.
MANUAL := $(BUILD)/synthtrace.1 $(BUILD)/completion.bash $(BUILD)/completion.zsh
GENERATOR := tools/packaging/generate
CC_FOR_BUILD ?= cc
IS_CROSS = $(filter-out $(shell uname -m)-%,$(shell $(CC) -dumpmachine))

manual: $(MANUAL)

$(BUILD)/$(GENERATOR): $(BUILD)/$(GENERATOR).o \
		$(filter-out %/main.o,$(filter $(BUILD)/src/cli/%,$(OBJECTS))) $(LIBRARY)
	$(if $(IS_CROSS),$(NATIVE_GENERATOR),$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS))
NATIVE_GENERATOR = $(MAKE) BUILD=$(BUILD)/native CC='$(CC_FOR_BUILD)' AR=ar CFLAGS=-O1 CPPFLAGS= \
	LDFLAGS= IS_CROSS= $(BUILD)/native/$(GENERATOR) && cp $(BUILD)/native/$(GENERATOR) $@
-include $(BUILD)/$(GENERATOR).d

$(MANUAL): $(BUILD)/%: tools/packaging/% $(BUILD)/$(GENERATOR)
	$(BUILD)/$(GENERATOR) $(patsubst .%,%,$(subst .1,.man,$(suffix $@))) <$< >$@

install: $(BUILD)/synthtrace $(HEAP_LIBRARY) $(MANUAL)
	$(INSTALL) -D -m 755 $< '$(DESTDIR)$(BINDIR)/synthtrace'
	@for pair in $(INSTALLED_DATA); do \
		$(INSTALL) -D -m 644 "$${pair%%:*}" "$${pair#*:}" || exit; \
	done

uninstall:
	rm -f '$(DESTDIR)$(BINDIR)/synthtrace'
	@for pair in $(INSTALLED_DATA); do rm -f "$${pair#*:}"; done
	@rmdir '$(DESTDIR)$(DATADIR)/doc/synthtrace/examples' '$(DESTDIR)$(DATADIR)/doc/synthtrace' \
		'$(DESTDIR)$(HEAP_DIR)' 2>/dev/null || true

# A build folder of its own, since Debian's hardening flags differ from ours. Its policy also
# wants ncurses shared.
deb: packages-deb $(SKELETONS)
	rm -rf $(BUILD)/deb/debian
	+export DEB_BUILD_MAINT_OPTIONS=hardening=+all && $(SUBMAKE) install BUILD=$(BUILD)/deb \
		DESTDIR=$(BUILD)/deb/debian/tmp PREFIX=/usr ZSHDIR=/usr/share/zsh/vendor-completions \
		BPF_BUILD=$(BPF_BUILD) CURSES_LIBS='-lncursesw -ltinfo' \
		$(foreach flags,CFLAGS CPPFLAGS LDFLAGS,$(flags)="$$(dpkg-buildflags --get $(flags))")
	tools/packaging/deb.sh $(BUILD)/deb $(BUILD)
