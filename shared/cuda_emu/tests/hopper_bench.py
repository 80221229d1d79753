"""What the cases of hopper.py share: a kernel around a few lines of PTX, and seeded data."""

import ctypes as c
import os
import zlib
from functools import cache
from random import Random
from typing import Any

from client import call, launch, make, size, status

SHARED_BYTES, BUFFER_BYTES = 40960, 1 << 17
# The bits of each float's exponent and fraction.
FLOATS = {
    "e4m3": (4, 3),
    "e5m2": (5, 2),
    "f16": (5, 10),
    "bf16": (8, 7),
    "tf32": (8, 23),
    "f32": (8, 23),
    "f64": (11, 52),
}

KERNEL = """.version 8.7
.target sm_90a
.address_size 64
.extern .shared .align 1024 .b8 memory[];
.visible .entry k(.param .align 64 .b8 map[128], .param .u64 input, .param .u64 output, .param .align 4 .b8 words[64])
DIRECTIVES {
.reg .pred %p<4>; .reg .b16 %h<8>; .reg .b32 %r<64>, %a<16>, %t, %shared, %barrier;
.reg .b64 %l<24>, %in, %out, %map; .reg .b128 %q<4>;
ld.param.u64 %in, [input]; ld.param.u64 %out, [output];
mov.u64 %map, map; cvta.param.u64 %map, %map;
mov.u32 %t, %tid.x; mov.u32 %shared, memory; add.u32 %barrier, %shared, 40960;
WORDS
BODY
ret;
}"""


def move(count: int, is_inward: bool) -> str:
    """128 threads copy the input's start to shared memory, or that to the output's."""
    place, words = "%in" if is_inward else "%out", "{%r1, %r2, %r3, %r4}"
    inward = f"ld.global.v4.b32 {words}, [%l0]; st.shared.v4.b32 [%r5], {words};"
    outward = f"ld.shared.v4.b32 {words}, [%r5]; st.global.v4.b32 [%l0], {words};"
    return f"""bar.sync 0; shl.b32 %r0, %t, 4;
        move_{place[1:]}: cvt.u64.u32 %l0, %r0; add.u64 %l0, %l0, {place}; add.u32 %r5, %shared, %r0;
        {inward if is_inward else outward}
        add.u32 %r0, %r0, 2048; setp.lt.u32 %p0, %r0, {count}; @%p0 bra move_{place[1:]};
        fence.proxy.async; bar.sync 0;
    """


def registers(prefix: str, first: int, count: int) -> str:
    return "{" + ", ".join(f"%{prefix}{first + number}" for number in range(count)) + "}"


@cache
def kernel(body: str, directives: str = "") -> c.c_uint64:
    words = "".join(f"ld.param.b32 %a{number}, [words+{4 * number}];" for number in range(16))
    text = KERNEL.replace("WORDS", words).replace("BODY", body).replace("DIRECTIVES", directives)
    return make("cuModuleGetFunction", make("cuModuleLoadData", text.encode()), b"k")


@cache
def buffer(name: str) -> c.c_uint64:
    return make("cuMemAlloc_v2", size(BUFFER_BYTES))


def blank_map() -> Any:
    room = c.create_string_buffer(256)
    return (c.c_char * 128).from_buffer(room, -c.addressof(room) % 128)


def arguments(words: list[int], tensor_map: Any = None) -> list[Any]:
    return [tensor_map or blank_map(), buffer("input"), buffer("output"), (c.c_uint32 * 16)(*words)]


def run(
    body: str, data: bytes, before: bytes, words: list[int], tensor_map: Any = None, threads: int = 128
) -> bytes | str:
    """Gives what became of an output that held `before`, or the error."""
    for name, contents in ("input", data), ("output", before):
        call("cuMemcpyHtoD_v2", buffer(name), contents, size(len(contents)))
    result = launch(kernel(body), *arguments(words, tensor_map), block=(threads, 1, 1), shared=SHARED_BYTES + 64)
    return output(len(before)) if result == "SUCCESS" else result


def output(count: int) -> bytes | str:
    after = c.create_string_buffer(count)
    result = status("cuMemcpyDtoH_v2", after, buffer("output"), size(count))
    return after.raw if result == "SUCCESS" else result


def show(name: str, result: bytes | str) -> None:
    """With HOPPER_KEEP, it also saves the bytes in that folder, to see where two devices differ."""
    print(f"{name}: {result if isinstance(result, str) else format(zlib.crc32(result), '08x')}", flush=True)
    if isinstance(result, bytes) and (folder := os.environ.get("HOPPER_KEEP")):
        with open(os.path.join(folder, name), "wb") as file:
            file.write(result)


def bits_of(element: str) -> int:
    return 1 + sum(FLOATS[element]) if element in FLOATS else int(element[1:])


def values(random: Random, element: str, spread: str, count: int) -> bytes:
    """So many bytes. Floats are `narrow` or `wide` around 1, `tiny`, at the `edges` of their range, or `any` bits."""
    if element not in FLOATS or spread == "any":
        return random.randbytes(count)
    (exponent, fraction), length = FLOATS[element], bits_of(element) // 8
    one, top, full = (1 << exponent - 1) - 1, (1 << exponent) - 1, (1 << fraction) - 1
    exponents = {
        "narrow": [one - 1, one, one + 1],
        "wide": list(range(one - min(one, 12), one + min(one, 6))),
        "tiny": [0, 0, 1, one // 2, one],
        "edges": [0, top - 1, top, *(power for power in range(one - 26, one + 18) if 0 < power < top)],
    }[spread]

    def value() -> int:
        bits = random.getrandbits(fraction)
        if spread in ("tiny", "edges"):
            # Ties, and the ends of a binade.
            bits = random.choice([0, full, bits, bits, bits & full << random.randrange(fraction)])
        return (random.getrandbits(1) << exponent | random.choice(exponents)) << fraction | bits

    pool = [value().to_bytes(length, "little") for _ in range(min(count // length, 2048))]
    return b"".join(random.choices(pool, k=count // length))
