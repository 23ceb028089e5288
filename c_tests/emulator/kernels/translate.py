"""Translates PTX to C++, one statement for each instruction: translate.py INPUT OUTPUT

It reads PTX as scripts/ptx lays it out, one statement on a line, and refuses all that it does not know.
A kernel becomes a function that runs one thread, and a register an unsigned variable that holds its bits.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# In a pattern, the group T is the type of the instruction.
INTEGER = r"(?P<T>[su](?:16|32|64))"
WORD = r"(?P<T>[su](?:32|64))"
BITS = r"(?P<T>b(?:16|32|64))"
LOGIC = r"(?P<T>pred|b(?:16|32|64))"
FLOAT = r"(?P<T>f32|f64)"
NUMBER = r"(?P<T>[su](?:16|32|64)|f32|f64)"
ANY = r"(?P<T>[bsu](?:16|32|64)|f32|f64)"

# The opcode, the types of the result and the operands, and the result in C++.
#
# Float arithmetic must name its rounding, or else the driver would be free to fuse it.
# A subtraction adds the complement, so it leaves the inverse of a borrow in `carry`. PTX's manual speaks
# of a borrow, but NVIDIA's own 128-bit division passes the flag from `subc.cc` to `addc` in this sense.
OPERATIONS = [
    (rf"mov\.{ANY}", "T T", "{a}"),
    (r"mov\.pred", "pred pred", "{a}"),
    (r"cvta\.to\.global\.u64", "u64 u64", "{a}"),
    (rf"selp\.{ANY}", "T T T pred", "{c} ? {a} : {b}"),
    (rf"add\.{INTEGER}", "T T T", "{a} + {b}"),
    (rf"sub\.{INTEGER}", "T T T", "{a} - {b}"),
    (r"neg\.(?P<T>s(?:16|32|64))", "T T", "-{a}"),
    (rf"mul\.lo\.{INTEGER}", "T T T", "{a} * {b}"),
    (rf"mul\.hi\.{INTEGER}", "T T T", "mul_hi({a}, {b})"),
    (r"mul\.wide\.u32", "u64 u32 u32", "u64({a}) * {b}"),
    (rf"mad\.lo\.{INTEGER}", "T T T T", "{a} * {b} + {c}"),
    (rf"mad\.hi\.{INTEGER}", "T T T T", "mul_hi({a}, {b}) + {c}"),
    (r"mad\.wide\.u32", "u64 u32 u32 u64", "u64({a}) * {b} + {c}"),
    (rf"div\.{INTEGER}", "T T T", "divide({a}, {b})"),
    (rf"min\.{INTEGER}", "T T T", "{a} < {b} ? {a} : {b}"),
    (rf"max\.{INTEGER}", "T T T", "{a} > {b} ? {a} : {b}"),
    (rf"add\.cc\.{WORD}", "T T T", "add_cc({a}, {b}, false, carry)"),
    (rf"addc\.cc\.{WORD}", "T T T", "add_cc({a}, {b}, carry, carry)"),
    (rf"addc\.{WORD}", "T T T", "{a} + {b} + carry"),
    (rf"sub\.cc\.{WORD}", "T T T", "add_cc({a}, ~{b}, true, carry)"),
    (rf"subc\.cc\.{WORD}", "T T T", "add_cc({a}, ~{b}, carry, carry)"),
    (rf"subc\.{WORD}", "T T T", "{a} + ~{b} + carry"),
    (rf"mad\.lo\.cc\.{WORD}", "T T T T", "add_cc({a} * {b}, {c}, false, carry)"),
    (rf"mad\.hi\.cc\.{WORD}", "T T T T", "add_cc(mul_hi({a}, {b}), {c}, false, carry)"),
    (rf"madc\.hi\.{WORD}", "T T T T", "mul_hi({a}, {b}) + {c} + carry"),
    (rf"and\.{LOGIC}", "T T T", "{a} & {b}"),
    (rf"or\.{LOGIC}", "T T T", "{a} | {b}"),
    (rf"xor\.{LOGIC}", "T T T", "{a} ^ {b}"),
    (rf"shl\.{BITS}", "T T u32", "shl({a}, {b})"),
    (rf"shr\.{INTEGER}", "T T u32", "shr({a}, {b})"),
    (r"shf\.l\.wrap\.b32", "b32 b32 b32 u32", "(u64({b}) << 32 | {a}) << ({c} & 31) >> 32"),
    (r"bfi\.(?P<T>b32|b64)", "T T T u32 u32", "bfi({a}, {b}, {c}, {d})"),
    (r"prmt\.b32", "b32 b32 b32 b32", "prmt({a}, {b}, {c})"),
    (r"clz\.b32", "u32 b32", "{a} ? __builtin_clz({a}) : 32"),
    (rf"add\.rn\.{FLOAT}", "T T T", "canonical({a} + {b})"),
    (rf"sub\.rn\.{FLOAT}", "T T T", "canonical({a} - {b})"),
    (rf"mul\.rn\.{FLOAT}", "T T T", "canonical({a} * {b})"),
    (rf"div\.rn\.{FLOAT}", "T T T", "canonical({a} / {b})"),
    (r"rcp\.approx\.f32", "f32 f32", "canonical(1 / {a})"),
    (rf"setp\.eq\.{ANY}", "pred T T", "{a} == {b}"),
    (rf"setp\.ne\.{INTEGER}", "pred T T", "{a} != {b}"),
    (rf"setp\.lt\.{NUMBER}", "pred T T", "{a} < {b}"),
    (rf"setp\.le\.{NUMBER}", "pred T T", "{a} <= {b}"),
    (rf"setp\.gt\.{NUMBER}", "pred T T", "{a} > {b}"),
    (rf"setp\.ge\.{NUMBER}", "pred T T", "{a} >= {b}"),
    (rf"setp\.nan\.{FLOAT}", "pred T T", "__builtin_isunordered({a}, {b})"),
    (r"cvt\.(?P<D>[su](?:8|16|32|64))\.(?P<T>[su](?:8|16|32|64))", "D T", "{a}"),
    (rf"cvt\.rn\.(?P<D>f32|f64)\.{INTEGER}", "D T", "{a}"),
    (r"cvt\.f32\.f16", "f32 f16", "widen({a})"),
    (r"cvt\.rn\.f16\.f32", "f16 f32", "narrow({a})"),
]

WITHOUT_OPERANDS = {
    "ret": "return Exit::Return;",
    "trap": "return Exit::Trap;",
    "membar.sys": "__atomic_thread_fence(__ATOMIC_SEQ_CST);",
}

# libcuda checks the version and the target. NVRTC emits variables that nothing uses, and a use is refused.
PREAMBLE = r"\.version \d+\.\d+|\.target sm_\d+|\.address_size 64|\.global \.align \d+ \.[bu]\d+ \w+(\[\d+\])?( = .*)?;"


class Unknown(Exception):
    """The line holds something that has no translation."""


def expect(pattern: str, text: str, what: str) -> re.Match[str]:
    if match := re.fullmatch(pattern, text):
        return match
    raise Unknown(what)


def elements(vector: str, count: int) -> list[str]:
    parts = expect(r"\{(.*)\}", vector, "vector")[1].split(",") if count > 1 else [vector]
    if len(parts) != count:
        raise Unknown("length of vector")
    return parts


class Kernel:
    """An `.entry`, whose lines it takes from `lines`."""

    def __init__(self, name: str, lines: Iterator[str]) -> None:
        parameter = expect(r"\.param \.align \d+ \.b8 (\w+)\[(\d+)\]", next(lines, ""), "kind of parameter")
        expect(r"\)", next(lines, ""), "end of parameters")
        expect(r"\{", next(lines, ""), "directive")
        self.name, self.parameter, self.parameter_bytes = name, parameter[1], int(parameter[2])
        self.scopes: list[set[str]] = [set()]
        self.code = [f"static Exit run_{name}(Thread &thread) {{", "bool carry = false;"]
        while self.scopes:
            self.code.append(self.statement(next(lines, "")))

    def statement(self, line: str) -> str:
        if line == "{":
            self.scopes.append(set())
            return "{"
        if line == "}":
            self.scopes.pop()
            return "}" if self.scopes else "return Exit::Return;\n}"
        if line == '.pragma "nounroll";':
            return ""
        if match := re.fullmatch(r"\$(\w+):", line):
            return f"{match[1]}:;"
        if match := re.fullmatch(r"\.reg \.(pred|[bsuf](?:16|32|64)) (%?\w+)(?:<(\d+)>)?;", line):
            return self.declare(*match.groups())
        pattern = r"(?:@(!?)(%\w+) )?([a-z][\w.]*)(?: (.+))?;"
        negation, guard, opcode, operands = expect(pattern, line, "statement").groups("")
        code = self.instruction(opcode, re.findall(r"\{[^}]*\}|[^,]+", operands))
        return f"if ({negation}{self.register(guard)}) {code}" if guard else code

    def declare(self, kind: str, name: str, count: str | None) -> str:
        names = [f"{name}{index}" for index in range(int(count))] if count else [name]
        self.scopes[-1].update(names)
        holder = kind if kind == "pred" else f"u{kind[1:]}"
        return f"{holder} " + ", ".join(f"{self.register(each)} = {holder}(unwritten)" for each in names) + ";"

    def instruction(self, opcode: str, operands: list[str]) -> str:
        if opcode in WITHOUT_OPERANDS and not operands:
            return WITHOUT_OPERANDS[opcode]
        if opcode in ("bra", "bra.uni") and len(operands) == 1:
            return "goto " + expect(r"\$(\w+)", operands[0], "label")[1] + ";"
        if opcode.startswith(("ld.", "st.")) and len(operands) == 2:
            return self.access(opcode, *operands)
        if opcode in ("mov.b32", "mov.b64") and len(operands) == 2 and "{" in "".join(operands):
            return self.move_halves(int(opcode[-2:]), *operands)
        for pattern, signature, result in OPERATIONS:
            if match := re.fullmatch(pattern, opcode):
                kinds = [match.groupdict().get(kind, kind) for kind in signature.split()]
                if len(operands) != len(kinds):
                    raise Unknown("number of operands")
                values = dict(zip("abcd", map(self.read, operands[1:], kinds[1:]), strict=False))
                return self.write(operands[0], kinds[0], result.format(**values))
        raise Unknown("instruction")

    def access(self, opcode: str, first: str, second: str) -> str:
        pattern = r"(ld\.param|(?:ld|st)(?:\.volatile)?\.global)(?:\.v([24]))?\.([bsu](?:8|16|32|64)|f32|f64)"
        action, length, kind = expect(pattern, opcode, "instruction").groups("1")
        loads = action.startswith("ld")
        data, place = (first, second) if loads else (second, first)
        base, offset = expect(r"\[([%\w]+)(?:\+(-?\d+))?\]", place, "address").groups("0")
        access = f"thread, {self.read(base, 'u64')} + {offset}, {int(length) * int(kind[1:]) // 8}"
        pointer = f"param({access}, {self.parameter_bytes})" if action == "ld.param" else f"global({access})"
        # A signed load extends the sign to the width of its register. All else moves bits.
        unit = kind if kind[0] == "s" else f"u{kind[1:]}"
        qualifier = "volatile " if "volatile" in action else ""
        moves = [
            f"{self.register(each)} = at[{index}];" if loads else f"at[{index}] = {self.bits(each, kind)};"
            for index, each in enumerate(elements(data, int(length)))
        ]
        return f"{{ auto at = ({qualifier}{unit} *){pointer}; {' '.join(moves)} }}"

    def move_halves(self, width: int, to: str, source: str) -> str:
        whole, half = f"u{width}", f"u{width // 2}"
        if source.startswith("{"):
            low, high = (self.read(each, half) for each in elements(source, 2))
            return self.write(to, whole, f"{whole}({high}) << {width // 2} | {low}")
        low, high = elements(to, 2)
        value = self.read(source, whole)
        return f"{{ {self.write(low, half, value)} {self.write(high, half, f'{value} >> {width // 2}')} }}"

    def register(self, name: str) -> str:
        if not any(name in scope for scope in self.scopes):
            raise Unknown(f"operand {name}")
        return "reg_" + name.replace("%", "_")

    def bits(self, operand: str, kind: str) -> str:
        if kind == "f32" and re.fullmatch(r"0f[0-9A-F]{8}", operand):
            return f"0x{operand[2:]}u"
        if kind == "f64" and re.fullmatch(r"0d[0-9A-F]{16}", operand):
            return f"0x{operand[2:]}ull"
        if kind[0] != "f" and re.fullmatch(r"-?(0|[1-9]\d*|0x[0-9A-Fa-f]+)", operand):
            return f"{operand}ull"
        if re.fullmatch(r"%n?(tid|ctaid)\.[xyz]", operand):
            return f"thread.{operand[1:]}"
        return "0" if operand == self.parameter else self.register(operand)

    def read(self, operand: str, kind: str) -> str:
        cast = f"as_{kind}" if kind in ("f32", "f64") else kind
        return f"{cast}({self.bits(operand, kind)})"

    def write(self, operand: str, kind: str, value: str) -> str:
        result = f"bits_of({kind}({value}))" if kind in ("f32", "f64") else f"{kind}({value})"
        return f"{self.register(operand)} = {result};"


def translate(path: Path) -> str:
    ptx = path.read_text()
    where = str(path)

    def statements() -> Iterator[str]:
        nonlocal where
        for number, line in enumerate(ptx.splitlines(), 1):
            if statement := line.partition("//")[0].strip():
                where = f"{path}:{number}: {statement}"
                yield statement

    kernels = []
    lines = statements()
    try:
        for line in lines:
            if not re.fullmatch(PREAMBLE, line):
                kernels.append(Kernel(expect(r"\.visible \.entry (\w+)\(", line, "directive")[1], lines))
    except Unknown as what:
        sys.exit(f"{where}: unknown {what}. If it is valid PTX, add it to {__file__}")

    return "\n".join(
        [
            f"// Made from {path.name} by translate.py.",
            '#include "kernels/instructions.h"',
            "using namespace emu;",
            *(line for kernel in kernels for line in kernel.code),
            "static const Kernel kernels[] = {",
            *(f'{{"{kernel.name}", {kernel.parameter_bytes}, run_{kernel.name}}},' for kernel in kernels),
            "{}};",
            f'const Program emu_program = {{R"ptx({ptx})ptx", kernels}};\n',
        ]
    )


if __name__ == "__main__":
    source, target = map(Path, sys.argv[1:])
    target.write_text(translate(source))
