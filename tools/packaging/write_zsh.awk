# Writes the zsh completion. See read_help.awk.

function escaped(words) {
  gsub(/\[|\]|:/, "\\\\&", words)
  gsub(/'/, "'\"'\"'", words)
  return words
}

function action(key) {
  if (choices(key) != "")
    return "(" choices(key) ")"
  if (value[key] ~ /^(FILE|PATH)$/)
    return "_files"
  return value[key] in completer ? completer[value[key]] : " "
}

function write_option(key, flag, joiner,    repeats) {
  repeats = text[key] ~ /may be (repeated|given)/ ? "*" : ""
  printf "      '%s%s%s[%s]%s' \\\n", repeats, flag, value[key] != "" ? joiner : "",
    escaped(text[key]), value[key] != "" ? ":" escaped(value[key]) ":" action(key) : ""
}

function write_part(part,    c, o) {
  for (c = 1; c <= command_count; c++) {
    if (part == "@COMMANDS@") {
      print "  '" name[c] ":" escaped(summary[c]) "'"
      continue
    }
    print "  " name[c] ")\n    _arguments -S " (usage[c] ~ /COMMAND/ ? "-A '-*' " : "") "\\"
    for (o = 1; o <= option_count[c]; o++) {
      write_option(c SUBSEP o, word[c, o], "=")
      if (letter[c, o] != "")
        write_option(c SUBSEP o, letter[c, o], "+")
    }
    print "      '--help[list the options]' " \
      (usage[c] ~ /COMMAND/ ? "'*::command:_normal'" : "'*:file:_files'") "\n    ;;"
  }
}

END {
  completer["DIR"] = "_files -/"
  completer["PID"] = "_pids"
  completer["USER"] = "_users"
  completer["GROUP"] = "_groups"
  fill_template()
}
