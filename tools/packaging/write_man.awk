# Writes heapprof.1. See read_help.awk.

function roff(line) {
  gsub(/\\/, "\\e", line)
  gsub(/-/, "\\-", line)
  gsub(/`/, "", line)
  return line ~ /^[.']/ ? "\\&" line : line
}

function write_lines(lines,    count, line, i) {
  count = split(lines, line, "\n")
  for (i = 1; i < count; i++)
    print roff(line[i])
}

function write_option(key) {
  if (heading[key] != "")
    print ".PP\n" roff(heading[key])
  printf ".TP\n%s\\fB%s\\fR%s\n%s\n", letter[key] != "" ? "\\fB" roff(letter[key]) "\\fR, " : "",
    roff(word[key]), value[key] != "" ? " \\fI" roff(value[key]) "\\fR" : "", roff(text[key])
}

function write_part(part,    c, o) {
  for (c = 1; c <= command_count; c++) {
    if (part == "@SUMMARY@") {
      print ".TP\n.B " roff(name[c]) "\n" roff(summary[c])
      continue
    }
    print ".SS " roff(usage[c])
    write_lines(about[c])
    for (o = 1; o <= option_count[c]; o++)
      write_option(c SUBSEP o)
    print ".PP\n.EX"
    write_lines(examples[c])
    print ".EE"
  }
}

END { fill_template() }
