"""The ``waxglm`` command."""

import argparse
import json
import math
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import waxglm as wg
from waxglm.errors import check_choice, listing
from waxglm.fitting.links import LINKS
from waxglm.geometry.metrics import GEOGRAPHIC_METRICS, PLANAR_METRICS
from waxglm.network.writing import check_destination
from waxglm.selection.ranking import SPATIAL, TOPOLOGICAL

SHAPES: dict[str, Any] = {
    shape.__name__.lower(): shape
    for shape in (wg.Line, wg.Square, wg.Rectangle, wg.Disk, wg.Cube, wg.Ball, wg.Sphere)
}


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
    add = _with_source(fit)
    add("--estimator", choices=["glm", "mle", "loglinear"], default="glm", help="default: glm")
    add("--formula", help="for glm; default: 'edge ~ distance'")
    add("--link", choices=list(LINKS), help="for glm; default: log")
    add("--node-effects", action="store_true", help="for glm: give each node its own effect")
    add("--exact", action="store_true", help="visit every pair, however many")
    add("--truncate", nargs=2, type=float, metavar=("LOW", "HIGH"), help="use only these distances")
    add("--cov-type", choices=["dyadic", "model"], help="standard errors; default: dyadic")

    rank = commands.add_parser("rank", help="rank random graph models by likelihood")
    rank.set_defaults(run=_rank)
    add = _with_source(rank)
    add(
        "--models",
        nargs="+",
        metavar="MODEL",
        help=f"some of {', '.join([*TOPOLOGICAL, *SPATIAL])}",
    )
    add("--seed", type=int, default=0, help="for the annealing; default: 0")
    add("--effort", type=float, default=1.0, help="lengthens the annealing; default: 1")

    simulate = commands.add_parser(
        "simulate", help="draw a Waxman graph and save it", allow_abbrev=False
    )
    simulate.set_defaults(run=_simulate)
    add = simulate.add_argument
    add("output", metavar="FILE", help="the .graphml file to write")
    nodes = simulate.add_mutually_exclusive_group(required=True)
    nodes.add_argument("-n", "--nodes", type=int, help="the number of nodes to place in the region")
    nodes.add_argument("--on", dest="source", metavar="SOURCE", help="use this network's nodes")
    add("--s", type=float, required=True, help="the rate of decay, per unit of distance")
    density = simulate.add_mutually_exclusive_group(required=True)
    density.add_argument("--q", type=float, help="the chance of a link at distance 0")
    density.add_argument("--mean-degree", type=float, help="choose q to give this mean degree")
    add(
        "--region",
        nargs="+",
        metavar=("SHAPE", "SIZE"),
        help=f"{', '.join(SHAPES)}; default: square 1",
    )
    add("--dim", type=int, help="the dimension of a cube, ball or sphere")
    add("--metric", help="that of the region, or of the network given by --on")
    add("--unit", help="the unit of distance")
    add("--link", choices=["log", "cloglog"], default="log", help="default: log")
    add("--directed", action="store_true", default=None, help="link each ordered pair on its own")
    add("--seed", type=int, help="makes the result repeatable")
    return parser


def _with_source(command: argparse.ArgumentParser) -> Callable[..., object]:
    """Add the arguments that read a network and report on it, and return the way to add more."""
    add = command.add_argument
    add("source", metavar="SOURCE", help="a GraphML file, or a name from 'waxglm datasets'")
    add("--metric", choices=GEOGRAPHIC_METRICS + PLANAR_METRICS, help="default: by the coordinates")
    add("--unit", help="km (default), miles or m; for planar coordinates, their unit's name")
    add("--plot", metavar="FILE", type=Path, help="save the plot (.png, .pdf, .svg)")
    add("--json", action="store_true", help="print JSON instead of the summary")
    return add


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
    options["exact"] = args.exact
    if args.estimator == "glm":
        options["node_effects"] = args.node_effects
        formula = args.formula or "edge ~ distance"
        fit = wg.glm(formula, _load(args), link=args.link or "log", **options)
    elif args.formula or args.link or args.node_effects:
        raise wg.DataError(
            f"--formula, --link and --node-effects are for glm; {args.estimator} takes none."
        )
    else:
        fit = getattr(wg, args.estimator)(_load(args), **options)
    print(json.dumps(_report(fit), indent=2) if args.json else fit.summary())
    if args.plot:
        _save_plot(fit, args.plot)


def _rank(args: argparse.Namespace) -> None:
    ranking = wg.rank_models(_load(args), args.seed, models=args.models, effort=args.effort)
    report = {
        "n_nodes": ranking.network.n_nodes,
        "n_edges": ranking.network.n_edges,
        "directed": ranking.network.directed,
        "models": ranking.table.reset_index().to_dict("records"),
        "embedding_bounds": ranking.embedding and ranking.embedding.bounds,
        "left_out": ranking.left_out,
    }
    print(json.dumps(_finite(report), indent=2) if args.json else ranking.summary())
    if args.plot:
        _save_plot(ranking, args.plot)


def _simulate(args: argparse.Namespace) -> None:
    check_destination(args.output)
    if args.source is None:
        nodes, region = args.nodes, _region(args)
    elif args.region or args.dim or args.q is None:
        raise wg.DataError("--on needs --q, and takes no --region, --dim or --mean-degree.")
    else:
        nodes, region = _load(args), wg.Square(1)
    shared: dict[str, Any] = {"s": args.s, "region": region, "link": args.link}
    if args.q is None:
        model = wg.Waxman.from_mean_degree(args.mean_degree, n=nodes, **shared)
    else:
        model = wg.Waxman(q=args.q, **shared)
    network = model.simulate(nodes, args.seed, directed=args.directed)
    network.write(args.output)
    print(f"Wrote {network} to {args.output}, with s = {model.s:g} and q = {model.q:g}")


def _region(args: argparse.Namespace) -> wg.Region:
    name, *sizes = args.region or ["square"]
    check_choice("--region", name.lower(), SHAPES)
    options = {
        key: vars(args)[key] for key in ("dim", "metric", "unit") if vars(args)[key] is not None
    }
    try:
        return SHAPES[name.lower()](*map(float, sizes), **options)
    except wg.DataError:
        raise
    except (TypeError, ValueError):
        raise wg.DataError(
            f"Cannot make a {name} from those sizes and options. A rectangle takes two sizes and "
            "the others one. --dim is for a cube, ball or sphere, and a line, disk or ball has "
            "no --metric."
        ) from None


def _save_plot(result: wg.Results | wg.Ranking, path: Path) -> None:
    import matplotlib

    matplotlib.use("Agg")
    figure = result.plot()
    # Without a suffix, matplotlib would add one to the name.
    try:
        figure.savefig(path, dpi=150, format=path.suffix[1:] or "png")
    except (OSError, RuntimeError, ValueError) as error:
        raise wg.DataError(f"Cannot save the plot as {path}: {error}.") from None


def _report(fit: wg.Results) -> Any:
    report = fit.glance().to_dict("records")[0]
    report["coefficients"] = fit.tidy().to_dict("records")
    report["decay"] = fit.decay_params().to_dict("index")
    with suppress(wg.UndefinedError):
        report["distance_test"] = asdict(fit.test_distance())
    report["left_out"] = list(fit.left_out)
    return _finite(report)


def _finite(value: Any) -> Any:
    """Replace the numbers that JSON lacks, NaN and the infinities, with null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
