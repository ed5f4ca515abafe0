#!/bin/sh
# Runs the oracle on many seeds, in every mode, with and without -d. Stops at the first failure.
#
#	soak.sh FIRST_SEED COUNT [OPTION FOR SYNTHTRACE...]

seed=$1 last=$(($1 + $2 - 1))
shift 2
while [ "$seed" -le "$last" ]; do
	for mode in command idle busy lossy all; do
		for pages in "" -d; do
			printf '%-7s %s %-2s  ' $mode "$seed" "$pages"
			unshare -pf --mount-proc sh "$(dirname "$0")/run.sh" $mode "$seed" $pages "$@" || exit
		done
	done
	seed=$((seed + 1))
done
