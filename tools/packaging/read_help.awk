# Reads the output of `heapprof --help`, followed by "@ NAME" and the help of each subcommand.
# A write_*.awk then calls fill_template, which calls its write_part for each line "@PART@".
#
# For subcommand c: name[c], summary[c], usage[c], about[c], examples[c] and option_count[c].
# For its option o: letter, word, value, text and heading, each indexed by [c, o].

function add_option(line,    key, first) {
  key = c SUBSEP (++option_count[c])
  heading[key] = pending_heading
  pending_heading = ""
  letter[key] = line ~ /^  -/ ? substr(line, 3, 2) : ""
  line = substr(line, 7)
  word[key] = line
  sub(/ .*/, "", word[key])
  line = substr(line, length(word[key]) + 2)
  first = line
  sub(/ .*/, "", first)
  if (first != "" && (first !~ /[a-z]/ || first ~ /\|/)) {
    value[key] = first
    line = substr(line, length(first) + 1)
  }
  sub(/^ +/, "", line)
  text[key] = line
}

# The words that an option takes, whether its value or its text lists them.
function choices(key,    list) {
  list = value[key] ~ /^[a-z|]+$/ ? value[key] : text[key]
  gsub(/ \([^)]*\)/, "", list)
  gsub(/, | or /, "|", list)
  if (value[key] == "" || list !~ /^[a-z]+(\|[a-z]+)+$/)
    return ""
  gsub(/\|/, " ", list)
  return list
}

function fill_template(    line) {
  while ((getline line <template) > 0) {
    sub(/@VERSION@/, version, line)
    if (line ~ /^@[A-Z]+@$/)
      write_part(line)
    else
      print line
  }
}

/^@ / { c = number[$2]; in_examples = 0; next }
/^Examples?:/ { in_examples = 1; next }
/^$/ { next }
in_examples { examples[c] = examples[c] substr($0, 3) "\n"; next }
!c && /^  [a-z]/ {
  name[number[$1] = ++command_count] = $1
  sub(/^ +[^ ]+ +/, "")
  summary[command_count] = $0
}
!c { next }
/^usage: / { usage[c] = substr($0, 8); next }
/^  (-[A-Za-z], |    )--/ { add_option($0); next }
/^ / {
  sub(/^ +/, "")
  text[c, option_count[c]] = text[c, option_count[c]] (text[c, option_count[c]] != "" ? " " : "") $0
  next
}
option_count[c] { pending_heading = $0; next }
{ about[c] = about[c] $0 "\n" }
