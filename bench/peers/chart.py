"""Draws throughput against latency."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from contenders import Result


def draw(sweeps: dict[str, list[Result]], path: Path) -> None:
    matplotlib.rcParams["svg.fonttype"] = "none"
    figure = Figure(figsize=(9, 4.5), layout="constrained")
    axes = figure.subplots()
    for name, runs in sweeps.items():
        axes.loglog([one["txn_per_s"] for one in runs], [one["latency_us"]["p99"] / 1000 for one in runs],
                    "o--" if "async" in name or "default" in name else "o-",
                    linewidth=3 if name.startswith("HalfMQ") else 1.2, label=name)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
        axis.set_minor_formatter(NullFormatter())
    axes.set(xlabel="Transactions a second", ylabel="p99 from start to delivery, ms",
             title="Open loop. Dashed: answers before it syncs")
    axes.grid(True, which="both", alpha=0.25)
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
