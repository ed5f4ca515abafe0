#!/bin/sh
# Installs what is missing of the packages in tools/packages/GROUP*.txt, and says so first.
# Without apt it only lists them.
#
# usage: tools/setup.sh GROUP...
set -eu

lists=$(dirname "$0")/packages

wanted() {
	for group; do
		sed 's/#.*//' "$lists/$group"*.txt
	done | xargs -n1 | sort -u
}

installed() {
	[ "$(dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null | sort | head -1)" = installed ]
}

# The lists hold Debian's names for x86-64.
name_here() {
	case $distribution:$machine:$1 in
	*ubuntu*:*:bpftool | *ubuntu*:*:linux-perf) echo linux-tools-generic ;;
	*:arm64:*-multilib | *:arm64:*-i386) ;;
	*) echo "$1" ;;
	esac
}

if ! command -v apt-get >/dev/null; then
	echo "This is not Debian or Ubuntu, so nothing is installed. By Debian's names, this needs:"
	wanted "$@" | xargs | fold -sw 96 | sed 's/^/    /'
	exit 0
fi

distribution=$(grep -E '^ID(_LIKE)?=' /etc/os-release | xargs)
machine=$(dpkg --print-architecture)
missing=$(for package in $(wanted "$@"); do
	package=$(name_here "$package")
	[ -z "$package" ] || installed "$package" || echo "$package"
done | sort -u | xargs)
[ -n "$missing" ] || exit 0

echo "Installing with apt: $missing"
sudo=
if [ "$(id -u)" != 0 ]; then
	sudo=$(command -v sudo) || {
		echo "There is no sudo. As root, run: apt-get install $missing" >&2
		exit 1
	}
fi
# One stale source need not stop the run: the install says whether the packages can be had.
$sudo apt-get -qq update || true
# shellcheck disable=SC2086 # a list of words
$sudo env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 \
	install -y --no-install-recommends $missing >/dev/null
