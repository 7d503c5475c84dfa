"""Build a stand-in for CUDA, under which ONNX Runtime's real CUDA provider runs with no GPU."""

import re
import subprocess
from importlib.metadata import distribution
from pathlib import Path

PROVIDER = distribution("onnxruntime-gpu").locate_file(
    "onnxruntime/capi/libonnxruntime_providers_cuda.so"
)


def build_stand_in(folder: Path) -> dict[str, str]:
    """Give the environment variables with which a process uses it. It needs Linux and `cc`."""
    linked = subprocess.check_output(["nm", "-D", "--undefined-only", PROVIDER], text=True)
    names = set(re.findall(r" (_*cu(?:da|blas|[A-Z])\w*)", linked))
    loaded = re.findall(rb"\0(cudnn[A-Z]\w+)(?=\0)", PROVIDER.read_bytes())  # By name, when needed.
    names.update(map(bytes.decode, loaded))
    idle = "\n".join(f"__attribute__((weak)) int {name}() {{ return 0; }}" for name in names)
    library, sources = folder / "libcudnn.so.9", [Path(__file__).with_name("cuda.c"), "-xc", "-"]
    for path, own in ((library, sources), (folder / "libcuda.so.1", ["-xc", "/dev/null"])):
        command = ["cc", "-shared", "-fPIC", f"-Wl,-soname,{path.name}", *own, "-o", path]
        subprocess.run(command, input=idle, text=True, check=True)
    return {"LD_PRELOAD": f"{library} {folder / 'libcuda.so.1'}"}
