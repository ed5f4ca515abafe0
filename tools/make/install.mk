# Installing, and the Debian package.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
ZSHDIR ?= $(DATADIR)/zsh/site-functions
INSTALL ?= install

# source:destination
INSTALLED_DATA = \
	tools/packaging/synthtrace.1:'$(DESTDIR)$(DATADIR)/man/man1/synthtrace.1' \
	tools/packaging/completion.bash:'$(DESTDIR)$(DATADIR)/bash-completion/completions/synthtrace' \
	tools/packaging/completion.zsh:'$(DESTDIR)$(ZSHDIR)/_synthtrace' \
	tools/packaging/synthtrace.service:'$(DESTDIR)$(DATADIR)/doc/synthtrace/examples/synthtrace.service'

.PHONY: install uninstall deb

install: $(BUILD)/synthtrace
	$(INSTALL) -D -m 755 $< '$(DESTDIR)$(BINDIR)/synthtrace'
	@for pair in $(INSTALLED_DATA); do \
		$(INSTALL) -D -m 644 "$${pair%%:*}" "$${pair#*:}" || exit; \
	done

uninstall:
	rm -f '$(DESTDIR)$(BINDIR)/synthtrace'
	@for pair in $(INSTALLED_DATA); do rm -f "$${pair#*:}"; done
	@rmdir '$(DESTDIR)$(DATADIR)/doc/synthtrace/examples' '$(DESTDIR)$(DATADIR)/doc/synthtrace' \
		2>/dev/null || true

# A build folder of its own, since Debian's hardening flags differ from ours.
deb: packages-deb
	rm -rf $(BUILD)/deb/debian
	+export DEB_BUILD_MAINT_OPTIONS=hardening=+all && $(SUBMAKE) install BUILD=$(BUILD)/deb \
		DESTDIR=$(BUILD)/deb/debian/tmp PREFIX=/usr ZSHDIR=/usr/share/zsh/vendor-completions \
		$(foreach flags,CFLAGS CPPFLAGS LDFLAGS,$(flags)="$$(dpkg-buildflags --get $(flags))")
	tools/packaging/deb.sh $(BUILD)/deb $(BUILD)
