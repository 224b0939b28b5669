"""What each command does."""

import argparse
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import waxglm as wg
from waxglm.errors import check_choice, check_count, listing
from waxglm.network.reading.files import holds_lengths
from waxglm.network.reading.opening import Answers, File
from waxglm.network.writing import check_destination
from waxglm.parallel import progress
from waxglm.seeds import generator

SHAPES: dict[str, Callable[..., wg.Region]] = {
    shape.__name__.lower(): shape
    for shape in (wg.Line, wg.Square, wg.Rectangle, wg.Disk, wg.Cube, wg.Ball, wg.Sphere)
}


def fit(args: argparse.Namespace) -> None:
    """Run ``waxglm fit``."""
    options = _given(args, "cov_type", "exact", "decay")
    options["truncate"] = args.truncate and tuple(args.truncate)
    estimator = args.estimator or ("mle" if args.region else "glm")
    if args.region is None and _given(args, "lengths", "n_nodes", "dim"):
        raise wg.DataError("--lengths, --n-nodes and --dim need --region, as in --region square 1.")
    if estimator == "glm" and args.region:
        raise wg.DataError("glm needs the pairs, and takes no --region. Use mle or loglinear.")
    if args.decay or args.connected:
        all_on_pairs = args.decay == "all" and not args.region
        if estimator == "loglinear" or (estimator == "mle" and all_on_pairs):
            raise wg.DataError(f"{estimator} cannot do as --decay or --connected asks. Use glm.")
        options["connected"] = args.connected
    data: wg.Network | np.ndarray
    if estimator == "glm":
        data, family = _load(args), args.family or "binomial"
        valued = family != "binomial" or args.trials is not None
        value = data.located(quiet=True).value_name if valued else None
        response = "edge" if value is None else value if value.isidentifier() else f"Q({value!r})"
        options |= _given(args, "link", "trials", "node_effects")
        options |= {"formula": args.formula or f"{response} ~ distance", "family": family}
    elif args.formula or args.link or args.node_effects or args.family or args.trials:
        raise wg.DataError(
            f"A formula, family, link, trials and node effects are for glm; {estimator} takes none."
        )
    else:
        options |= {"region": args.region and _region(args), "n_nodes": args.n_nodes}
        if args.region and (args.lengths is not None or _holds_lengths(args)):
            answers = _given(args, "header", "footer", "encoding")
            data = wg.read_lengths(args.path, args.lengths, **answers)
            options["directed"] = args.directed
        else:
            data = _load(args)
    if args.decay == "all":
        estimator = "compare_decay"
        del options["decay"]
    _show(getattr(wg, estimator)(data=data, **options), args)


def rank(args: argparse.Namespace) -> None:
    """Run ``waxglm rank``."""
    _show(wg.rank_models(_load(args), args.seed, models=args.models, effort=args.effort), args)


def simulate(args: argparse.Namespace) -> None:
    """Run ``waxglm simulate``."""
    check_destination(args.output)
    draw, about = _from_fit(args) if args.like else _from_model(args)
    paths, rng = [Path(args.output)], generator(args.seed)
    if args.count is not None:
        numbers = range(1, check_count("--count", args.count, 1, 100_000) + 1)
        digits = len(str(args.count))
        paths = [paths[0].with_stem(f"{paths[0].stem}-{k:0{digits}}") for k in numbers]
    for path in progress(paths, len(paths), "graphs"):
        network = draw(rng)
        if args.lengths:
            network = wg.Network(network.nodes, network.edges.assign(length=network.lengths))
        network.write(path)
    what = f"{network} to {args.output}" if args.count is None else f"{paths[0]} to {paths[-1]}"
    values = [f"{name} = {value:g}" for name, value in about.items() if name != "half_distance"]
    link = " under the logit link" if args.like and args.link in (None, "logit") else ""
    print(f"Wrote {what}, with {' and '.join(values)}{link}")


def _from_fit(args: argparse.Namespace) -> tuple[Callable, dict]:
    """Return what draws networks like ``--like``, and the parameters of its fit."""
    if given := [*_given(args, "s", "scale", "shape", "end", "q", "mean_degree", "region", "dim")]:
        raise wg.DataError(f"--like fits the model, so it takes no --{given[0].replace('_', '-')}.")
    network = _open(args.like, _given(args, "metric", "unit", "directed"))
    network = network.subset(largest=True) if args.largest else network
    # Under the logit link, the draws match the number and the total length of the links.
    fit = wg.glm(
        "edge ~ distance",
        network,
        link=args.link or "logit",
        decay=args.decay,
        connected=args.connected,
    )
    values = {"s": fit.s, "q": fit.q} if args.decay == "exponential" else fit._curve_values
    return fit.simulate, values


