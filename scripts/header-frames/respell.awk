# Respells cbindgen's "typedef struct {...} name;" as UCC 1.8 spells each type, because programs
# use its tags, and would collide with any typedef that it lacks:
#   name_t      a typedef. A struct has the tag "name"; an enum has none.
#   name        a tag only.
#   CamelCase   no name at all: written out in the struct that holds it. A member called
#               "unnamed" has no name either.

BEGIN {
    irregular["ucc_ee_type_t"] = "ucc_ee_type"
    irregular["ucc_ep_map_t"] = "ucc_ep_map_t"
    irregular["ucc_ev_t"] = "ucc_event"
    irregular["ucc_event_type_t"] = "ucc_event_type"
    irregular["ucc_memory_type_t"] = "ucc_memory_type"
}

function tag_of(kind, name) {
    if (name in irregular) return irregular[name] " "
    if (kind == "enum") return ""
    return substr(name, 1, length(name) - 2) " "
}

function emit(text) {
    if (kind) body = body text "\n"
    else printf "%s%s\n", docs, text
    if (!kind) docs = ""
}

{ sub(/# Safety$/, "The caller ensures that:") }

/^\/\/\// { docs = docs $0 "\n"; next }

/^typedef (struct|union|enum) [{]$/ { kind = $2; body = ""; next }

kind && /^[}]/ {
    name = substr($2, 1, length($2) - 1)
    if (name ~ /^[A-Z]/) {
        gsub(/\n/, "\n    ", body)
        inlined[name] = "    " kind " {\n    " body "}"
    } else if (name ~ /_t$/) {
        printf "%stypedef %s %s{\n%s} %s;\n", docs, kind, tag_of(kind, name), body, name
    } else {
        printf "%s%s %s {\n%s};\n", docs, kind, name, body
        tagged[name] = kind
    }
    kind = docs = ""
    next
}

# An opaque struct.
/^typedef struct [a-z_]+ [a-z_]+;$/ {
    if ($3 ~ /_t$/) emit("typedef struct " tag_of("struct", $3) $4)
    else tagged[$3] = "struct"
    docs = ""
    next
}

kind && $1 in inlined { emit(inlined[$1] ($2 == "unnamed;" ? ";" : " " $2)); next }
kind && $1 in tagged { emit("    " tagged[$1] " " $1 " " $2); next }
$1 == "typedef" && $2 in tagged { $2 = tagged[$2] " " $2 }
{ emit($0) }
