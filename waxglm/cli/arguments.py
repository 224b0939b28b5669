"""The commands' arguments."""

import argparse
import re
import shlex
from collections.abc import Callable
from pathlib import Path

import waxglm as wg
from waxglm.cli import commands
from waxglm.curves import CURVES
from waxglm.families.links import PROBABILITY_LINKS
from waxglm.geometry.metrics import GEOGRAPHIC_METRICS, PLANAR_METRICS
from waxglm.selection.ranking import SPATIAL, TOPOLOGICAL


def parser() -> argparse.ArgumentParser:
    """Return the parser, which sets ``run`` to the command that was chosen."""
    top = argparse.ArgumentParser(
        prog="waxglm", description="Estimate how the chance of a link falls with distance."
    )
    top.add_argument("--version", action="version", version=f"waxglm {wg.__version__}")
    chosen = top.add_subparsers(required=True, metavar="COMMAND")
    shapes = ", ".join(commands.SHAPES)
    listed = chosen.add_parser("datasets", help="list the example networks")
    listed.set_defaults(
        run=lambda _: print(wg.datasets.available().reset_index().to_string(index=False))
    )

    fit = chosen.add_parser("fit", help="fit a network and print the summary")
    fit.set_defaults(run=commands.fit)
    add = _with_source(fit)
    add(
        "--estimator",
        choices=["glm", "mle", "loglinear"],
        help="default: glm, or mle with --region",
    )
    add("--formula", help="for glm; default: 'edge ~ distance', or with the links' value")
    add("--family", choices=["binomial", "poisson", "gamma", "gaussian"], help="for glm")
    add("--trials", type=int, metavar="N", help="for glm: the links' value counts successes in N")
    add("--link", choices=list(PROBABILITY_LINKS), help="for glm; default: log")
    add(
        "--decay",
        choices=[*CURVES, "all"],
        help="for glm and mle: the curve, or 'all' to rank them",
    )
    add("--connected", action="store_true", help="for glm and mle: given that it is connected")
    add("--node-effects", action="store_true", help="for glm: give each node its own effect")
    for end in ("source", "target"):
        meaning = f"for glm: give one to each {end} alone"
        add(f"--{end}-effects", dest="node_effects", action="store_const", const=end, help=meaning)
    add("--exact", action="store_true", help="visit every pair, however many")
    add("--truncate", nargs=2, type=float, metavar=("LOW", "HIGH"), help="use only these distances")
    add("--cov-type", choices=["dyadic", "model"], help="standard errors; default: dyadic")
    add = fit.add_argument_group("from link lengths alone").add_argument
    add("--region", nargs="+", metavar=("SHAPE", "SIZE"), help=f"where the nodes lie: {shapes}")
    add("--dim", type=int, help="the dimension of a cube, ball or sphere")
    add("--lengths", metavar="COLUMN", help="the column of lengths, if SOURCE has several")
    add("--n-nodes", type=int, metavar="N", help="the number of nodes, which gives q")

    rank = chosen.add_parser("rank", help="rank random graph models by likelihood")
    rank.set_defaults(run=commands.rank)
    add = _with_source(rank)
    add(
        "--models",
        nargs="+",
        metavar="MODEL",
        help=f"some of {', '.join([*TOPOLOGICAL, *SPATIAL])}",
    )
    add("--seed", type=int, default=0, help="for the annealing; default: 0")
    add("--effort", type=float, default=1.0, help="lengthens the annealing; default: 1")

    simulate = chosen.add_parser(
        "simulate", help="draw spatial graphs and save them", allow_abbrev=False
    )
    simulate.set_defaults(run=commands.simulate)
    add = simulate.add_argument
    add("output", metavar="FILE", help="the .graphml or .csv file to write")
    nodes = simulate.add_mutually_exclusive_group(required=True)
    nodes.add_argument(
        "-n",
        "--nodes",
        type=int,
        dest="size",
        metavar="N",
        help="the number of nodes to place in the region",
    )
    nodes.add_argument("--on", dest="source", metavar="SOURCE", help="use this network's nodes")
    nodes.add_argument("--like", metavar="SOURCE", help="fit this network, and draw from the fit")
    add("--largest", action="store_true", help="use only the largest connected part of SOURCE")
    add("--decay", choices=list(CURVES), default="exponential", help="default: exponential")
    steepness = simulate.add_mutually_exclusive_group()
    steepness.add_argument("--s", type=float, help="the exponential's rate, per unit of distance")
    steepness.add_argument("--scale", type=float, help="the curve's scale, in units of distance")
    add("--shape", type=float, help="for stretched, power and hill")
    add("--end", type=float, help="for cutoff")
    density = simulate.add_mutually_exclusive_group()
    density.add_argument("--q", type=float, help="the chance of a link at distance 0")
    density.add_argument("--mean-degree", type=float, help="choose q to give this mean degree")
    add("--region", nargs="+", metavar=("SHAPE", "SIZE"), help=f"{shapes}; default: square 1")
    add("--dim", type=int, help="the dimension of a cube, ball or sphere")
    add("--metric", help="that of the region, or of the network given by --on")
    add("--unit", help="the unit of distance")
    add("--link", choices=list(PROBABILITY_LINKS), help="default: log, or logit with --like")
    add("--directed", action="store_true", default=None, help="link each ordered pair on its own")
    add("--connected", action="store_true", help="draw the links given that they connect the nodes")
    add("--count", type=int, metavar="N", help="write so many files, numbered from 1")
    add("--lengths", action="store_true", help="give the links a column 'length'")
    add("--seed", type=int, help="makes the result repeatable")
    return top


