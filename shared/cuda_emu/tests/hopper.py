"""Prints what Hopper's instructions give, a line for each case. On a GPU, `python3 hopper.py` records hopper.h200.txt.

Arguments name the groups to run. A case's inputs come from its name, so a new case leaves the others as they were.
"""

import subprocess
import sys

import hopper_clusters
import hopper_copies
import hopper_instructions
import hopper_products
from client import start

GROUPS = {
    "wgmma": hopper_products.dense,
    "sparse_wgmma": hopper_products.sparse,
    "mma": hopper_products.of_a_warp,
    "instructions": hopper_instructions.all_cases,
    "maps": hopper_copies.maps,
    "tiled": hopper_copies.tiled,
    "reductions": hopper_copies.reductions,
    "im2col": hopper_copies.im2col,
    "replaced": hopper_copies.replaced,
    "interleaved": hopper_copies.interleaved,
    "clusters": hopper_clusters.all_cases,
    **hopper_copies.FAULTS,
}

if len(sys.argv) == 2:
    start()
    GROUPS[sys.argv[1]]()
else:
    # A fault ends a process's use of the GPU.
    for group in sys.argv[1:] or GROUPS:
        subprocess.run([sys.executable, __file__, group], check=True)
