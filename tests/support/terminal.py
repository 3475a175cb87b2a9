"""Runs a command on a real pseudo-terminal."""

import fcntl
import os
import select
import signal
import struct
import subprocess
import termios

from support.environments import python_of
from support.live import eventually

EMULATE = """
import pyte, sys
screen = pyte.Screen(*map(int, sys.argv[1:]))
pyte.ByteStream(screen).feed(sys.stdin.buffer.read())
print("\\n".join(line.rstrip() for line in screen.display))
"""


class Terminal(subprocess.Popen):
    """The terminal is the command's controlling one, and all three of its streams by default."""

    def __init__(self, *command, columns=100, rows=30, env=None, **streams):
        self.master, self.slave = os.openpty()
        self.written = b""
        self.resize(columns, rows)
        inherited = {k: v for k, v in os.environ.items() if k not in ("NO_COLOR", "COLUMNS")}
        super().__init__(
            [str(word) for word in command],
            env={**inherited, "TERM": "xterm", **{k: str(v) for k, v in (env or {}).items()}},
            **{"stdin": self.slave, "stdout": self.slave, "stderr": self.slave, **streams},
            start_new_session=True,
            preexec_fn=self.take_control,
        )

    def take_control(self):
        fcntl.ioctl(self.slave, termios.TIOCSCTTY)
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # tests in the background inherit it ignored

    def __exit__(self, *error):
        self.kill()
        super().__exit__(*error)
        os.close(self.master)
        os.close(self.slave)

    def resize(self, columns, rows):
        self.size = columns, rows
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.master, keys.encode())

    def output(self):
        """All that has been written to it so far."""
        while select.select([self.master], [], [], 0)[0]:
            self.written += os.read(self.master, 1 << 16)
        return self.written.decode(errors="replace").replace("\r\n", "\n")

    def finish(self):
        eventually(lambda: self.output() is not None and self.poll() is not None)
        return self.output()

    def screen(self):
        """What a terminal emulator shows of that."""
        self.output()
        command = python_of("exports"), "-c", EMULATE, *map(str, self.size)
        return subprocess.check_output(command, input=self.written).decode()

    def showing(self, *texts):
        """Waits for a screen that has them all, and returns it."""

        def shown():
            screen = self.screen()
            return all(text in screen for text in texts) and screen

        return eventually(shown)

    def is_as_it_was(self):
        """Whether it echoes whole lines again, on the first screen, with a cursor."""
        wanted = termios.ECHO | termios.ICANON
        modes = termios.tcgetattr(self.slave)[3]
        return modes & wanted == wanted and "\x1b[?25h\x1b[?1049l" in self.output()[-200:]


def on_terminal(*command, **options):
    with Terminal(*command, **options) as terminal:
        return terminal.finish()
