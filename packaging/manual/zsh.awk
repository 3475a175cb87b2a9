function add(specification) {
  print "[[ $command == " quoted(command) " ]] && specifications+=(" quoted(specification) ")"
}

function action() {
  if (choices != "") return "(" choices ")"
  return value ~ /DIR/ ? "_files -/" : value ~ /FILE|PATH/ ? "_files" : " "
}

kind == "command" { print "subcommands+=(" quoted(names ":" text) ")" }
kind == "option" {
  for (i = 1; i in name_list; i++) {
    add("*" name_list[i] "[" with_backslashes(text, "[]:") "]" \
        (value == "" ? "" : ":" with_backslashes(value, ":") ":" action()))
  }
}
