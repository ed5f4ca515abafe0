# Completion of synthtrace in bash. It works with or without the bash-completion package.
# shellcheck shell=bash

# Each command's --help is the list of its options.
_synthtrace_options() {
	"$1" "$2" --help 2>/dev/null | grep -E '^ +[-(]' | tr -cs 'A-Za-z-' '\n' |
		grep -xE -- '-[A-Za-z]|--[a-z-]+'
}

# Fails if the option takes no word from a list.
_synthtrace_values() {
	case $1:$2 in
	record:--format) echo perf text json ;;
	report:--format) echo table folded json pprof svg ;;
	check:--format) echo text json ;;
	*:--hooks) echo auto exact portable ;;
	*:--seed) echo auto proc iter ;;
	*:--call-graph) echo fp dwarf none ;;
	*:-s | *:--sort) echo symbol binary thread process cgroup ;;
	*:--weight) echo samples period ;;
	*:-e | *:--event)
		echo cpu-clock task-clock page-faults context-switches cpu-migrations cycles \
			instructions cache-misses branch-misses
		;;
	record:-p | record:--pid) (cd /proc && echo [0-9]*) ;;
	*) return 1 ;;
	esac
}

_synthtrace() {
	local commands='record report maps lookup tree convert check'
	local command=record word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
	local program=${COMP_WORDS[0]/#\~/$HOME} choices i

	COMPREPLY=()
	for ((i = 1; i < COMP_CWORD; i++)); do
		[[ ${COMP_WORDS[i]} == -- ]] || continue
		if declare -F _command_offset >/dev/null; then
			_command_offset $((i + 1))
		elif ((i + 1 == COMP_CWORD)); then
			mapfile -t COMPREPLY < <(compgen -c -- "$word")
		fi
		return
	done

	# bash makes three words of --option=value.
	[[ $word == = ]] && word=
	[[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
	[[ $COMP_CWORD -gt 1 && " $commands " == *" ${COMP_WORDS[1]} "* ]] && command=${COMP_WORDS[1]}

	if [[ $word == -* ]]; then
		choices=$(_synthtrace_options "$program" "$command")
	elif ((COMP_CWORD == 1)); then
		choices=$commands
	else
		choices=$(_synthtrace_values "$command" "$previous") || return 0
	fi
	mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _synthtrace synthtrace
