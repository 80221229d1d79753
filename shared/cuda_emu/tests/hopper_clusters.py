"""Launches of clusters, and what their blocks know of them."""

import ctypes as c
from typing import Any

from client import call, make, pointers, size, status
from hopper_bench import SHARED_BYTES, arguments, buffer, kernel, output, show

Three = tuple[int, int, int]
CLUSTER_DIMENSION, NON_PORTABLE = 4, 14
SPECIALS = [
    *(f"%{name}.{axis}" for name in ("clusterid", "nclusterid", "cluster_ctaid", "cluster_nctaid") for axis in "xyz"),
    *("%cluster_ctarank", "%cluster_nctarank", "%dynamic_smem_size"),
]
OWN_ROW = """mov.u32 %r0, %ctaid.z; mov.u32 %r1, %nctaid.y; mov.u32 %r2, %ctaid.y; mad.lo.u32 %r0, %r0, %r1, %r2;
    mov.u32 %r1, %nctaid.x; mov.u32 %r2, %ctaid.x; mad.lo.u32 %r0, %r0, %r1, %r2; mad.wide.u32 %l0, %r0, 128, %out;"""
# Each block leaves its number with the next one. An address's high bits are its block's rank, which CUTLASS relies on.
BODY = (
    OWN_ROW
    + "".join(f"mov.u32 %r1, {name}; st.global.b32 [%l0+{4 * at}], %r1;" for at, name in enumerate(SPECIALS))
    + """mov.pred %p0, %is_explicit_cluster; selp.u32 %r1, 1, 0, %p0; st.global.b32 [%l0+60], %r1;
    mov.u32 %r1, %cluster_ctarank; mov.u32 %r2, %cluster_nctarank; add.u32 %r1, %r1, 1; rem.u32 %r1, %r1, %r2;
    mapa.shared::cluster.u32 %r3, %shared, %r1; getctarank.shared::cluster.u32 %r4, %r3; shr.u32 %r5, %r3, 24;
    st.global.v2.b32 [%l0+64], {%r4, %r5};
    cvt.u64.u32 %l1, %shared; cvta.shared.u64 %l1, %l1; mapa.u64 %l2, %l1, %r1;
    isspacep.shared %p0, %l2; selp.u32 %r4, 1, 0, %p0; isspacep.shared::cluster %p0, %l2; selp.u32 %r5, 1, 0, %p0;
    st.global.v2.b32 [%l0+72], {%r4, %r5};
    barrier.cluster.arrive; barrier.cluster.wait; st.b32 [%l2], %r0; barrier.cluster.arrive; barrier.cluster.wait;
    ld.shared.b32 %r4, [%shared]; shr.u32 %r5, %shared, 24; st.global.v2.b32 [%l0+80], {%r4, %r5};"""
)


class Config(c.Structure):
    _fields_ = (
        ("sizes", c.c_uint * 7),
        ("stream", c.c_void_p),
        ("attributes", c.POINTER(c.c_uint)),
        ("count", c.c_uint),
    )


def config(grid: Three, cluster: Three | None, threads: int = 1, shared: int = SHARED_BYTES) -> Any:
    attribute = (c.c_uint * 18)(CLUSTER_DIMENSION, 0, *(cluster or ()))
    made = Config((*grid, threads, 1, 1, shared), None, attribute, int(cluster is not None))
    return c.byref(made)


def case(grid: Three, cluster: Three | None, directives: str = "", is_portable: bool = True) -> None:
    function, given = kernel(BODY, directives), arguments([])
    call("cuFuncSetAttribute", function, NON_PORTABLE, int(not is_portable))
    call("cuMemsetD8_v2", buffer("output"), 0, size(8192))
    result = status("cuLaunchKernelEx", config(grid, cluster), function, pointers(*given), None)
    name = f"grid {grid} cluster {cluster} {directives or 'free'}{'' if is_portable else ' not portable'}"
    show(name, output(8192) if result == "SUCCESS" else result)


def all_cases() -> None:
    for cluster in (
        None,
        (1, 1, 1),
        (2, 1, 1),
        (3, 1, 1),
        (2, 2, 2),
        (1, 2, 1),
        (4, 1, 1),
        (6, 2, 1),
        (0, 0, 0),
        (2, 0, 1),
    ):
        case((6, 4, 2), cluster)
    for cluster in (6, 2, 1), (2, 4, 2), (6, 4, 1):
        case((6, 4, 2), cluster, is_portable=False)
    for directives in (
        ".explicitcluster .reqnctapercluster 2, 1, 1",
        ".reqnctapercluster 2, 2",
        ".explicitcluster",
        ".maxclusterrank 2",
    ):
        for cluster in None, (2, 1, 1), (4, 1, 1):
            case((4, 2, 1), cluster, directives)
        case((3, 1, 1), None, directives)
    function = kernel(BODY, ".reqnctapercluster 2, 2")
    show("cluster attributes", str([make("cuFuncGetAttribute", number, function).value for number in range(10, 16)]))
    function = kernel(BODY)
    call("cuFuncSetAttribute", function, 8, 227 * 1024)
    for is_portable in True, False:
        call("cuFuncSetAttribute", function, NON_PORTABLE, int(not is_portable))
        for threads, shared in (384, 227 * 1024), (256, 100 * 1024), (1024, 0), (128, 0):
            answers: list[int | str] = [
                make("cuOccupancyMaxPotentialClusterSize", function, config((48, 1, 1), None, threads, shared)).value
            ]
            for blocks in 1, 2, 3, 4, 6, 8, 12, 16:
                count = c.c_int()
                result = status(
                    "cuOccupancyMaxActiveClusters",
                    c.byref(count),
                    function,
                    config((48, 1, 1), (blocks, 1, 1), threads, shared),
                )
                answers.append(count.value if result == "SUCCESS" else result)
            show(
                f"occupancy of {threads} threads and {shared} bytes{'' if is_portable else ' not portable'}",
                str(answers),
            )
