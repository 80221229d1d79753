"""Prints the driver's answers to good and bad calls. On a GPU, `python3 answers.py` records answers.h100.txt."""

import ctypes as c
import struct
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any

from client import KERNELS, call, launch, make, pointers, size, start, status, words, zeros

OUT = c.byref(c.c_uint64())
ONE = c.c_uint32(1)
HEADER = b".version 8.0\n.target sm_80\n.address_size 64\n"


def show(label: str, *answers: Any) -> None:
    print(f"{label}:", *answers, flush=True)


def kernel(name: str) -> c.c_uint64:
    return make("cuModuleGetFunction", MODULE, name.encode())


def offset(buffer: c.c_uint64, count: int) -> c.c_uint64:
    return c.c_uint64(buffer.value + count)


def devices_and_contexts() -> None:
    show("device -1", status("cuDeviceGet", OUT, -1))
    show("attribute 9999", status("cuDeviceGetAttribute", OUT, 9999, 0))
    show("block and grid limits", *(make("cuDeviceGetAttribute", number, 0).value for number in range(1, 13)))
    show("null result", status("cuDeviceGetCount", None))
    show("unknown error code", status("cuGetErrorName", 12345, OUT))
    primary, popped = make("cuCtxGetCurrent"), make("cuCtxPopCurrent_v2")
    show("pop", popped.value == primary.value, make("cuCtxGetCurrent").value)
    show("no context", status("cuMemAlloc_v2", OUT, size(4)), status("cuCtxSynchronize"))
    show("pop of nothing", status("cuCtxPopCurrent_v2", OUT))
    call("cuCtxPushCurrent_v2", primary)
    nothing, own = kernel("nothing"), make("cuCtxCreate_v2", 0, 0)
    show("a new context is current", make("cuCtxGetCurrent").value == own.value)
    show("another context's kernel", launch(nothing))
    show("destroy", status("cuCtxDestroy_v2", own), make("cuCtxGetCurrent").value == primary.value)
    show("destroy the primary", status("cuCtxDestroy_v2", primary))
    show("limits", make("cuCtxGetLimit", 0).value, make("cuCtxGetLimit", 2).value, status("cuCtxGetLimit", OUT, 99))
    found, why = c.c_void_p(), c.c_int()
    show(
        "unknown function",
        status("cuGetProcAddress_v2", b"cuNo", c.byref(found), 12000, size(0), c.byref(why)),
        why.value,
    )
    call("cuGetProcAddress_v2", b"cuMemAlloc", c.byref(found), 12000, size(0), None)
    show("looked-up function", c.CFUNCTYPE(c.c_int, c.c_void_p, size)(found.value or 0)(OUT, 1 << 50))


def modules() -> None:
    for label, text in {
        "empty": b"",
        "prose": b"this is no program",
        "cut short": KERNELS[:500],
        "newer target": HEADER.replace(b"8.0", b"8.8").replace(b"sm_80", b"sm_120") + b".entry k() { ret; }",
        "unknown instruction": HEADER + b".entry k() { frobnicate; ret; }",
    }.items():
        show(f"load {label}", status("cuModuleLoadData", OUT, text))
    show("load null", status("cuModuleLoadData", OUT, None))
    show("load a missing file", status("cuModuleLoad", OUT, b"no/such.ptx"))
    show("missing kernel", status("cuModuleGetFunction", OUT, MODULE, b"no"))
    show("missing variable", status("cuModuleGetGlobal_v2", OUT, None, MODULE, b"no"))
    length = size()
    show("variable", words(make("cuModuleGetGlobal_v2", c.byref(length), MODULE, b"answer"), 1), length.value)
    log = c.create_string_buffer(b"#" * 64)
    options, values = (c.c_int * 2)(5, 6), (size * 2)(c.addressof(log), 32)
    result = status("cuModuleLoadDataEx", OUT, HEADER + b"nonsense", 2, options, values)
    show("error log", result, log.raw[0] not in b"#\0", log.raw[33:64] == b"#" * 31)

    declaration = b".func (.param .b32 r) seven()"
    caller = HEADER + b".extern " + declaration + b";\n.visible .entry k(.param .u64 p) { .reg .b64 %a; .reg .b32 %r;\n"
    caller += (
        b".param .b32 v; call.uni (v), seven, (); ld.param.b32 %r, [v]; ld.param.u64 %a, [p]; st.u32 [%a], %r; ret; }"
    )
    callee = HEADER + b".visible " + declaration + b" { st.param.b32 [r], 7; ret; }"
    link, image, data = c.c_uint64(), c.c_void_p(), zeros(1)
    call("cuLinkCreate_v2", 0, None, None, c.byref(link))
    for piece in (caller, callee):
        call("cuLinkAddData_v2", link, 1, piece, size(len(piece) + 1), b"piece", 0, None, None)
    call("cuLinkComplete", link, c.byref(image), c.byref(length))
    linked = make("cuModuleGetFunction", make("cuModuleLoadData", image), b"k")
    show("linked", status("cuLinkDestroy", link), launch(linked, data, block=(1, 1, 1)), words(data, 1))


