"""Draws the rows that plan_cost.py gives on standard input."""

import json
import sys

from matplotlib import pyplot

rows = [row for row in json.load(sys.stdin) if "cost" in row]
pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "plan", "font.family": "sans-serif"})
figure, (cost, time) = pyplot.subplots(1, 2, figsize=(9, 3.2), sharey=True, layout="constrained")
for offset, prefix, label, colour in [(-0.2, "", "rayfit", "#1f6feb"), (0.2, "ray_", "Ray", "#b0b0b0")]:
    places = [index + offset for index in range(len(rows))]
    bars = cost.barh(places, [row[f"{prefix}cost"] for row in rows], 0.38, color=colour, label=label)
    cost.bar_label(bars, fmt="%.2f", padding=3)
    bars = time.barh(places, [row[f"{prefix}seconds"] * 1000 for row in rows], 0.38, color=colour, log=True)
    time.bar_label(bars, fmt="{:,.0f}", padding=3)
cost.set_yticks(range(len(rows)), [row["name"] for row in rows])
cost.invert_yaxis()
cost.set_title("Mean cost over the reference")
time.set_title("Mean CPU time, ms (log scale)")
for axes in (cost, time):
    axes.margins(x=0.15)
    axes.spines[["top", "right"]].set_visible(False)
figure.legend(loc="outside lower center", ncols=2, frameon=False)
figure.savefig(sys.argv[1], metadata={"Date": None})
