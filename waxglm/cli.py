"""The ``waxglm`` command."""

import argparse
import json
import math
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import waxglm as wg
from waxglm.errors import listing
from waxglm.fitting.links import LINKS
from waxglm.geometry.metrics import GEOGRAPHIC_METRICS, PLANAR_METRICS


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status; errors take one line of stderr."""
    args = _parser().parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", wg.WaxglmWarning)
            warnings.showwarning = lambda message, *_: _say("warning", message)  # type: ignore[assignment]
            args.run(args)
    except wg.WaxglmError as error:
        _say("error", error)
        return 1
    return 0


def _say(kind: str, message: object) -> None:
    print(f"waxglm: {kind}: {' '.join(str(message).split())}", file=sys.stderr)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="waxglm", description="Estimate how the chance of a link falls with distance."
    )
    parser.add_argument("--version", action="version", version=f"waxglm {wg.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    listed = commands.add_parser("datasets", help="list the example networks")
    listed.set_defaults(
        run=lambda _: print(wg.datasets.available().reset_index().to_string(index=False))
    )

    fit = commands.add_parser("fit", help="fit a network and print the summary")
    fit.set_defaults(run=_fit)
    add = fit.add_argument
    add("source", metavar="SOURCE", help="a GraphML file, or a name from 'waxglm datasets'")
    add("--estimator", choices=["glm", "mle", "loglinear"], default="glm", help="default: glm")
    add("--formula", help="for glm; default: 'edge ~ distance'")
    add("--link", choices=list(LINKS), help="for glm; default: log")
    add("--truncate", nargs=2, type=float, metavar=("LOW", "HIGH"), help="use only these distances")
    add("--cov-type", choices=["dyadic", "model"], help="standard errors; default: dyadic")
    add("--metric", choices=GEOGRAPHIC_METRICS + PLANAR_METRICS, help="default: by the coordinates")
    add("--unit", help="km (default), miles or m; for planar coordinates, their unit's name")
    add("--plot", metavar="FILE", type=Path, help="save the plot (.png, .pdf, .svg)")
    add("--json", action="store_true", help="print JSON instead of the summary")
    return parser


def _load(args: argparse.Namespace) -> wg.Network:
    options = {"metric": args.metric, "unit": args.unit}
    if Path(args.source).is_file():
        return wg.read_network(args.source, **options)
    names = wg.datasets.available().index
    if args.source.lower() not in names:
        raise wg.DataError(
            f"{args.source!r} is neither a file nor a data set. The data sets are {listing(names)}."
        )
    return wg.datasets.load(args.source, **options)


def _fit(args: argparse.Namespace) -> None:
    options = {"truncate": args.truncate and tuple(args.truncate), "cov_type": args.cov_type}
    if args.estimator == "glm":
        formula = args.formula or "edge ~ distance"
        fit = wg.glm(formula, _load(args), link=args.link or "log", **options)
    elif args.formula or args.link:
        raise wg.DataError(f"--formula and --link are for glm; {args.estimator} takes neither.")
    else:
        fit = getattr(wg, args.estimator)(_load(args), **options)
    print(json.dumps(_report(fit), indent=2) if args.json else fit.summary())
    if args.plot:
        _save_plot(fit, args.plot)


def _save_plot(fit: wg.Results, path: Path) -> None:
    from matplotlib.figure import Figure

    from waxglm.network.map import FIGURE

    # A bare Figure needs no display. Without a suffix, matplotlib would add one to the name.
    figure = fit.plot(Figure(**FIGURE).subplots())
    try:
        figure.savefig(path, dpi=150, format=path.suffix[1:] or "png")
    except (OSError, RuntimeError, ValueError) as error:
        raise wg.DataError(f"Cannot save the plot as {path}: {error}.") from None


def _report(fit: wg.Results) -> Any:
    report = fit.glance().to_dict("records")[0]
    report["coefficients"] = fit.tidy().to_dict("records")
    report["decay"] = fit.decay_params().to_dict("index")
    report["left_out"] = list(fit.left_out)
    return _finite(report)


def _finite(value: Any) -> Any:
    """Replace the numbers that JSON lacks, NaN and the infinities, with null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
