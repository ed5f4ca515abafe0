#!/bin/sh
# Traces clang as it compiles a part of synthtrace, and shows what the recording can tell.
#
# usage: tools/demo.sh BUILD
set -eu

synthtrace=$1/synthtrace
out=$1/demo
sudo=
[ "$(id -u)" = 0 ] || sudo=sudo

show() {
	printf '\n$ %s\n' "$*"
	"$@"
}

rm -rf "$out"
mkdir -p "$out"
unset MAKEFLAGS MAKELEVEL MFLAGS

# The compiler has no frame pointers, so its stacks are copied and unwound afterwards.
show $sudo "$synthtrace" -N --call-graph dwarf -o "$out/perf.data" -- \
	make -s -j2 BUILD="$out/work" CC=clang "$out/work/src/model/model.o" \
	"$out/work/src/base/table.o" "$out/work/src/perfdata/writer.o" || {
	show $sudo "$synthtrace" check
	exit 1
}
$sudo rm -r "$out/work"

show "$synthtrace" tree -i "$out/perf.data"
show "$synthtrace" report -i "$out/perf.data" --top 12
show "$synthtrace" report -i "$out/perf.data" -o "$out/flame.svg"
printf '\nOpen %s in a browser, or try: perf report -i %s\n' "$out/flame.svg" "$out/perf.data"
