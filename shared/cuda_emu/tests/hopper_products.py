"""`wgmma` in every type and layout, and the shapes of `mma` that came after the A100."""

from itertools import product
from random import Random

from hopper_bench import FLOATS, SHARED_BYTES, bits_of, move, registers, run, show, values

# The sum's type, and A's and B's.
TYPES = [
    *("f32.f16.f16", "f16.f16.f16", "f32.bf16.bf16", "f32.tf32.tf32"),
    *(f"{total}.{a}.{b}" for total in ("f32", "f16") for a, b in product(("e4m3", "e5m2"), repeat=2)),
    *(f"s32.{a}.{b}" for a, b in product(("s8", "u8"), repeat=2)),
    "satfinite.s32.s8.s8",
]
SPREADS = ["narrow", "wide", "tiny", "edges", "any"]
# A thread's inputs are this many bytes: 160 of sums, 64 of A, 32 of B, and the metadata of a sparse A.
OWN = 272


def own_inputs(random: Random, types: str, spread: str, threads: int) -> bytes:
    total, a, b = types.split(".")[-3:]
    sums, left, right = (
        values(random, element, spread, count * threads) for element, count in ((total, 160), (a, 64), (b, 32))
    )
    if "satfinite" in types:
        sums = b"".join(
            ((1 << 31) + random.randrange(-60000, 60000)).to_bytes(4, "little") for _ in range(40 * threads)
        )
    pairs = [4, 14] if a == "tf32" else [4, 8, 12, 9, 13, 14]
    return b"".join(
        sums[160 * thread :][:160]
        + left[64 * thread :][:64]
        + right[32 * thread :][:32]
        + sum(random.choice(pairs) << 4 * field for field in range(8)).to_bytes(16, "little")
        for thread in range(threads)
    )


def around(instruction: str, sums: int, start: int, is_double: bool = False) -> str:
    """Loads a thread's sums from register 8 on, and then A, B and the metadata; and stores the sums afterwards."""
    prefix, length = ("l", 8) if is_double else ("r", 4)
    operands = [(prefix, 8 + at, length * at, length) for at in range(sums)]
    if is_double:
        operands += [("l", 12 + at, 160 + 8 * at, 8) for at in range(12)]
    else:
        operands += [*(("r", 48 + at, 160 + 4 * at, 4) for at in range(4)), ("r", 56, 256, 4)]
        operands += [("r", 52 + at, 224 + 4 * at, 4) for at in range(4)]
    loads = "".join(
        f"ld.global.b{8 * size} %{kind}{number}, [%l0+{start + at}];" for kind, number, at, size in operands
    )
    stores = "".join(f"st.global.b{8 * length} [%l0+{length * at}], %{prefix}{8 + at};" for at in range(sums))
    return f"""mad.wide.u32 %l0, %t, {OWN}, %in; {loads}
        {instruction}
        mad.wide.u32 %l0, %t, {sums * length}, %out; {stores}"""


