"""The instructions of one thread, or of one warp, that came after the A100."""

from itertools import product
from random import Random

from hopper_bench import bits_of, move, registers, run, show, values

THREADS = 1024
# An instruction, the bits of its result, and the type of each operand.
CASES = [
    *(
        (f"cvt.rn.satfinite{relu}.{small}x2.{wide}", 16, operands)
        for relu, small in product(("", ".relu"), ("e4m3", "e5m2"))
        for wide, operands in (("f32", "f32 f32"), ("f16x2", "f16x2"))
    ),
    *((f"cvt.rn{relu}.f16x2.{small}x2", 32, "b16") for relu, small in product(("", ".relu"), ("e4m3", "e5m2"))),
    *((f"cvt.{how}.tf32.f32", 32, "f32") for how in ("rn", "rz", "rn.relu", "rz.relu", "rna.satfinite")),
    *((f"cvt.{how}.satfinite.{to}.f32", 16, "f32") for how, to in product(("rn", "rz.relu"), ("f16", "bf16"))),
    *((f"cvt.{how}.bf16.{wide}", 16, wide) for how, wide in product(("rn", "rp"), ("f64", "f16", "s32", "u64"))),
    ("cvt.f64.bf16", 64, "bf16"),
    ("cvt.rn.f16.bf16", 16, "bf16"),
    ("cvt.rni.s32.bf16", 32, "bf16"),
    ("cvt.rzi.u16.bf16", 16, "bf16"),
    ("cvt.rmi.bf16.bf16", 16, "bf16"),
    *((f"{name}.bf16x2", 32, "bf16x2 bf16x2") for name in ("add", "sub", "mul.rn", "set.ltu.bf16x2", "set.ge.u32")),
    *((f"{name}.bf16", 16, "bf16 bf16") for name in ("add.rn", "mul", "set.gt.u16")),
    ("set.le.bf16.f32", 16, "f32 f32"),
    *((f"{name}.{pair}", 32, "b32 b32") for name, pair in product(("add", "min", "max"), ("s16x2", "u16x2"))),
    *((f"{name}.relu.{kind}", 32, "b32 b32") for name, kind in product(("min", "max"), ("s16x2", "s32"))),
    *(
        (f"{name}.xorsign.abs.{kind}", 32, f"{kind} {kind}")
        for name, kind in product(("min", "max.NaN"), ("f32", "f16x2", "bf16x2"))
    ),
]
PREFIX = {16: "h", 32: "r", 64: "l"}


def each_thread(instruction: str, bits: int, operands: list[str]) -> None:
    random, body, names, data = Random(instruction), "mad.wide.u32 %l0, %t, 8, %in;", [], b""
    for number, operand in enumerate(operands, 2):
        width = bits_of(operand.removesuffix("x2")) * (2 if operand.endswith("x2") else 1)
        names.append(f"%{PREFIX[width]}{number}")
        body += f"ld.global.b{width} {names[-1]}, [%l0+{len(data)}];"
        data += values(random, operand.removesuffix("x2"), "edges", 8 * THREADS)
    result = f"%{PREFIX[bits]}1"
    body += (
        f"{instruction} {result}, {', '.join(names)}; mad.wide.u32 %l0, %t, 8, %out; st.global.b{bits} [%l0], {result};"
    )
    show(instruction, run(body, data, bytes(8 * THREADS), [], threads=THREADS))


def atomic(instruction: str, element: str, operand: str, loads: str) -> None:
    """Each thread has 16 bytes of its own to change, and stores what it found after them."""
    random = Random(instruction)
    stores = loads.replace("ld.global", "st.global").split()
    body = f"""mad.wide.u32 %l0, %t, 32, %in; mad.wide.u32 %l1, %t, 32, %out; {loads} {operand}, [%l0];
        ld.global.b128 %q1, [%l1]; setp.lt.u32 %p0, %t, 64; @%p0 ld.global.b128 %q1, [%l0+16];
        {instruction} {operand}, [%l1], {"%q1, " * (".cas" in instruction)}{operand};
        {stores[0]} [%l1+16], {operand};"""
    show(instruction, run(body, values(random, element, "wide", 4096), values(random, element, "tiny", 4096), []))


def all_cases() -> None:
    for instruction, bits, operands in CASES:
        each_thread(instruction, bits, operands.split())
    for count in 2, 4:
        words, halves, loads = registers("r", 0, count), registers("h", 0, count), f"ld.global.v{count}"
        atomic(f"atom.global.add.v{count}.f32", "f32", words, f"{loads}.b32")
        for name, element in product(("add", "min", "max"), ("f16", "bf16")):
            atomic(f"atom.global.{name}.noftz.v{count}.{element}x2", element, words, f"{loads}.b32")
        atomic(f"atom.global.add.noftz.v{count}.bf16", "bf16", halves, f"{loads}.b16")
    atomic("atom.global.add.noftz.bf16x2", "bf16", "%r0", "ld.global.b32")
    for name in "exch", "cas":
        atomic(f"atom.global.{name}.b128", "b32", "%q0", "ld.global.b128")

    for count, way in product((1, 2, 4), ("", ".trans")):
        name = f"stmatrix.sync.aligned.m8n8.x{count}{way}.shared.b16"
        body = f"""mad.wide.u32 %l0, %t, 16, %in; ld.global.v4.b32 {registers("r", 8, 4)}, [%l0+2048];
            mul.lo.u32 %r0, %t, 5; and.b32 %r0, %r0, 127; mad.lo.u32 %r0, %r0, 16, %shared;
            {name} [%r0], {registers("r", 8, count)};"""
        show(name, run(move(2048, True) + body + move(2048, False), Random(name).randbytes(4096), bytes(2048), []))
    for mask in 0xFFFFFFFF, 0x00F0F0C0, 0x80000000:
        body = """shr.u32 %r0, %a0, %t; and.b32 %r0, %r0, 1; setp.eq.u32 %p0, %r0, 0; @%p0 ret;
            elect.sync %r1|%p1, %a0; selp.u32 %r2, 1, 0, %p1;
            mad.wide.u32 %l0, %t, 8, %out; st.global.v2.b32 [%l0], {%r1, %r2};"""
        show(f"elect.sync {mask:08x}", run(body, b"\0", bytes(256), [mask], threads=32))
