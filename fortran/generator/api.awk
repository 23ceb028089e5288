# Translates the declarations of UCC's headers into the module ucc_api. Runs with constants.awk.
# It knows only the C that the headers use, and fails on anything else.

BEGIN {
    # What a C prototype does not tell. Otherwise a pointer to a number is an array, any other
    # pointer is to a scalar, and none may be NULL.
    set(scalars, "major_version minor_version release_number memh_size datatype_p")
    set(arrays, "contexts")
    set(nullable, "env_prefix filename title component memh_size ucc_mem_map.params")
    set(nullable, "uccx_deal_bins.send uccx_deal_bins.receive is_global")
    set(nullable, "major_version minor_version release_number")

    count = split("int size_t int8_t int16_t int32_t int64_t", integer, " ")
    for (; count; count--)
        fortran[integer[count]] = fortran["u" integer[count]] = "integer(c_" integer[count] ")"
    fortran["double"] = "real(c_double)"
    fortran["char"] = "character(kind=c_char)"
}

function set(members, words,   word, i) {
    for (i = split(words, word, " "); i; i--) members[word[i]] = 1
}

function skip(left, right,   depth) {
    expect(left)
    for (depth = 1; depth && at <= tokens; at++) depth += (token[at] == left) - (token[at] == right)
}

# Reads `TYPE NAME`, and sets base, is_const, stars and name. A nested struct or union is named
# after its `owner` and its field.
function declarator(owner,   type, start) {
    is_const = accept("const")
    accept("unsigned")
    type = token[at++]
    if (type ~ /^(struct|union|enum)$/) {
        if (token[at] != "{") owner = token[at++]
        if (token[start = at] == "{") {
            skip("{", "}")
            type = definition(type, owner, start)
        } else {
            type = type " " owner
        }
    }
    base = type
    for (stars = 0; accept("*"); stars++) accept("const")
    if (token[at] == "(" && token[at + 1] == "*") {
        name = token[at + 2]
        skip("(", ")")
        skip("(", ")")
        base = "function"
        stars = 0
    } else {
        name = token[at] ~ /^[A-Za-z_]/ ? token[at++] : ""
    }
}

function type_of(c_type, pointers) {
    if (c_type == "function") return "type(c_funptr)"
    if (pointers) return "type(c_ptr)"
    if (!(c_type in fortran)) die("no Fortran type for " c_type)
    return fortran[c_type]
}

# Translates the body at `start`, which has been skipped, and gives the key of its type.
function definition(keyword, owner, start,   end, key, label) {
    end = at
    key = keyword " " owner
    label = token[end] == ";" ? owner "_t" : token[end]
    if (token[start - 1] == keyword && owner) {
        # Fortran has no anonymous union. The one in ucc_ep_map_t is its `mapping`.
        sub(/_t$/, "", owner)
        label = key = owner "_" (token[end] == ";" ? "mapping" : token[end]) "_t"
    }
    at = start + 1
    if (keyword == "enum") fortran[key] = enumeration(label, token[end] == ";")
    else if (keyword == "union") fortran[key] = union(label)
    else fortran[key] = structure(label, owner)
    at = end
    return key
}

# An enum that is the type of nothing holds the bits of a 64-bit field.
function enumeration(label, is_unnamed,   type, word) {
    constants = constants "\n"
    type = "integer(c_" (is_unnamed || uses[label] == 1 ? "int64_t" : "int") ")"
    if (!is_unnamed) type = kind(label, type)
    while (!accept("}")) {
        word = token[at++]
        expect("=")
        constants = constants constant(type, word, expression())
        accept(",")
    }
    return type
}

function kind(label, type) {
    gsub(/^integer\(|\)$/, "", type)
    constants = constants "  integer, parameter, public :: " label " = " type "\n"
    return "integer(" label ")"
}