def _from_model(args: argparse.Namespace) -> tuple[Callable, dict]:
    """Return what draws networks with the given parameters, and those."""
    if (args.s is None and args.scale is None) or (args.q is None and args.mean_degree is None):
        raise wg.DataError(
            "Give --s or --scale, and --q or --mean-degree; or fit them with --like."
        )
    if args.source is None:
        nodes, region = args.size, _region(args)
    elif args.region or args.dim or args.q is None:
        raise wg.DataError("--on needs --q, and takes no --region, --dim or --mean-degree.")
    else:
        nodes, region = _open(args.source, _given(args, "metric", "unit")), wg.Square(1)
        nodes = nodes.subset(largest=True) if args.largest else nodes
    values = _given(args, "s", "scale", "shape", "end")
    if args.s is not None and (len(values) > 1 or args.decay != "exponential"):
        raise wg.DataError("--s is the rate of the exponential curve. For another, give --scale.")
    shared: dict[str, Any] = values | {"region": region, "link": args.link or "log"}
    kind = wg.SERN if args.s is None else wg.Waxman
    if args.s is None:
        shared["decay"] = args.decay
    if args.q is None:
        model = kind.from_mean_degree(args.mean_degree, n=nodes, **shared)
    else:
        model = kind(q=args.q, **shared)
    draw = partial(model.simulate, nodes, directed=args.directed, connected=args.connected)
    return draw, values | {"q": model.q}


def _given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Return those of the arguments `names` that have a value."""
    return {name: value for name in names if (value := getattr(args, name)) is not None}


def _load(args: argparse.Namespace) -> wg.Network:
    keys = "nodes positions distances ids coords weight directed encoding metric unit"
    keys += " header footer comments count_from modes unknown source target id lon lat"
    network = _open(args.path, _given(args, *keys.split()))
    if args.linked or args.largest:
        return network.subset(linked=args.linked, largest=args.largest)
    return network


def _open(name: str, options: dict[str, Any]) -> wg.Network:
    """Read a file or, if there is none of that name, an example network."""
    if File.at(name, Answers()).path.is_file():
        return wg.read_network(name, **options)
    names = wg.datasets.available().index
    if name.lower() not in names:
        raise wg.DataError(
            f"{name!r} is neither a file nor a data set. The data sets are {listing(names)}."
        )
    if odd := sorted(options.keys() - {"metric", "unit", "directed", "unknown"}):
        raise wg.DataError(f"--{odd[0]} is for files, and {name!r} is a data set. Leave it out.")
    return wg.datasets.load(name, **options)


def _holds_lengths(args: argparse.Namespace) -> bool:
    alone = not _given(args, "nodes", "positions", "distances")
    return alone and holds_lengths(args.path, args.encoding)


def _region(args: argparse.Namespace) -> wg.Region:
    name, *sizes = args.region or ["square"]
    check_choice("--region", name.lower(), SHAPES)
    try:
        return SHAPES[name.lower()](*map(float, sizes), **_given(args, "dim", "metric", "unit"))
    except wg.DataError:
        raise
    except (TypeError, ValueError):
        raise wg.DataError(
            f"Cannot make a {name} from those sizes and options. A rectangle takes two sizes and "
            "the others one. --dim is for a cube, ball or sphere, and a line, disk or ball has "
            "no --metric."
        ) from None


def _show(result: wg.Results | wg.Ranking | wg.DecayComparison, args: argparse.Namespace) -> None:
    """Print a result, and save its plot if that was asked for."""
    if args.json:
        # JSON lacks NaN and the infinities, which become null.
        report = json.loads(json.dumps(_report(result)), parse_constant=lambda _: None)
        print(json.dumps(report, indent=2))
    else:
        print(result.summary())
    if (path := args.plot) is None:
        return
    import matplotlib

    matplotlib.use("Agg")
    figure = result.plot()
    # Without a suffix, matplotlib would add one to the name.
    try:
        figure.savefig(path, dpi=150, format=path.suffix[1:] or "png")
    except (OSError, RuntimeError, ValueError) as error:
        raise wg.DataError(f"Cannot save the plot as {path}: {error}.") from None


def _report(result: wg.Results | wg.Ranking | wg.DecayComparison) -> dict[str, object]:
    if isinstance(result, wg.Ranking):
        return {
            "n_nodes": result.network.n_nodes,
            "n_edges": result.network.n_edges,
            "directed": result.network.directed,
            "models": result.table.reset_index().to_dict("records"),
            "embedding_bounds": result.embedding and result.embedding.bounds,
            "left_out": result.left_out,
        }
    if isinstance(result, wg.DecayComparison):
        curves = result.table.reset_index().to_dict("records")
        return {"curves": curves, "failures": result.failures}
    report = result.glance().to_dict("records")[0]
    report["coefficients"] = result.tidy().to_dict("records")
    report["decay"] = result.decay_params().to_dict("index")
    with suppress(wg.UndefinedError):
        report["distance_test"] = asdict(result.test_distance())
    return report | {"left_out": result.left_out}
