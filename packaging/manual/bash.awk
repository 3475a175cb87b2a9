kind == "command" { print "  commands+=(" names ")" }
kind == "option" {
  for (i = 1; i in name_list; i++) {
    print "  words[" quoted(command " options") "]+=" quoted(" " name_list[i])
    if (value != "" && value !~ /FILE|DIR|PATH/) {
      print "  words[" quoted(command " " name_list[i]) "]=" quoted(choices)
    }
  }
}