def descriptor(random: Random, start: int, swizzle: int, is_odd: bool) -> list[int]:
    """Its two words. An odd one starts within its swizzle's pattern, and has strides that break the pattern."""
    leading, stride, base = random.choice([256, 512, 1024]) if swizzle != 1 else 1024, 1024, 0
    if is_odd:
        leading, stride = 128 * random.randrange(1, 9), 128 * random.randrange(1, 13)
        start, base = (
            start + 128 * random.randrange(8) + random.choice([0, 0, 32]),
            random.choice([0, random.randrange(8)]),
        )
    return [start // 16 | leading // 16 << 16, stride // 16 | base << 17 | swizzle << 30]


def wgmma(types: str, n: int, form: str, spread: str, swizzle: int, trial: int) -> None:
    """In `form`, s is sparse and 1 its selector; r is A in registers; a and b transpose, and n and m negate."""
    name = f"wgmma {types} n{n} {form or 'plain'} {spread} swizzle {swizzle} trial {trial}"
    random, (total, a, b) = Random(name), types.split(".")[-3:]
    k, sums = 256 // bits_of(a) * (2 if "s" in form else 1), n * bits_of(total) // 64
    operands = [registers("r", 8, sums), registers("r", 48, 4) if "r" in form else "%l1", "%l2"]
    operands += ["%r56", str(int("1" in form))] * ("s" in form) + ["%p1"]
    if a in FLOATS:
        operands += ["-1" if sign in form else "1" for sign in "nm"]
    if bits_of(a) == 16:
        operands += [str(int(side in form)) for side in ("b" if "r" in form else "ab")]
    instruction = f"""shr.u32 %r0, %shared, 4; setp.ne.u32 %p1, %a4, 0;
        add.u32 %r1, %a0, %r0; mov.b64 %l1, {{%r1, %a1}}; add.u32 %r1, %a2, %r0; mov.b64 %l2, {{%r1, %a3}};
        wgmma.fence.sync.aligned;
        wgmma.mma_async{".sp" * ("s" in form)}.sync.aligned.m64n{n}k{k}.{types}{".and.popc" * (a == "b1")}
            {", ".join(operands)};
        wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"""
    half = SHARED_BYTES // 2
    data = values(random, a, spread, half) + values(random, b, spread, half) + own_inputs(random, types, spread, 128)
    words = [*descriptor(random, 0, swizzle, trial > 1), *descriptor(random, half, swizzle, trial > 1), int(trial != 1)]
    show(name, run(move(SHARED_BYTES, True) + around(instruction, sums, SHARED_BYTES), data, bytes(512 * sums), words))


def dense() -> None:
    for types in [*TYPES, "s32.b1.b1"]:
        is_float = types.split(".")[-1] in FLOATS
        for spread, trial in product(SPREADS if is_float else ["any"], range(2)):
            wgmma(types, 24, "", spread, 1, trial)
        wgmma(types, 8, "rn" if is_float else "r", "wide", 0, 0)
    for types, form in [("f32.tf32.tf32", "m"), *(("f32.bf16.bf16", form) for form in ("", "a", "b", "rbm"))]:
        for swizzle, trial in product(range(4), (0, 2, 3, 4)):
            wgmma(types, 72, form, "narrow", swizzle, trial)


def sparse() -> None:
    for types in TYPES:
        for spread in SPREADS[:3] if types.split(".")[-1] in FLOATS else ["any"]:
            wgmma(types, 16, "s", spread, 1, 0)
        wgmma(types, 8, "sr1" if bits_of(types.split(".")[-1]) > 8 else "sr", "wide", 0, 0)
    for form, swizzle, trial in product(("s", "sab1"), range(4), (0, 2)):
        wgmma("f32.f16.f16", 72, form, "narrow", swizzle, trial)


def of_a_warp() -> None:
    for types, is_sparse in product(TYPES[4:12], (False, True)):
        total = types[:3]
        if is_sparse and total == "f16":
            continue
        sums = registers("r", 8, bits_of(total) // 8)
        shape = ".sp::ordered_metadata.sync.aligned.m16n8k64" if is_sparse else ".sync.aligned.m16n8k32"
        operands = f"{sums}, {registers('r', 48, 4)}, {registers('r', 52, 4 if is_sparse else 2)}, {sums}"
        body = around(
            f"mma{shape}.row.col.{types}.{total} {operands}{', %r56, 0' * is_sparse};", bits_of(total) // 8, 0
        )
        for spread in SPREADS:
            name = f"mma {types} {'sparse' if is_sparse else 'dense'} {spread}"
            show(name, run(body, own_inputs(Random(name), types, spread, 128), bytes(64 * bits_of(total)), []))
    for k, spread in product((4, 8, 16), SPREADS[:3]):
        name, sums = f"mma f64 k{k} {spread}", registers("l", 8, 4)
        operands = f"{sums}, {registers('l', 12, k // 2)}, {registers('l', 20, k // 4)}, {sums}"
        body = around(f"mma.sync.aligned.m16n8k{k}.row.col.f64.f64.f64.f64 {operands};", 4, 0, True)
        show(name, run(body, own_inputs(Random(name), "f64.f64.f64", spread, 128), bytes(4096), []))
