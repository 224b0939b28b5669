"""The ``waxglm`` command."""

import sys
import warnings
from collections.abc import Sequence

import waxglm as wg
from waxglm.cli.arguments import parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status; errors take one line of stderr."""
    args = parser().parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # These are for programmers.
            warnings.simplefilter("always", wg.WaxglmWarning)
            warnings.showwarning = lambda message, *_: _say("warning", message)  # type: ignore[assignment]
            args.run(args)
    except wg.WaxglmError as error:
        _say("error", error)
        return 1
    return 0


def _say(kind: str, message: object) -> None:
    print(f"waxglm: {kind}: {' '.join(str(message).split())}", file=sys.stderr)