function zero(type) {
    if (type ~ /^type\(c_/) return "c_null_" substr(type, 8, length(type) - 8)
    return type ~ /^type/ ? substr(type, 6, length(type) - 6) "()" : 0
}

function structure(label, owner,   fields, type) {
    while (!accept("}")) {
        declarator(owner)
        expect(";")
        type = type_of(base, stars)
        fields = fields "    " type " :: " (name ? name : "mapping") " = " zero(type) "\n"
    }
    types = types "\n  type, bind(C), public :: " label "\n" fields "  end type\n"
    return "type(" label ")"
}

# A union of pointers is a pointer. Any other is opaque, and is set by assigning a member to it.
function union(label,   type, sizes, setter) {
    while (!accept("}")) {
        declarator()
        expect(";")
        if ((type = type_of(base, stars)) == "type(c_ptr)") continue
        sizes = sizes (sizes ? ", &\n" : "") "      storage_size(" zero(type) ")"
        setter = "set_" substr(type, 6, length(type) - 8) "_in_" label
        gsub(/ucc_|_t$/, "", setter)
        setters = setters "    module procedure " setter "\n"
        procedures = procedures "\n  pure subroutine " setter "(union, member)\n" \
            "    type(" label "), intent(out) :: union\n" \
            "    " type ", intent(in) :: member\n" \
            "    union%words(:storage_size(member) / 64) = transfer(member, union%words)\n" \
            "  end subroutine\n"
    }
    if (!sizes) return "type(c_ptr)"
    types = types "\n  type, bind(C), public :: " label "\n" \
        "    integer(c_int64_t) :: words(max( &\n" sizes ") / 64) = 0\n  end type\n"
    return "type(" label ")"
}

function dummy(callee,   type, is_array) {
    if (!stars) return type_of(base, 0) ", value :: " name
    if (stars == 1 && (base == "void" || base == "FILE")) return "type(c_ptr), value :: " name
    type = type_of(base, stars - 1)
    is_array = type ~ /^type/ ? name in arrays : !(name in scalars)
    if (name in nullable || (callee "." name) in nullable) type = type ", optional"
    return type ", intent(" (is_const ? "in" : "inout") ") :: " name (is_array ? "(*)" : "")
}

function prototype(callee,   result, form, head, line, dummies) {
    if (stars || base != "void") result = "      " type_of(base, stars) " :: " callee "\n"
    form = result ? "function" : "subroutine"
    line = "    " form " " callee "("
    expect("(")
    if (token[at + 1] == ")") expect("void")
    while (!accept(")")) {
        declarator()
        if (length(line name) > 90) {
            head = head line "&\n"
            line = "        "
        }
        line = line name (accept(",") ? ", " : "")
        dummies = dummies "      " dummy(callee) "\n"
    }
    publics = publics "  public :: " callee "\n"
    interfaces = interfaces (interfaces ? "\n" : "") head line ") bind(C)\n      import\n" \
        dummies result "    end " form "\n"
}

function typedef() {
    declarator()
    if (stars) fortran[name] = "type(c_ptr)"
    else if (base ~ /^(struct|enum) /) fortran[name] = fortran[base]
    else if (type_of(base, 0) ~ /^integer/) fortran[name] = kind(name, fortran[base])
    else fortran[name] = fortran[base]
}

END {
    for (at = 1; at <= tokens;) {
        if (accept("static")) {
            expect("inline")
            declarator()
            by_hand = by_hand "!   " name "\n"
            skip("(", ")")
            skip("{", "}")
            continue
        }
        if (accept("typedef")) {
            typedef()
        } else {
            declarator()
            if (name) prototype(name)
        }
        expect(";")
    }
    constants = constants "\n"
    for (i = 1; i <= macros; i++) constants = constants macro_constant(macro[i])

    print "! The constants, types and functions of ucc.h and uccx.h, which document them."
    printf "! These are not in the library, so ucc_inline has them:\n%s", by_hand
    print "module ucc_api\n  use, intrinsic :: iso_c_binding\n  implicit none\n  private"
    printf "%s%s\n%s  public :: assignment(=)\n\n", constants, types, publics
    printf "  interface\n%s  end interface\n\n", interfaces
    printf "  interface assignment(=)\n%s  end interface\n\ncontains\n%s\nend module\n", setters, procedures
}
