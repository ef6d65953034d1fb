"""The `stoker` command.

Exit codes: 0 done, 1 refused or failed, 2 wrong usage, 130 interrupted. A command refuses by
raising a StokerError, and reports wrong usage with `typer.BadParameter`.
"""

import atexit
import gc
import io
import os
import sys

from stoker.cli import output
from stoker.model.errors import InvalidTemplate, StokerError, Unauthenticated


def main() -> None:
    # A start is mostly imports, which leave little garbage. A server sets its own thresholds later.
    gc.set_threshold(200_000)
    if "serve" not in sys.argv[1:2]:
        atexit.register(gc.freeze)  # None is worth finding at the end of a short run.
    from stoker.cli.root import root_command

    sys.stdin = sys.stdin or open(os.devnull)  # noqa: SIM115 - a closed one reads as empty.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        root_command()(prog_name="stoker")
    except InvalidTemplate as error:
        output.diagnostics(error.diagnostics)
    except Unauthenticated as error:
        output.error(str(error))
        if os.environ.get("STOKER_URL") or os.environ.get("STOKER_TOKEN"):
            output.note("STOKER_TOKEN must hold a valid token for that server.")
    except StokerError as error:
        output.error(str(error))
    except OSError as error:
        output.error(": ".join(map(str, filter(None, (error.filename, error.strerror or error)))))
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        if os.environ.get("STOKER_DEBUG"):
            raise
        output.error(f"a fault in Stoker itself: {error!r}. STOKER_DEBUG=1 shows where.")
    sys.exit(1)
