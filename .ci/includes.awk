# Checks the includes of C files against the table of layers, which comes first.
#
#     awk -f .ci/includes.awk .ci/layers FILE...

function folder_of(path) {
    sub(/\/?[^\/]*$/, "", path)
    return path
}

# The row of a subfolder that has none of its own is that of the folder above it.
function layer_of(path) {
    do
        path = folder_of(path)
    while (path ~ /\/.*\// && !(path in layers))
    return path
}

function format_of(path) {
    return match(path "/", /^lib\/(tensorflow|tflite|onnx)\//) ? substr(path, 1, RLENGTH - 1) : ""
}

# Only lib/run may use a format that is not its own, and nothing may reach one through lib/run. This
# holds whatever the table allows.
function check_formats(user, used) {
    if (user "/" ~ /^lib\/run\//)
        return
    if (format_of(used) != "" && format_of(used) != format_of(user))
        complain(user " may not use the format " format_of(used) ": only lib/run joins formats")
    if (used "/" ~ /^lib\/run\//)
        complain(user " may not use lib/run, which joins formats")
}

function complain(text) {
    print FILENAME ":" FNR ": " text
    failed = 1
}

NR == FNR {
    if (NF == 0 || /^#/)
        next
    for (i = 2; i <= NF; i++) {
        if ($i ~ /^</)
            libraries[$i]
        else if (!($i in layers))
            complain($i " is not above " $1)
        check_formats($1, $i)
        allowed[$1, $i]
    }
    layers[$1]
    allowed[$1, $1]
    next
}

FNR == 1 {
    here = layer_of(FILENAME)
    if (!(here in layers))
        complain(here " has no row in .ci/layers")
}

/^ *# *include *("|<(lib|daemon|proto|api)\/)/ {
    split($0, quoted, /["<>]/)
    if (quoted[2] ~ /(^|\/)\.\.?\//)
        complain("write the path of " quoted[2] " from the top folder, with no dots")
    check_formats(here, quoted[2])
    if (!((here, layer_of(quoted[2])) in allowed))
        complain(here " may not include " quoted[2])
}

/^ *# *include +</ {
    for (library in libraries)
        if (index($0, library) && !((here, library) in allowed))
            complain(here " may not include " $NF)
}

END {
    exit failed
}
