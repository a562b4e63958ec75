#compdef PROGRAM
# Completion for PROGRAM, which the program itself works out.

_PROGRAM() {
  local line word about program=${(Q)words[1]}
  local -a lines whole shown partial layout
  lines=("${(@f)$("${program/#\~\//$HOME/}" __complete zsh "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null </dev/null)}")
  case $lines[1] in
    files) compset -P 1 '(-[^=]#|grains|answers)='; _files; return ;;
    folders) compset -P 1 '-[^=]#='; _files -/; return ;;
  esac
  for line in "${(@)lines[2,-1]}"; do
    word=${line%%$'\t'*} about=${line#*$'\t'}
    if [[ $word == *[.=] ]]; then
      partial+=("$word")
    else
      whole+=("$word") shown+=("$word${about:+  -- $about}")
      [[ -z $about ]] || layout=(-l)
    fi
  done
  compadd -V words $layout -d shown -a whole
  compadd -V words -S '' -a partial
  (( compstate[nmatches] ))
}

if [[ $funcstack[1] == _PROGRAM ]]; then
  _PROGRAM "$@"
else
  compdef _PROGRAM PROGRAM
fi
