function add(options) {
  condition = command == "" ? "__fish_use_subcommand" : "__oomtape_in " command
  print "complete -c oomtape -n " quoted(condition) options " -d " quoted(text)
}

kind == "command" { add(" -f -a " names) }
kind == "option" {
  gsub(/(^|,)--/, " -l ", names)
  sub(/^-/, " -s ", names)
  add(names (value == "" ? "" : value ~ /FILE|DIR|PATH/ ? " -r" : " -x -a " quoted(choices)))
}
