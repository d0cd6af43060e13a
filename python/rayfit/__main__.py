"""`python -m rayfit`, for environments whose scripts are not on the PATH."""

import os
import subprocess
import sys

from ._binary import find

if __name__ == "__main__":
    if sys.platform == "win32":
        sys.exit(subprocess.call([find(), *sys.argv[1:]]))
    os.execv(find(), ["rayfit", *sys.argv[1:]])
