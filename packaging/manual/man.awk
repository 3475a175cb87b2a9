function roff(words) {
  gsub(/\\/, "\\e", words)
  return "\\&" with_backslashes(words, "-")
}

command == "" || names == "-h,--help" { next }
kind == "summary" { summary = text }
kind == "usage" { print ".SS " roff(text) "\n" roff(summary) "." }
kind == "argument" || kind == "option" {
  gsub(/,/, ", ", names)
  print ".TP\n\\fB" roff(names) "\\fP" (value == "" ? "" : " \\fI" roff(value) "\\fP") "\n" roff(text)
}
kind == "example" && text ~ /^#/ { print ".PP\n" roff(substr(text, 3)) ":" }
kind == "example" && text !~ /^#/ { print ".RS\n.EX\n" roff(text) "\n.EE\n.RE" }
