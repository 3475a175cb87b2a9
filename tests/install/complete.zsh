# Prints what zsh offers for a line. Completion works only in a shell that has a terminal.
#
#   zsh -f complete.zsh SHARE LINE
zmodload zsh/zpty
export SHARE=$1 OFFERED=$PWD/offered
: >$OFFERED
cat >setup.zsh <<'SETUP'
fpath=($SHARE/zsh/site-functions $fpath)
autoload -Uz compinit && compinit -u
compadd() {
  local -a matches
  (($@[(I)-[OAD]])) || { builtin compadd -O matches "$@"; print -rl -- $matches >>$OFFERED }
  builtin compadd "$@"
}
finish() { zle complete-word; exit }
zle -N finish
bindkey '^I' finish
PS1=ready
SETUP
zpty shell zsh -fi
zpty -w shell "source setup.zsh"
zpty -r shell screen '*ready*'
zpty -wn shell "$2"$'\t'
zpty -r shell >/dev/null
cat $OFFERED