def as_flags(message: str, args: argparse.Namespace) -> str:
    """Turn a message's advice on arguments, such as ``coords=[1, 2]``, into the command's flags."""
    unlike = ("s", "q", "count")  # In a message, these are not the flags of the same names.
    text = r"""'[^']*'|"[^"]*\""""
    value = rf"(?:{text}|[\[(][^\])]*[\])]|-?\w+(?:\.\d+)?)"

    def flag(match: re.Match) -> str:
        name, given, joint = match.groups("")
        if name in unlike or name not in args:
            return match[0]
        words = [
            shlex.quote(word.strip("'\"")) for word in re.findall(rf"{text}|[^\s,\[\]()]+", given)
        ]
        start = "--no-" if given == "False" else "--"
        words = [] if given in ("True", "False") else words
        return " ".join([start + name.replace("_", "-"), *words]) + (" " if joint else "")

    return re.sub(rf"(?<!\w)(?:{text})|\b(\w+)=({value})?(, (?=\w+=\S))?", flag, message)


def _with_source(command: argparse.ArgumentParser) -> Callable[..., object]:
    """Add the arguments that read a network and report on it, and return the way to add more."""
    add = command.add_argument_group("reading the network").add_argument
    add("path", metavar="SOURCE", help="a file, or a name from 'waxglm datasets'")
    add("--nodes", metavar="FILE", help="the table of nodes, for a list of links")
    add("--positions", metavar="FILE", help="the coordinates, for an adjacency matrix")
    add("--distances", metavar="FILE", help="the distance matrix, for an adjacency matrix")
    add("--ids", metavar="FILE", help="a label for each row of an adjacency matrix")
    for flag in ("--source", "--target", "--id", "--lon", "--lat"):
        add(flag, metavar="COLUMN", help="by name, or by position from 0")
    add("--coords", nargs="+", metavar="COLUMN", help="the planar coordinates")
    add("--weight", metavar="COLUMN", help="the links' value; a row in which it is 0 is no link")
    add("--no-weight", dest="weight", action="store_const", const=False, help="every row is a link")
    for flag, meaning in {
        "directed": "default: as the file states",
        "header": "whether the first row of SOURCE is a header or a count",
        "footer": "whether last lines that are unlike the others are a footer",
        "comments": "whether rows that start with # or %% are comments",
    }.items():
        add(f"--{flag}", action=argparse.BooleanOptionalAction, help=meaning)
    add("--modes", metavar="COLUMN", help="the nodes' column that tells two modes apart")
    add("--count-from", type=int, choices=[0, 1], help="how links number nodes that have no ids")
    add("--unknown", choices=["error", "drop"], default="error", help="for links to unknown nodes")
    add("--linked", action="store_true", help="keep only the nodes that have a link")
    add("--largest", action="store_true", help="keep only the largest connected part")
    add("--encoding", help="that of text files; default: utf-8")
    add("--metric", choices=GEOGRAPHIC_METRICS + PLANAR_METRICS, help="default: by the coordinates")
    add("--unit", help="km (default), miles or m; for planar coordinates, their unit's name")
    add = command.add_argument
    add("--plot", metavar="FILE", type=Path, help="save the plot (.png, .pdf, .svg)")
    add("--json", action="store_true", help="print JSON instead of the summary")
    return add
