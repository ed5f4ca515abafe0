#compdef synthtrace

local subcommand=record
local -a subcommands

# @SUBCOMMANDS@

if ((CURRENT == 2)) && [[ $words[2] != -* ]]; then
	_describe subcommand subcommands
	return
elif [[ -n ${(M)subcommands:#$words[2]:*} ]]; then
	subcommand=$words[2]
	shift words
	((CURRENT--))
fi

local specs=specs_${subcommand//-/_}
_arguments -s -S "${(@P)specs}"
