# The tokens of UCC's headers, and the values of their constants. Runs with api.awk.
# The input is the output of `cc -E -dD`.

/^# [0-9]+ "/ { inside = $3 ~ /ucc\/api\//; next }
!inside { next }

$1 == "#define" {
    if ($2 ~ /\(/) by_hand = by_hand "!   " substr($2, 1, index($2, "(") - 1) "\n"
    else if (NF > 2) macro[++macros] = $0
    next
}

{ tokenize($0) }

function tokenize(text,   word, words, i) {
    gsub(/<<|[^A-Za-z0-9_ \t]/, " & ", text)
    words = split(text, word, " ")
    for (i = 1; i <= words; i++) uses[token[++tokens] = word[i]]++
}

function die(why) {
    print "fortran/generate: " why ", near: " token[at - 2], token[at - 1], token[at] > "/dev/stderr"
    exit 1
}

function accept(word) { return token[at] == word && ++at }

function expect(word) { if (!accept(word)) die("expected " word) }

# A cast sets `cast`. The operands of | have no bit in common, so it is a sum.
function expression(   number) {
    number = operand()
    if (accept("<<")) return number * 2 ^ operand()
    if (accept("+") || accept("|")) return number + expression()
    return number
}

function operand(   number) {
    if (accept("-")) return -operand()
    if (token[at] ~ /^[0-9]+$/) return token[at++] + 0
    if (token[at] in value) return value[token[at++]]
    expect("(")
    if (token[at] in fortran) {
        cast = token[at++]
        expect(")")
        return operand()
    }
    number = expression()
    expect(")")
    return number
}

function constant(type, name, number) {
    value[name] = number
    return sprintf("  %s, parameter, public :: %s = %.0f\n", type, name, number)
}

function macro_constant(line,   word) {
    split(line, word, " ")
    sub(/^#define [^ ]+ /, "", line)
    if (line ~ /^"/) return "  character(len=*), parameter, public :: " word[2] " = " line "\n"
    at = tokens + 1
    tokenize(line)
    cast = "int"
    value[word[2]] = expression()
    if (at <= tokens) die("cannot evaluate " word[2])
    return constant(fortran[cast], word[2], value[word[2]])
}
