"""Tensor maps, and the copies and reductions that use them."""

import ctypes as c
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from random import Random
from typing import Any

from client import status
from hopper_bench import bits_of, blank_map, buffer, move, registers, run, show, values

# In the order of CUtensorMapDataType.
ELEMENTS = ["u8", "u16", "u32", "s32", "u64", "s64", "f16", "f32", "f64", "bf16", "f32.ftz", "tf32", "tf32.ftz"]
TILE_BYTES, TENSOR_BYTES = 16384, 65536


@dataclass
class Tensor:
    element: str
    sizes: list[int]
    strides: list[int]
    # For im2col, the channels and the pixels.
    box: list[int]
    steps: list[int]
    swizzle: int = 0
    fill: int = 0
    interleave: int = 0
    corners: list[list[int]] = field(default_factory=list)
    offset: int = 0

    @property
    def length(self) -> int:
        return length_of(self.element)

    @property
    def box_bytes(self) -> int:
        steps = [1, 1] if self.corners else [self.steps[0] if self.interleave else 1, *self.steps[1:]]
        unit = 8 << self.interleave if self.interleave else self.length
        return unit * math.prod(-(-size // step) for size, step in zip(self.box, steps, strict=True))

    def encode(self, tensor_map: Any) -> str:
        """It lies in the output, after the room for a tile and a flag."""
        shape = (
            [(c.c_int * 3)(*corner) for corner in self.corners] + self.box
            if self.corners
            else [(c.c_uint * 6)(*self.box)]
        )
        return status(
            "cuTensorMapEncodeIm2col" if self.corners else "cuTensorMapEncodeTiled",
            *(tensor_map, ELEMENTS.index(self.element), len(self.sizes)),
            c.c_uint64(buffer("output").value + TILE_BYTES + 1024 + self.offset),
            *((c.c_uint64 * 6)(*self.sizes), (c.c_uint64 * 6)(*self.strides), *shape, (c.c_uint * 6)(*self.steps)),
            *(self.interleave, self.swizzle, 0, self.fill),
        )


def length_of(element: str) -> int:
    return bits_of(element.removesuffix(".ftz")) // 8


def some_tensor(random: Random, rank: int, element: str, is_im2col: bool = False) -> Tensor:
    swizzle, length, most = random.randrange(4), length_of(element), [0, 1, 40, 9, 5, 3][rank]
    row = (
        random.choice([16 << swizzle] * 3 + [16 * random.randint(1, 1 << swizzle)])
        if swizzle
        else 16 * random.randint(1, 8)
    )
    sizes = [random.randint(8, 200) // length, *(random.randint(2, most) for _ in range(rank - 1))]
    strides = [(sizes[0] * length + 15) // 16 * 16 + random.choice([0, 16, 48])]
    for size in sizes[1:-1]:
        strides.append(strides[-1] * size + random.choice([0, 32]))
    box = [
        row // length,
        *(
            [random.randint(1, 70)]
            if is_im2col
            else (
                random.randint(1, min(most, 12 - 2 * rank + most // 2, 40 if rank == 2 else 7 if rank == 3 else 4))
                for _ in sizes[1:]
            )
        ),
    ]
    steps = [1, *(random.choice([1, 1, 1, 2, 3]) for _ in sizes[1:])]
    tensor = Tensor(element, sizes, strides[: rank - 1], box, steps, swizzle, random.randrange(2) * ("f" in element))
    if is_im2col:
        lower = [random.randint(-2, 1) for _ in sizes[2:]]
        tensor.corners = [
            lower,
            [max(random.randint(-2, 1), low + 1 - size) for low, size in zip(lower, sizes[1:], strict=False)],
        ]
        tensor.steps[-1] = 1
    return tensor


def some_corner(random: Random, tensor: Tensor, least: int) -> list[int]:
    """Where a box starts, and for im2col the offsets of a tap."""
    first = 16 // tensor.length * random.randint(max(least, -1), (tensor.sizes[0] * tensor.length - 1) // 16)
    if not tensor.corners:
        return [first, *(random.randint(least, size - 1) for size in tensor.sizes[1:])]
    inside = zip(*tensor.corners, tensor.sizes[1:], tensor.steps[1:], strict=False)
    pixel = [random.randrange(low, size + high, step) for low, high, size, step in inside]
    return [max(first, 0), *pixel, random.randrange(tensor.sizes[-1]), *(random.randrange(3) for _ in pixel)]


def transfer(
    name: str, random: Random, tensor: Tensor, corner: list[int], how: str, first: str = "", shift: int = 0
) -> None:
    """`how` is load, store, or a reduction. `first` is PTX that comes before it."""
    rank, tensor_map = len(tensor.sizes), blank_map()
    if (result := tensor.encode(tensor_map)) != "SUCCESS":
        return show(name, result)
    place = f"[%map, {registers('a', 2, rank)}]"
    if how == "load":
        taps = (
            "".join(f"cvt.u16.u32 %h{axis}, %a{2 + rank + axis};" for axis in range(rank - 2)) if tensor.corners else ""
        )
        # It gives up in the end, in case the copy has another number of bytes.
        copy = f"""{taps} mbarrier.init.shared.b64 [%barrier], 1; fence.proxy.async;
            mbarrier.arrive.expect_tx.shared.b64 _, [%barrier], %a1;
            cp.async.bulk.tensor.{rank}d.shared::cluster.global{".im2col" * bool(taps)}.mbarrier::complete_tx::bytes
                [%r8], {place}, [%barrier]{f", {registers('h', 0, rank - 2)}" if taps else ""};
            mov.u32 %r9, 0;
            wait: nanosleep.u32 20000; mbarrier.test_wait.parity.shared.b64 %p1, [%barrier], 0;
            add.u32 %r9, %r9, 1; setp.lt.and.u32 %p2, %r9, 500, !%p1; @%p2 bra wait;
            selp.u32 %r9, 1, 0, %p1; st.global.b32 [%out+{TILE_BYTES}], %r9;"""
    else:
        start = (
            f"cp.async.bulk.tensor.{rank}d.global.shared::cta"
            if how == "store"
            else f"cp.reduce.async.bulk.tensor.{rank}d.global.shared::cta.{how}"
        )
        copy = f"""{start}{".im2col_no_offs" * bool(tensor.corners)}.bulk_group {place}, [%r8];
            cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"""
    body = f"{first} setp.ne.u32 %p0, %t, 0; @%p0 bra done; add.u32 %r8, %shared, %a0; {copy}\ndone:"
    element = tensor.element.removesuffix(".ftz")
    data = values(random, element, "tiny" if how != "load" and random.random() < 0.5 else "edges", TILE_BYTES)
    before = (
        data
        + bytes(1024)
        + values(random, element, "edges" if how == "load" else random.choice(["tiny", "wide"]), TENSOR_BYTES)
    )
    words = [shift or random.choice([0, 0, 1024, 128, 384, 512]), tensor.box_bytes, *(at % (1 << 32) for at in corner)]
    after = run(move(TILE_BYTES, True) + body + move(TILE_BYTES, False), data, before, words, tensor_map)
    show(name, after if isinstance(after, str) else changes(before, after))


def changes(before: bytes, after: bytes) -> bytes:
    return (int.from_bytes(before, "little") ^ int.from_bytes(after, "little")).to_bytes(len(after), "little")


def tiled() -> None:
    for how, rank, element in product(("load", "store"), range(1, 6), ELEMENTS):
        random = Random(name := f"tiled {how} {rank}d {element}")
        tensor = some_tensor(random, rank, element)
        transfer(name, random, tensor, some_corner(random, tensor, -2 if how == "load" else 0), how)


def reductions() -> None:
    forms = {
        "add": "u32 s32 u64 f16 bf16 f32 f32.ftz f64 tf32",
        "min": "u32 s32 u64 s64 f16 bf16",
        "inc": "u32",
        "dec": "u32",
    }
    forms |= {"max": forms["min"], "and": "u32 u64", "or": "s32 u64", "xor": "u32 u64"}
    for how, element in ((how, element) for how, elements in forms.items() for element in elements.split()):
        random, plain = (
            Random(name := f"bulk {how} {element}"),
            element.replace("u", "b") if how in ("and", "or", "xor") else element,
        )
        if element not in ("f32.ftz", "tf32") and (how, element) != ("or", "s32"):
            form = f"{how}{'.noftz' * (how == 'add' and 'f16' in element)}.{plain}"
            body = f"""setp.eq.u32 %p0, %t, 0;
                @%p0 cp.reduce.async.bulk.global.shared::cta.bulk_group.{form} [%out+32], [%shared+16], 1968;
                cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"""
            data, before = (values(random, element, "tiny" if how == "add" else "edges", 2048) for _ in range(2))
            show(name, run(move(2048, True) + body, data, before, []))
        for rank in 2, 3:
            random = Random(name := f"tiled {how} {rank}d {element}")
            tensor = some_tensor(random, rank, element)
            transfer(name, random, tensor, some_corner(random, tensor, 0), how)


def im2col() -> None:
    for how, rank, element, trial in product(("load", "store"), (3, 4, 5), ("u8", "f16", "f32"), range(6)):
        random = Random(name := f"im2col {how} {rank}d {element} trial {trial}")
        tensor = some_tensor(random, rank, element, True)
        if how == "store":
            # Its windows must lie within the images.
            tensor.corners = [[max(low, 0) for low in tensor.corners[0]], [0] * (rank - 2)]
        transfer(name, random, tensor, some_corner(random, tensor, 0), how)


def replaced() -> None:
    """The kernel writes the map itself, starting from zeros, as Triton's do."""
    order = ["u8", "u16", "u32", "s32", "u64", "s64", "f16", "f32", "f32.ftz", "f64", "bf16", "tf32", "tf32.ftz"]
    for code, element in enumerate(order):
        random = Random(name := f"replaced {element}")
        tensor = some_tensor(random, 1 + code % 5, element)
        fields = [("global_address", 64, "%l3"), ("rank", 32, len(tensor.sizes) - 1), ("elemtype", 32, code)]
        fields += [("interleave_layout", 32, 0), ("swizzle_mode", 32, tensor.swizzle), ("fill_mode", 32, tensor.fill)]
        for part, bits, numbers in (
            ("box_dim", 32, tensor.box),
            ("global_dim", 32, tensor.sizes),
            ("global_stride", 64, tensor.strides),
            ("element_stride", 32, tensor.steps),
        ):
            fields += [(part, bits, f"{axis}, {number}") for axis, number in enumerate(numbers)]
        edits = (f"@%p0 tensormap.replace.tile.{part}.shared::cta.b1024.b{n} [%r8], {to};" for part, n, to in fields)
        first = f"""setp.ge.u32 %p0, %t, 32; @%p0 bra built; add.u32 %r8, %shared, {TILE_BYTES};
            mad.lo.u32 %r9, %t, 4, %r8; st.shared.b32 [%r9], 0; bar.warp.sync -1;
            add.u64 %l3, %out, {TILE_BYTES + 1024}; setp.eq.u32 %p0, %t, 0;
            {"".join(edits)}
            bar.warp.sync -1; add.u64 %map, %in, {TILE_BYTES};
            tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%map], [%r8], 128;
            fence.proxy.tensormap::generic.acquire.gpu [%map], 128; bar.warp.sync -1;
            built:"""
        transfer(name, random, tensor, some_corner(random, tensor, -2), "load", first)


def interleaved() -> None:
    for how, interleave, rank, trial in product(("load", "store"), (1, 2), (3, 4), range(4)):
        random = Random(name := f"interleaved {how} {8 << interleave} bytes {rank}d trial {trial}")
        sizes = [random.randint(3, 6) for _ in range(rank)]
        strides = [(8 << interleave) * math.prod(sizes[: axis + 1]) for axis in range(rank - 1)]
        box = [8 if trial % 2 else random.randint(1, 4), *(random.randint(1, 3) for _ in sizes[1:])]
        swizzle = 1 if interleave == 2 else random.choice([0, 0, 3])
        tensor = Tensor("f16", sizes, strides, box, [1 + trial // 3] + [1] * (rank - 1), swizzle, interleave=interleave)
        transfer(name, random, tensor, [random.randrange(3) * (trial > 1) for _ in sizes], how)


MATRIX = Tensor("f16", [64, 8], [128], [64, 8], [1, 1])


def maps() -> None:
    cube = Tensor("f16", [64, 8, 8], [128, 1024], [16, 2, 2], [1, 1, 1])
    windows = Tensor("f16", [64, 8, 8, 2], [128, 1024, 8192], [64, 32], [1] * 4, corners=[[-1, -1], [-1, -1]])
    edits: list[tuple[Tensor, dict[str, list[Any]]]] = [
        (
            MATRIX,
            {"sizes": [[], [0, 8], [1 << 32, 8], [64, (1 << 32) + 1], [1] * 6], "offset": [8, 16], "fill": [1, 2]},
        ),
        (
            MATRIX,
            {"strides": [[0], [16], [136], [(1 << 40) - 16], [1 << 40]], "swizzle": [1, 2, 3, 4, 9], "interleave": [1]},
        ),
        (
            MATRIX,
            {
                "box": [[0, 8], [4, 8], [256, 256], [264, 1], [8, 257], [8, 0]],
                "steps": [[0, 1], [2, 1], [1, 8], [1, 9], [9, 1]],
            },
        ),
        (replace(MATRIX, element="u16"), {"fill": [1]}),
        (replace(MATRIX, element="f32"), {"box": [[256, 227], [256, 228], [256, 229], [256, 256]]}),
        (cube, {"interleave": [1, 2, 3], "strides": [[1024, 128], [128, 64]]}),
        (
            replace(cube, interleave=2, swizzle=1),
            {"offset": [0, 16], "strides": [[144, 2048]], "swizzle": [2], "box": [[3, 2, 2]]},
        ),
        (
            windows,
            {
                "box": [[0, 32], [4, 32], [256, 32], [264, 32], [8, 1024], [8, 1025], [8, 0]],
                "swizzle": [2, 3],
                "sizes": [[64, 8]],
            },
        ),
        (
            windows,
            {
                "corners": [
                    [[-128, 0], [127, 0]],
                    [[-129, 0], [0, 0]],
                    [[0, 0], [0, 128]],
                    [[4, 0], [-3, 0]],
                    [[4, 0], [-4, 0]],
                ]
            },
        ),
    ]
    for number, (tensor, choices) in enumerate(edits):
        for part, value in ((part, value) for part, options in choices.items() for value in options):
            show(f"map {number} with {part} {value}", replace(tensor, **{part: value}).encode(blank_map()))


FAULTS: dict[str, Callable[[], None]] = {
    name: partial(transfer, name, Random(name), MATRIX, corner, how, "", shift)
    for name, corner, how, shift in [
        ("misaligned_tile", [0, 0], "load", 64),
        ("misaligned_corner", [3, 0], "load", 0),
        ("negative_store", [0, -1], "store", 0),
    ]
}