def launches() -> None:
    nothing, add, data = kernel("nothing"), kernel("add"), zeros(32)
    for block in [(1024, 1, 1), (1025, 1, 1), (32, 33, 1), (1, 1, 65), (0, 1, 1)]:
        show(f"block {block}", launch(nothing, block=block))
    for grid in [(0, 1, 1), (1, 65536, 1), (1, 1, 65536), (1 << 31, 1, 1)]:
        show(f"grid {grid}", launch(nothing, grid=grid))
    show("launch bounds", *(launch(kernel("bounded"), block=(threads, 1, 1)) for threads in (128, 129)))
    show("required block", *(launch(kernel("exact"), block=block) for block in [(32, 2, 1), (32, 1, 1), (64, 1, 1)]))
    show("most threads", *(make("cuFuncGetAttribute", 0, kernel(name)).value for name in ("add", "bounded", "exact")))
    show("48 KB shared", launch(nothing, shared=49152), launch(nothing, shared=49153))
    show(
        "opt in", status("cuFuncSetAttribute", nothing, 8, 65536), *(launch(nothing, shared=n) for n in (65536, 65537))
    )
    show("opt in too far", status("cuFuncSetAttribute", nothing, 8, 1 << 20))
    show("read-only attribute", status("cuFuncSetAttribute", nothing, 4, 32))
    show("null kernel", launch(c.c_uint64()))
    show("no arguments", launch(add))
    occupancy = "cuOccupancyMaxActiveBlocksPerMultiprocessor"
    show("occupancy", *(make(occupancy, add, threads, size(0)).value for threads in (32, 256, 1024, 1025)))
    show("occupancy past the shared limit", make(occupancy, add, 32, size(49153)).value)
    show("occupancy of no threads", status(occupancy, OUT, add, 0, size(0)))
    for blocks in (2, 100000):
        result = status("cuLaunchCooperativeKernel", nothing, blocks, 1, 1, 32, 1, 1, 0, None, None)
        show(f"cooperative {blocks}", result)

    packed = c.create_string_buffer(struct.pack("<QI", data.value, 5))
    for length in (size(12), size(8 + 4096 * 16)):
        extra = (size * 5)(1, c.addressof(packed), 2, c.addressof(length), 0)
        show(f"extra of {length.value}", status("cuLaunchKernel", add, 1, 1, 1, 32, 1, 1, 0, None, None, extra))
    config = struct.pack("7IPPI", 1, 1, 1, 1, 1, 1, 0, 0, 0, 0) + bytes(4)
    show("launch by config", status("cuLaunchKernelEx", config, add, pointers(data, ONE), None), words(data, 2))


