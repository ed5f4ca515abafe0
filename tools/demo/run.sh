#!/bin/sh
# Traces zlib and zstd at work, deletes the program, and shows what the recording can still tell.
#
# usage: tools/demo/run.sh BUILD
set -eu

build=$1
synthtrace=$build/synthtrace
out=$build/demo
sudo=
[ "$(id -u)" = 0 ] || sudo=sudo

show() {
	printf '\n$ %s\n' "$*"
	"$@"
}

rm -rf "$out"
mkdir -p "$out"
# Under sudo, synthtrace writes as the caller.
[ -z "${SUDO_UID-}" ] || chown "$SUDO_UID" "$out"
cp "$build/tools/demo/squeeze" "$out"
cat >"$out/job" <<END
$out/squeeze zlib <$build/libsynthtrace.a &
$out/squeeze zstd <$build/libsynthtrace.a
wait
END

# The libraries have no frame pointers, so stacks are copied and unwound afterwards.
show $sudo "$synthtrace" --call-graph dwarf --buildid-dir "$out/binaries" -o "$out/perf.data" \
	-- sh "$out/job" || {
	show $sudo "$synthtrace" check
	exit 1
}
show rm "$out/squeeze"
show "$synthtrace" tree -i "$out/perf.data"
show "$synthtrace" report -i "$out/perf.data" --buildid-dir "$out/binaries" --top 10
show "$synthtrace" report -i "$out/perf.data" --buildid-dir "$out/binaries" -o "$out/flame.svg"
printf '\nOpen %s in a browser for the flame graph.\n' "$out/flame.svg"
