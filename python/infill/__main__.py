"""The `infill` command, which runs the compiled program that comes with the package."""

import os
import signal
import sys

from infill._files import program


def main() -> None:
    # Python ignores these signals, and the program started by `execv` would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(program(), ["infill", *sys.argv[1:]])


if __name__ == "__main__":
    main()
