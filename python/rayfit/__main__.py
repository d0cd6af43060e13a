"""`python -m rayfit`, for environments whose scripts are not on the PATH."""

import os
import signal
import subprocess
import sys

from ._binary import find

if __name__ == "__main__":
    if sys.platform == "win32":
        # The binary gets Ctrl-C too, and must be left to clean up. On an interrupt, `call` would kill it.
        signal.signal(signal.SIGINT, lambda *_: None)
        sys.exit(subprocess.call([find(), *sys.argv[1:]]))
    os.execv(find(), ["rayfit", *sys.argv[1:]])
