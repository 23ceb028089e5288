# Lists every name that UCC's headers declare, as one call each to a macro of describe.cpp.
# The input is the output of `cc -E -dD`, so nothing has to be listed by hand.

/^# [0-9]+ "/ { inside = $3 ~ /ucc\/api\//; next }
!inside { next }

$1 == "#define" {
    name = $2
    if (sub(/\(.*/, "", name)) print "MACRO_" split($2, unused, ",") "(" name ")"
    else if (NF == 2) print "MACRO_EMPTY(" name ")"
    else print "MACRO(" name ")"
    next
}

{
    gsub(/[^A-Za-z0-9_ \t]/, " & ")
    for (i = 1; i <= NF; i++) token[++tokens] = $i
}

# Reads one declaration and returns its members' paths, with its own name in `declared`, and its
# tag, if it defines one, in `defined`.
function declaration(   name, members, tag, word) {
    for (; token[at] != ";"; at++) {
        word = token[at]
        if (at > tokens) {
            print "cannot parse the headers" > "/dev/stderr"
            exit 1
        } else if (word == "struct" || word == "union" || word == "enum") {
            if (token[at + 1] != "{") {
                tag = word " " token[++at]
                print "TAG(" tag ")"
            }
            if (token[at + 1] == "{") members = word == "enum" ? enumerators() : fields()
        } else if (word == "(") {
            if (token[at + 1] == "*") name = token[at + 2]
            skip("(", ")")
            if (token[at + 1] == "{") {
                at++
                skip("{", "}")
                break
            }
        } else if (word == "[") {
            skip("[", "]")
        } else if (word ~ /^[A-Za-z_]/ && word != "typedef") {
            name = word
        }
    }
    at++
    declared = name
    defined = tag
    return members
}

function skip(left, right,   depth) {
    for (depth = 1; depth && at <= tokens; depth += (token[at] == left) - (token[at] == right)) at++
}

function enumerators() {
    for (at++; token[at] != "}" && at <= tokens; at++)
        if ((token[at] == "{" || token[at] == ",") && token[at + 1] != "}")
            print "ENUMERATOR(" token[at + 1] ")"
}

function fields(   all, inner) {
    for (at += 2; token[at] != "}";) {
        inner = declaration()
        if (declared) gsub(/ /, " " declared ".", inner)
        all = all (declared ? " " declared : "") inner
    }
    return all
}

END {
    for (at = 1; at <= tokens;) {
        first = token[at]
        count = split(declaration(), member, " ")
        owner = declared ? declared : defined
        if (first == "typedef") print "TYPEDEF(" declared ")"
        else if (first == "static") print "INLINE(" declared ")"
        else if (declared) print "FUNCTION(" declared ")"
        if (count) print "SIZE(" owner ")"
        for (i = 1; i <= count; i++) print "FIELD(" owner ", " member[i] ")"
    }
}
