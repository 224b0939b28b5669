"""The ``waxglm`` command."""

import sys
import warnings
from collections.abc import Sequence

import waxglm as wg
from waxglm.cli.arguments import as_flags, parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status; errors take one line of stderr."""
    args = parser().parse_args(argv)

    def say(kind: str, message: object) -> None:
        print(f"waxglm: {kind}: {as_flags(' '.join(str(message).split()), args)}", file=sys.stderr)

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # These are for programmers.
            warnings.simplefilter("always", wg.WaxglmWarning)
            warnings.showwarning = lambda message, *_: say("warning", message)
            args.run(args)
    except wg.WaxglmError as error:
        say("error", error)
        return 1
    return 0
