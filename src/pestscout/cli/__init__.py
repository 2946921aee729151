"""The command line. It parses and prints; the work is the API's."""

import sys
from collections.abc import Sequence

from cyclopts import CycloptsError

from pestscout.cli.commands import app
from pestscout.cli.terminal import complain, reporting
from pestscout.errors import PestscoutError

WRONG_CALL = 2
INTERRUPTED, PIPE_CLOSED = 130, 141  # As a shell reports these signals.


def run(arguments: Sequence[str]) -> int:
    """The exit status: 0 if all was read, 1 if some photos failed, 2 if the call or a guide is wrong."""
    try:
        with reporting():
            return int(app(arguments, print_error=False, exit_on_error=False) or 0)
    except (CycloptsError, PestscoutError) as error:
        complain(str(error))
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        return PIPE_CLOSED
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error))
    except KeyboardInterrupt:
        complain("interrupted; no file was replaced")
        return INTERRUPTED
    return WRONG_CALL


def main() -> None:
    sys.exit(run(sys.argv[1:]))