def memory() -> None:
    data, host = zeros(8), (c.c_uint32 * 16)(*range(16))
    show("allocate nothing", status("cuMemAlloc_v2", OUT, size(0)), make("cuMemAllocAsync", size(0), None).value)
    show("allocate too much", status("cuMemAlloc_v2", OUT, size(1 << 50)))
    show("free null", status("cuMemFree_v2", size(0)), status("cuMemFreeAsync", size(0), None))
    show("free the middle", status("cuMemFree_v2", offset(data, 4)))
    show("free device memory as pinned", status("cuMemFreeHost", data))
    show("copy past the end", status("cuMemcpyHtoD_v2", data, host, size(33)))
    show("copy to null", status("cuMemcpyDtoH_v2", None, data, size(4)))
    show("copy nothing", status("cuMemcpyHtoD_v2", size(0), None, size(0)))
    show("fill past the end", status("cuMemsetD32_v2", data, 0, size(9)))
    show("fill misaligned", status("cuMemsetD32_v2", offset(data, 2), 0, size(1)))
    call("cuMemsetD8_v2", data, 1, size(2))
    call("cuMemsetD16_v2", offset(data, 4), 2, size(2))
    call("cuMemsetD2D32_v2", offset(data, 8), size(12), 3, size(2), size(2))
    show("fills", words(data, 8))
    source, target = (4, 1, 1, c.addressof(host), 0, 0, 16), (0, 0, 2, 0, data.value, 0, 12)
    show("2D copy", status("cuMemcpy2D_v2", struct.pack("16Q", *source, *target, 8, 3)), words(data, 8))
    show("2D copy wider than its pitch", status("cuMemcpy2D_v2", struct.pack("16Q", *source, *target, 16, 2)))
    source_3d, target_3d = (0, 1, 0, 0, 1, c.addressof(host), 0, 0, 0, 8, 4), (0, 0, 0, 0, 2, 0, data.value, 0, 0, 8, 2)
    show("3D copy", status("cuMemcpy3D_v2", struct.pack("25Q", *source_3d, *target_3d, 8, 2, 2)), words(data, 8))
    show("copy by address", status("cuMemcpy", data, host, size(8)), words(data, 3))

    pinned, managed = make("cuMemHostAlloc", size(128), 0), make("cuMemAllocManaged", size(128), 1)
    for label, address in {"device": data, "pinned": pinned, "managed": managed}.items():
        show(f"{label} memory", *(make("cuPointerGetAttribute", attribute, address).value for attribute in (2, 8, 12)))
    show("unknown pointer", status("cuPointerGetAttribute", OUT, 2, host))
    show("prefetch", *(status("cuMemPrefetchAsync", address, size(4), 0, None) for address in (managed, data)))
    show("managed with no flags", status("cuMemAllocManaged", OUT, size(4), 0))
    show("register", *(status("cuMemHostRegister_v2", host, size(64), 2) for _ in range(2)))
    launch(kernel("add"), make("cuMemHostGetDevicePointer_v2", host, 0), ONE, block=(2, 1, 1))
    show("registered memory", status("cuCtxSynchronize"), host[:3])
    show("unregister", *(status("cuMemHostUnregister", host) for _ in range(2)))
    show("free twice", *(status("cuMemFree_v2", data) for _ in range(2)))


def events() -> None:
    timed, untimed, unused = (make("cuEventCreate", flags) for flags in (0, 2, 0))
    call("cuEventRecord", timed, None)
    call("cuEventRecord", untimed, None)
    call("cuCtxSynchronize")
    show("elapsed", *(status("cuEventElapsedTime", OUT, timed, other) for other in (timed, untimed, unused)))
    show("unused event", status("cuEventQuery", unused), status("cuStreamWaitEvent", None, unused, 0))
    show("bad flags", status("cuEventCreate", OUT, 64), status("cuStreamCreate", OUT, 64))
    show("destroy the default stream", status("cuStreamDestroy_v2", None))

    held, waiting, free = (make("cuStreamCreate", 1) for _ in range(3))
    gate, data, add = threading.Event(), zeros(1), kernel("add")
    hold = c.CFUNCTYPE(None, c.c_void_p)(lambda _: gate.wait(20))
    call("cuLaunchHostFunc", held, hold, None)
    call("cuEventRecord", timed, held)
    call("cuStreamWaitEvent", waiting, timed, 0)
    launch(add, data, ONE, block=(1, 1, 1), stream=waiting)
    show(
        "behind a host function", status("cuEventQuery", timed), *(status("cuStreamQuery", s) for s in (waiting, free))
    )
    gate.set()
    show("after it", status("cuStreamSynchronize", waiting), status("cuEventQuery", timed), words(data, 1))


