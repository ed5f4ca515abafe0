#!/bin/sh
# Names all that the build lacks at once, before the compiler stops at the first of it.
# CC (with its flags), CLANG, BPFTOOL and LLVM_INCLUDE come from the environment.
# shellcheck disable=SC2086 # those are commands with arguments

missing=

compiles() {
	printf '%b\n' "$1" | $CC -E -x c - >/dev/null 2>&1
}

lacks() {
	echo "missing: $2" >&2
	missing="$missing $1"
}

if compiles '#include <stdio.h>'; then
	for pair in libbpf-dev:bpf/libbpf.h libelf-dev:gelf.h libdw-dev:elfutils/libdw.h \
		zlib1g-dev:zlib.h libdeflate-dev:libdeflate.h libzstd-dev:zstd.h liblzma-dev:lzma.h \
		libiberty-dev:libiberty/demangle.h \
		libncurses-dev:curses.h libarchive-dev:archive.h libcurl4-openssl-dev:curl/curl.h; do
		compiles "#include <${pair#*:}>" || lacks "${pair%:*}" "the header ${pair#*:}"
	done
	if compiles '#include <bpf/libbpf.h>' &&
		! compiles '#include <bpf/libbpf.h>\n#if LIBBPF_MAJOR_VERSION < 1\n#error\n#endif'; then
		lacks libbpf-dev "libbpf 1.0 or later; the one here is older"
	fi
	echo '#include <array>' | $CC -E -x c++ - >/dev/null 2>&1 || lacks g++ "C++ support in the compiler (CC)"
else
	lacks "gcc g++ libc6-dev libbpf-dev libelf-dev libdw-dev zlib1g-dev libdeflate-dev libzstd-dev liblzma-dev libiberty-dev libncurses-dev libarchive-dev libcurl4-openssl-dev" \
		"a C compiler with the C library's headers (CC)"
fi
grep -qs ParseParams "$LLVM_INCLUDE/llvm/Demangle/ItaniumDemangle.h" ||
	lacks llvm-19-dev "the headers of LLVM 18 or 19 (LLVM_INCLUDE)"
$CLANG -target bpf -E -x c /dev/null >/dev/null 2>&1 || lacks clang "clang that targets BPF (CLANG)"
$BPFTOOL version >/dev/null 2>&1 || lacks bpftool "bpftool (BPFTOOL)"

[ -z "$missing" ] && exit 0
echo "On Debian or Ubuntu, 'make setup' installs it all. Debian's packages:$missing" >&2
exit 1
