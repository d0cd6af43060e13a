"""rayfit on a terminal of its own."""

import contextlib
import fcntl
import os
import pty
import select
import struct
import subprocess
import termios

from rig import wait_for


class Terminal:
    def __init__(self, *arguments):
        self.ours, self.theirs = pty.openpty()
        fcntl.ioctl(self.theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        self.settings = termios.tcgetattr(self.theirs)
        self.output = b""
        self.process = subprocess.Popen(
            [os.environ["RAYFIT"], *arguments],
            **dict.fromkeys(["stdin", "stdout", "stderr"], self.theirs),
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def read(self):
        while select.select([self.ours], [], [], 0)[0]:
            self.output += os.read(self.ours, 65536)
        return self.output.decode(errors="replace")

    def expect(self, text):
        wait_for(lambda: text in " ".join(self.read().split()), self.read)

    def type(self, keys):
        os.write(self.ours, keys.encode())

    def status(self):
        wait_for(lambda: self.read() and self.process.poll() is not None, self.read)
        return self.process.returncode

    def is_restored(self):
        has_left_its_screen = self.read().rfind("\x1b[?1049l") > self.read().rfind("\x1b[?1049h")
        return has_left_its_screen and termios.tcgetattr(self.theirs) == self.settings

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with contextlib.suppress(ProcessLookupError):
            self.process.kill()
        self.process.wait()
        os.close(self.ours)
        os.close(self.theirs)
