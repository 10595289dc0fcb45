# Writes the manual page. A line "@PART COMMAND" of the template becomes that part of the command's
# --help, so the page has the flags and defaults of the program that was built.
#
#     awk -v quantd=./quantd -f manual.awk quantd.1.in

function roff(text) {
    gsub(/\\/, "\\\\e", text)
    gsub(/-/, "\\\\-", text)
    sub(/^ +/, "", text)
    return "\\&" text
}

function print_flag(line) {
    if (match(line, /^  (-[a-z], )?--[a-z0-9-]+( [^ ]+)?/)) {
        print ".TP\n\\fB" roff(substr(line, 1, RLENGTH)) "\\fR"
        line = substr(line, RLENGTH + 1)
    }
    if (line ~ /[^ ]/)
        print roff(line)
}

function print_part(part, command,    help, line, count, heading) {
    help = quantd " " command " --help"
    while ((help | getline line) > 0) {
        count++
        if (line ~ /^[A-Z].*:$/)
            heading = line
        else if (part == "@USAGE" && sub(/^Usage: /, "", line))
            print roff(line)
        else if (part == "@COMMAND" && count == 3)
            print ".SS quantd " command "\n" roff(line)
        else if (part == "@COMMAND" && heading ~ /^Flags/ || part == "@OPTIONS" && heading ~ /^Options/)
            print_flag(line)
    }
    if (close(help) != 0 || count == 0)
        exit 1
}

/^@/ {
    print_part($1, $2)
    next
}

{
    print
}
