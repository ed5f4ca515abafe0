#!/bin/sh
# Makes a package in OUT of the files that `make deb` has installed under WORK/debian/tmp.
#
# usage: tools/packaging/deb.sh WORK OUT
set -eu
umask 022

work=$1
out=$(realpath "$2")
stage=debian/tmp
doc=$stage/usr/share/doc/synthtrace
version=$(sed -n 's/^#define SYNTHTRACE_VERSION "\(.*\)"/\1/p' src/base/version.h)
maintainer="${DEBFULLNAME:-The synthtrace project} <${DEBEMAIL:-packages@synthtrace.invalid}>"
: "${SOURCE_DATE_EPOCH:=$(git log -1 --format=%ct 2>/dev/null || date +%s)}"
export SOURCE_DATE_EPOCH

install -m 644 -t "$work/$doc" docs/*.* tools/packaging/copyright
sed 's|](docs/|](|g' CHANGELOG.md >"$work/$doc/CHANGELOG.md"
install -D -m 644 tools/packaging/lintian-overrides "$work/$stage/usr/share/lintian/overrides/synthtrace"
sed "s|@MAINTAINER@|$maintainer|" tools/packaging/control >"$work/debian/control"
for script in postinst prerm; do
	install -D -m 755 tools/packaging/$script.sh "$work/$stage/DEBIAN/$script"
done
cd "$work"

cat >debian/changelog <<END
synthtrace ($version) unstable; urgency=medium

  * Build of synthtrace $version.

 -- $maintainer  $(date -uR -d "@$SOURCE_DATE_EPOCH")
END
cp debian/changelog $doc/changelog
gzip -9n $doc/changelog $stage/usr/share/man/man1/synthtrace.1
strip --remove-section=.comment $stage/usr/bin/synthtrace
strip --strip-debug --remove-section=.comment $stage/usr/lib/synthtrace/*.so

(cd $stage && find usr -type f -print0 | LC_ALL=C sort -z | xargs -0 md5sum >DEBIAN/md5sums)
dpkg-shlibdeps $stage/usr/bin/synthtrace
dpkg-gencontrol
dpkg-deb --root-owner-group -Zxz --build $stage "$out"
