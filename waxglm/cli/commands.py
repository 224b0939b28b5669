"""What each command does."""

import argparse
import json
import math
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import waxglm as wg
from waxglm.errors import check_choice, listing
from waxglm.network.reading.files import holds_lengths
from waxglm.network.reading.opening import File
from waxglm.network.writing import check_destination

COLUMNS = ("source", "target", "id", "lon", "lat")
SHAPES: dict[str, Any] = {
    shape.__name__.lower(): shape
    for shape in (wg.Line, wg.Square, wg.Rectangle, wg.Disk, wg.Cube, wg.Ball, wg.Sphere)
}


def fit(args: argparse.Namespace) -> None:
    """Run ``waxglm fit``."""
    options = {"truncate": args.truncate and tuple(args.truncate), "cov_type": args.cov_type}
    options["exact"] = args.exact
    estimator = args.estimator or ("mle" if args.region else "glm")
    if args.region is None and (args.lengths, args.n_nodes, args.dim) != (None, None, None):
        raise wg.DataError("--lengths, --n-nodes and --dim need --region, as in --region square 1.")
    if estimator == "glm" and args.region:
        raise wg.DataError("glm needs the pairs, and takes no --region. Use mle or loglinear.")
    if estimator == "glm":
        network, family = _load(args), args.family or "binomial"
        options |= {key: vars(args)[key] for key in ("link", "trials", "node_effects")}
        valued = family != "binomial" or args.trials is not None
        value = network.located(quiet=True).value_name if valued else None
        response = "edge" if value is None else value if value.isidentifier() else f"Q({value!r})"
        fit = wg.glm(args.formula or f"{response} ~ distance", network, family=family, **options)  # type: ignore[arg-type]
    elif args.formula or args.link or args.node_effects or args.family or args.trials:
        raise wg.DataError(
            f"A formula, family, link, trials and node effects are for glm; {estimator} takes none."
        )
    else:
        options |= {"region": args.region and _region(args), "n_nodes": args.n_nodes}
        if args.region and (args.lengths is not None or _holds_lengths(args)):
            answers = {key: vars(args)[key] for key in ("header", "footer", "encoding")}
            data: Any = wg.read_lengths(args.source, args.lengths, **answers)
            options["directed"] = args.directed
        else:
            data = _load(args)
        fit = getattr(wg, estimator)(data, **options)
    print(json.dumps(_report(fit), indent=2) if args.json else fit.summary())
    if args.plot:
        _save_plot(fit, args.plot)


def rank(args: argparse.Namespace) -> None:
    """Run ``waxglm rank``."""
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


def simulate(args: argparse.Namespace) -> None:
    """Run ``waxglm simulate``."""
    check_destination(args.output)
    if args.source is None:
        nodes, region = args.count, _region(args)
    elif args.region or args.dim or args.q is None:
        raise wg.DataError("--on needs --q, and takes no --region, --dim or --mean-degree.")
    else:
        nodes, region = _open(args.source, metric=args.metric, unit=args.unit), wg.Square(1)
    shared: dict[str, Any] = {"s": args.s, "region": region, "link": args.link}
    if args.q is None:
        model = wg.Waxman.from_mean_degree(args.mean_degree, n=nodes, **shared)
    else:
        model = wg.Waxman(q=args.q, **shared)
    network = model.simulate(nodes, args.seed, directed=args.directed)
    network.write(args.output)
    print(f"Wrote {network} to {args.output}, with s = {model.s:g} and q = {model.q:g}")


def _load(args: argparse.Namespace) -> wg.Network:
    keys = "nodes positions distances ids coords weight directed encoding metric unit"
    keys += " header footer comments count_from modes"
    options = {key: vars(args)[key] for key in keys.split()}
    options |= {role: vars(args)[f"{role}_column"] for role in COLUMNS}
    network = _open(args.source, unknown=args.unknown, **options)
    return network.subset(linked=True) if args.linked else network


def _open(name: str, /, **options: Any) -> wg.Network:
    """Read a file or, if there is none of that name, an example network."""
    options = {key: value for key, value in options.items() if value is not None}
    if File.at(name).path.is_file():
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
    alone = args.nodes is None and args.positions is None and args.distances is None
    return (
        alone and File.at(args.source).path.is_file() and holds_lengths(args.source, args.encoding)
    )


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