def captures() -> None:
    add, data, outside, event = kernel("add"), zeros(32), make("cuEventCreate", 2), make("cuEventCreate", 2)
    main, side, graph = make("cuStreamCreate", 0), make("cuStreamCreate", 1), c.c_uint64()
    call("cuEventRecord", outside, side)

    def follow(stream: c.c_uint64, leader: c.c_uint64) -> str:
        call("cuEventRecord", event, leader)
        return status("cuStreamWaitEvent", stream, event, 0)

    def work(stream: c.c_uint64 | None) -> str:
        return launch(add, data, ONE, stream=stream)

    def capture(label: str, body: Callable[[], Any], mode: int = 0) -> None:
        call("cuStreamBeginCapture_v2", main, mode)
        answers, state = body(), c.c_int()
        call("cuStreamIsCapturing", main, c.byref(state))
        show(f"capture, {label}", answers, state.value, status("cuStreamEndCapture", main, c.byref(graph)))

    capture("fork and join", lambda: (work(main), follow(side, main), work(side), follow(main, side), work(main)))
    count, executable = size(), make("cuGraphInstantiateWithFlags", graph, size(0))
    show("nothing ran", words(data, 1), status("cuGraphGetNodes", graph, None, c.byref(count)), count.value)
    call("cuGraphDestroy", graph)
    show("replay", *(status("cuGraphLaunch", executable, main) for _ in range(2)), words(data, 1))
    show("event of an ended capture", status("cuEventQuery", event), status("cuStreamWaitEvent", side, event, 0))
    show("capture the default stream", status("cuStreamBeginCapture_v2", None, 0))
    show("end what never began", status("cuStreamEndCapture", main, OUT))
    capture("begin twice", lambda: status("cuStreamBeginCapture_v2", main, 0))
    capture("wait for the stream", lambda: (status("cuStreamSynchronize", main), work(main)))
    capture("wait for another stream", lambda: status("cuStreamSynchronize", side))
    capture("wait for the context", lambda: status("cuCtxSynchronize"), mode=2)
    capture("allocate", lambda: status("cuMemAlloc_v2", OUT, size(4)))
    capture("allocate, relaxed", lambda: status("cuMemAlloc_v2", OUT, size(4)), mode=2)
    capture("allocate in order", lambda: status("cuMemFreeAsync", make("cuMemAllocAsync", size(4), main), main))
    capture("use the default stream", lambda: work(None))
    capture("wait for an outside event", lambda: status("cuStreamWaitEvent", main, outside, 0))
    capture("ask about an event", lambda: (status("cuEventRecord", event, main), status("cuEventQuery", event)))
    capture("launch a graph", lambda: status("cuGraphLaunch", executable, main))
    capture("no join", lambda: (follow(side, main), work(side)))
    side = make("cuStreamCreate", 1)
    capture("end in the fork", lambda: (follow(side, main), status("cuStreamEndCapture", side, OUT)))
    side = make("cuStreamCreate", 1)
    call("cuStreamBeginCapture_v2", side, 2)
    capture("merge two", lambda: (work(side), follow(main, side)), mode=2)
    show("the other one", status("cuStreamEndCapture", side, OUT))


def fault(name: str) -> None:
    data, nothing = zeros(32), kernel("nothing")
    address = {"misaligned": offset(data, 1), "null": c.c_uint64()}.get(name)
    issued = launch(kernel("stop")) if address is None else launch(kernel("add"), address, ONE, block=(1, 1, 1))
    later = status("cuCtxSynchronize"), status("cuMemAlloc_v2", OUT, size(4)), launch(nothing)
    show(f"fault, {name}", issued, *later)


if __name__ == "__main__":
    if len(sys.argv) == 1:
        show("before cuInit", status("cuDeviceGetCount", OUT), status("cuInit", 1))
    MODULE = start()
    if len(sys.argv) > 1:
        fault(sys.argv[1])
        sys.exit()
    for group in (devices_and_contexts, modules, launches, memory, events, captures):
        group()
    # A fault is the end of CUDA in its process.
    for kind in ("null", "misaligned", "trap"):
        subprocess.run([sys.executable, __file__, kind], check=True)
