# Turns one command's help, as any CLI11 2 lays it out, into rows with tabs between their fields:
# the command, the kind of row, names with commas between them, the value, and the text.
# The kinds are summary, usage, argument, option, command and example.

function trimmed(words) {
  gsub(/^ +| +$/, "", words)
  return words
}

function finish_row() {
  if (kind != "") print command "\t" kind "\t" names "\t" value "\t" trimmed(text)
  kind = names = value = text = ""
}

function start_row(its_kind, its_text) {
  finish_row()
  kind = its_kind
  text = its_text
}

# An entry's text starts in a fixed column, or on the next line if its names reach that far.
function start_entry(    has_text, left, words) {
  has_text = substr($0, TEXT_COLUMN - 1, 2) ~ /^ [^ ]/
  start_row(section, has_text ? substr($0, TEXT_COLUMN) : "")
  left = has_text ? substr($0, 1, TEXT_COLUMN - 1) : $0
  gsub(/, +-/, ",-", left)
  gsub(/ (TEXT|REQUIRED|\.\.\.)/, "", left)
  split(left, words, " ")
  names = words[1]
  value = words[2]
}

BEGIN { TEXT_COLUMN = 31 }
!NF { finish_row(); next }
/^(Usage: )?[^ ]*oomtape .*\[OPTIONS\]/ { sub(/^(Usage: )?[^ ]*oomtape/, "oomtape"); start_row("usage", $0); next }
tolower($0) == "positionals:" { section = "argument"; next }
tolower($0) == "options:" { section = "option"; next }
tolower($0) == "subcommands:" { section = "command"; next }
$0 == "Examples:" { section = "example"; next }
section == "example" { start_row(section, $0); next }
section == "" && kind == "" { start_row("summary", $0); next }
section == "" || match($0, /[^ ]/) >= TEXT_COLUMN { text = trimmed(text) " " trimmed($0); next }
/^ / { start_entry() }
END { finish_row() }
