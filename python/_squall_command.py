"""The `squall` command of the wheel. It is outside the package, which would import all of torch."""

import os
import signal
import sys
from importlib.util import find_spec
from pathlib import Path


def main() -> None:
    """Tells the program where this Python has its PyTorch, and becomes the program."""
    torch = find_spec("torch")
    os.environ.pop("SQUALL_TORCH", None)
    if torch is not None and torch.origin is not None:
        os.environ["SQUALL_TORCH"] = str(Path(torch.origin).absolute().parent)
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = Path(__file__).with_name("squall") / "bin" / "squall"
    os.execv(program, [str(program), *sys.argv[1:]])
