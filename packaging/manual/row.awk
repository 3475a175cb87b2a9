# Names the fields of a row of help.awk for the writers, and gives them what they share.
{
  command = $1; kind = $2; names = $3; value = $4; text = $5
  split(names, name_list, ",")
  choices = choices_in(value)
}

# The words that can be typed as they stand: "peak end" for peak|end|SECONDS.
function choices_in(alternatives,    count, all, i, found) {
  count = split(alternatives, all, "|")
  for (i = 1; i <= count; i++) if (all[i] ~ /^[a-z][a-z0-9-]*$/) found = found " " all[i]
  return substr(found, 2)
}

function with_backslashes(words, special,    i, letter, result) {
  for (i = 1; i <= length(words); i++) {
    letter = substr(words, i, 1)
    result = result (index(special, letter) ? "\\" : "") letter
  }
  return result
}

# As one word for bash, zsh or fish.
function quoted(words) { return "\"" with_backslashes(words, "\"$\\") "\"" }
