"""Ask ONNX Runtime which nodes of some graphs it would leave on the CPU under CUDA.

    python benchmarks/cuda_operators.py FOLDER...

It needs Linux and a C compiler, but no GPU: a stand-in for CUDA lets the
library match every node to its kernels. Nothing is computed. The exit status is 1 if an
operator has no CUDA kernel. int8 graphs, which only CPUs run, are passed over.
"""

import argparse
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import onnx
from harness import scratch
from stand_in.building import build_stand_in

OPEN = """
import os, sys, onnxruntime
onnxruntime.preload_dlls()
options = onnxruntime.SessionOptions()
options.log_severity_level = 0
onnxruntime.InferenceSession(sys.argv[1], options, providers=["CUDAExecutionProvider"])
os._exit(0)
"""


def placements(graph, stand_in):
    """Give the operators with no CUDA kernel, and all that stay on the CPU."""
    command, variables = (
        [sys.executable, "-c", OPEN, graph],
        stand_in | {"ORT_DISABLE_TELEMETRY": "1"},
    )
    log = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True).stderr
    if "placed on [CUDAExecutionProvider]" not in log:
        sys.exit(f"Nothing of {graph} was placed on CUDA:\n{log[-2000:]}")
    on_cpu = log.partition("placed on [CPUExecutionProvider]")[2].partition("placed on")[0]
    return (
        set(re.findall(r"CUDA kernel not found in registries for Op type: (\w+)", log)),
        Counter(re.findall(r"VerifyEachNodeIsAssignedToAnEp\] +(\w+) \(", on_cpu)),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folders", type=Path, nargs="+")
    graphs = {}  # One graph for each set of operators.
    for path in sorted(p for folder in parser.parse_args().folders for p in folder.rglob("*.onnx")):
        operators = frozenset(node.op_type for node in onnx.load(path).graph.node)
        if not any("Quantize" in name for name in operators):
            graphs.setdefault(operators, path)
    lacking = set()
    with scratch() as folder:
        stand_in = build_stand_in(folder)
        for path in graphs.values():
            missing, on_cpu = placements(path, stand_in)
            lacking |= missing
            print(f"{path}: {f'on the CPU: {dict(on_cpu)}' if on_cpu else 'all on CUDA'}")
    print(f"{len(frozenset().union(*graphs))} operators; with no CUDA kernel: {sorted(lacking)}")
    return bool(lacking)


if __name__ == "__main__":
    sys.exit(main())
