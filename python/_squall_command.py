"""The `squall` command of the wheel. It is outside the package, which would import all of torch."""

import os
import signal
import sys
from importlib.util import find_spec
from pathlib import Path


def torch_variables() -> dict[str, str]:
    """Tells the program where this Python has its PyTorch."""
    spec, nvidia = find_spec("torch"), find_spec("nvidia")
    if spec is None or spec.origin is None:
        return {"SQUALL_TORCH": ""}
    torch = Path(spec.origin).absolute().parent
    variables = {"SQUALL_TORCH": str(torch)}
    # libtorch finds NVIDIA's libraries only beside it, and they may be in the system's packages.
    places = [Path(one).absolute() for one in (nvidia and nvidia.submodule_search_locations) or ()]
    if any(place.parent != torch.parent for place in places):
        folders = [str(folder) for place in places for folder in sorted(place.glob("*/lib"))]
        search = [*folders, os.environ.get("LD_LIBRARY_PATH")]
        variables["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, search))
    return variables


def main() -> None:
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = Path(__file__).with_name("squall") / "bin" / "squall"
    os.execve(program, [str(program), *sys.argv[1:]], os.environ | torch_variables())
