# shellcheck shell=bash
# Bash completion for convolo. It reads the program's own help, so it knows whatever the program does.

_convolo_words() {
    local program=${COMP_WORDS[0]/#\~/$HOME} current=$1 previous=$2 command=("${COMP_WORDS[1]}")
    [[ ${command[0]} != tuning ]] || command+=("${COMP_WORDS[2]:-}")
    local word mode=()
    for word in "${COMP_WORDS[@]:0:COMP_CWORD}"; do # these two give `tune` other flags
        [[ $word != --fft && $word != --calibrate ]] || mode=("$word")
    done
    if ((COMP_CWORD == 1)); then
        "$program" --help | sed -n 's/^  \([a-z]*\) .*/\1/p'
        echo --help --version
    elif ((COMP_CWORD == ${#command[@]})); then
        "$program" tuning --help | sed -n 's/.*convolo tuning \([a-z]*\) .*/\1/p'
    elif [[ $previous == --algorithm && ${mode[0]:-} == --fft ]]; then
        echo sweeps fftw cufftw cufft
    elif [[ $previous == --algorithm ]]; then
        "$program" info | sed -n '/^algorithms/,$s/.* //p'
        echo direct gemm fft winograd
    elif [[ $current == -* ]]; then
        "$program" "${command[@]}" "${mode[@]}" --help | sed -n 's/^ *\(-., \)\{0,1\}\(--[a-z-]*\) .*/\2/p'
        echo --help
    elif [[ ${command[0]} == run && $previous != -* && $current && ! $(compgen -f -- "$current") ]]; then
        "$program" run --help | grep -o '[a-z]\{3,\}:[A-Z]' | tr -d '[:upper:]' # kernels by name
    elif [[ $previous == --activation ]]; then
        "$program" run --help | sed -n '/^ *--activation/{s/.* NAME//; s/\[[^]]*]\|,\| or\b//g; p}'
    elif [[ $previous =~ ^--[a-z-]+$ ]]; then # a flag's choices follow the last colon of its line
        "$program" "${command[@]}" "${mode[@]}" --help | sed -n "s/^ *$previous .*: \\([a-z0-9_]*, [a-z0-9_, ]*\\)\$/\\1/p" | tr -d ,
    fi
}

_convolo() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    if [[ $current == = ]]; then # bash splits --flag=value into three words
        current=
    elif [[ $previous == = ]]; then
        previous=${COMP_WORDS[COMP_CWORD - 2]}
    fi
    mapfile -t COMPREPLY < <(compgen -W "$(_convolo_words "$current" "$previous" 2>/dev/null)" -- "$current")
    [[ ${COMPREPLY[0]:-} != *: ]] || compopt -o nospace
}

complete -o default -F _convolo convolo
