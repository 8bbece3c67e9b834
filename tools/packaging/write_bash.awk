# Writes the bash completion. See read_help.awk.

function write_values(c,    o, key, pattern) {
  for (o = 1; o <= option_count[c]; o++) {
    key = c SUBSEP o
    pattern = name[c] word[key] (letter[key] != "" ? " | " name[c] letter[key] : "")
    if (value[key] != "")
      print "  " pattern ") echo '" (choices(key) != "" ? choices(key) : value[key]) "' ;;"
  }
}

function write_part(part,    c, o, words) {
  for (c = 1; c <= command_count; c++) {
    if (part == "@COMMANDS@") {
      print "    " name[c]
    } else if (part == "@VALUES@") {
      write_values(c)
    } else {
      words = "--help"
      for (o = 1; o <= option_count[c]; o++)
        words = words " " word[c, o]
      print "  " name[c] ") echo '" words "' ;;"
    }
  }
}

END { fill_template() }
