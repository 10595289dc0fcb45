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

/^ *# *include +"/ {
    split($0, quoted, "\"")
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
