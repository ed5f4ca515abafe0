#!/bin/sh
# Records one random workload, replays the recording, and compares it with /proc at each checkpoint.
# Needs only a POSIX shell and busybox. Exits with 0 if all agrees, 1 if not, 2 if it cannot tell.
#
#	run.sh MODE SEED [OPTION FOR SYNTHTRACE...]
#
# MODE is how the tracer meets the workload:
#	command	starts it
#	idle	-p, before it has done anything
#	busy	-p, in mid-run
#	lossy	-p, and is stopped again and again: code may be missing, but never wrong
#	all	-a, in mid-run; the caller provides the PID namespace or the guest
#
# SYNTHTRACE is the tracer, and WORKLOADS the folder with churn and replay. CHURN lists the builds
# of churn to start with and to exec, ROUNDS sets the length, and CHURN_WITHOUT leaves calls out.
# The files of a run that fails are kept.

: "${SYNTHTRACE:=build/synthtrace}" "${WORKLOADS:=build/workloads}" "${ROUNDS:=12}"
: "${CHURN:=$WORKLOADS/churn}" "${REPLAY:=$WORKLOADS/replay}"

give_up() {
	echo "$0: $1" >&2
	exit 2
}

[ $# -ge 2 ] || give_up "usage: run.sh command|idle|busy|lossy|all SEED [OPTION...]"
mode=$1 seed=$2
shift 2
label="$mode $seed $*"
pages='' lossy=''
for option; do
	[ "$option" = -d ] && pages=-d
done

folder=$(mktemp -d "${TMPDIR:-/tmp}/oracle.XXXXXX") || exit 2
export TRUTH="$folder/truth"
: >"$TRUTH"
churn="${CHURN%% *} $folder $seed $ROUNDS $CHURN"
set -- "$SYNTHTRACE" -N -F 0 --ready-fd 3 -o "$folder/perf.data" "$@"

# The workload's calls show in its notes as soon as it is at work.
start_churn() {
	$churn &
	pid=$!
	while [ "$mode" != idle ] && [ ! -s "$TRUTH" ] && kill -0 $pid 2>/dev/null; do
		sleep 0.01
	done
}

# If the tracer fails to start, the workload must not wait for it.
trace() {
	"$@" 3>"$folder/ready" 2>"$folder/log" || {
		echo >"$folder/ready"
		return 1
	}
}

# shellcheck disable=SC2317 # trace() calls it
stutter() {
	"$@" &
	tracer=$!
	while kill -0 "$pid" 2>/dev/null && kill -STOP "$tracer"; do
		sleep 0.08
		kill -CONT "$tracer"
		sleep 0.15
	done
	wait "$tracer"
}

case $mode in
command)
	# shellcheck disable=SC2086 # a list of words
	CHURN_IDLE=1 trace "$@" -- $churn
	;;
idle | busy)
	[ "$mode" = idle ] && export CHURN_IDLE=1
	start_churn
	trace "$@" -p $pid && wait $pid
	;;
lossy)
	lossy="-l -1"
	start_churn
	trace stutter "$@" --buffer 256K -p $pid && wait $pid
	;;
all)
	export CHURN_ALL=1
	mkfifo "$folder/alive"
	# The tracer's command only sets the length: it ends when the last process closes the pipe.
	exec 4<>"$folder/alive"
	exec 5<"$folder/alive"
	start_churn
	exec 4>&-
	trace "$@" -a -- sh -c 'cat; sleep 0.2' <&5 && wait $pid
	;;
*)
	give_up "no such mode: $mode"
	;;
esac || {
	wait
	cat "$folder/log" >&2
	give_up "the tracer or the workload failed ($label); see $folder"
}

# shellcheck disable=SC2086 # lists of words
"$REPLAY" $pages $lossy "$folder/perf.data" "$TRUTH"
status=$?
if [ $status = 0 ]; then
	rm -r "$folder"
else
	cat "$folder/log"
	echo "FAILED: $label; see $folder"
fi
exit $status
