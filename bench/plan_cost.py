"""The cost and CPU time of `rayfit plan`, beside Ray's planner and a reference optimum. Run by scripts/bench."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

from measure import measure, median
from plan import gen, verify

ROOT = Path(__file__).parents[1]
TOOLS = ROOT / "bench/plan"
RAYFIT = os.environ["RAYFIT"]
# The planner was tuned on seeds below 2,000.
FIRST_SEED = int(os.environ.get("FIRST_SEED", 2000))
QUIET = {**os.environ, "RAY_LOGGER_LEVEL": "warning"}
Json = dict[str, Any]


@dataclass
class Set:
    size: str
    problems: int
    worst_cost: float | None
    least_speedup: float | None
    is_tight: bool = False

    @property
    def name(self) -> str:
        return self.size + ", tight" * self.is_tight


SETS = [
    Set("small", 100, 1.01, 1),
    Set("small", 100, 1.01, 1, is_tight=True),
    Set("medium", 25, 1.03, 20),
    Set("medium", 50, 1.03, 20, is_tight=True),
    Set("large", 3, 1.03, 200),
    Set("huge", 3, None, None),
]


def lines(*command: object) -> list[Json]:
    return [json.loads(line) for line in subprocess.check_output(list(map(str, command)), env=QUIET).splitlines()]


def cost_ratio(plans: list[Json], references: list[float | None]) -> float:
    """Over the problems in which all is placed and something must be launched."""
    return mean(
        float(plan["cost"]) / cost for plan, cost in zip(plans, references) if cost and plan.get("unplaced") == 0
    )


def run(each: Set, folder: Path, reference_python: str) -> Json:
    paths, plans, costs = [], [], []
    for seed in range(FIRST_SEED, FIRST_SEED + each.problems):
        problem = gen.generate(gen.SIZES[each.size], seed, each.is_tight, gpus=True)
        paths.append(folder / f"{seed}.json")
        paths[-1].write_text(json.dumps(problem))
        command = [RAYFIT, "plan", str(paths[-1]), "--json"]
        plans.append(json.loads(subprocess.run(command, capture_output=True).stdout))
        verify.verify(problem, plans[-1])
        costs.append(median([measure(command, '"packing"') for _ in range(3)]))
    row: Json = {
        "name": each.name,
        "problems": each.problems,
        "incomplete": sum(plan["unplaced"] > 0 for plan in plans),
        "seconds": mean(cost.cpu_seconds for cost in costs),
        "mebibytes": max(cost.mebibytes for cost in costs),
        "over_bound": cost_ratio(plans, [plan["lower_bound"] for plan in plans]),
    }
    if each.worst_cost is not None:
        best = [found["cost"] for found in lines(reference_python, TOOLS / "optimum.py", *paths)]
        rays = lines(sys.executable, TOOLS / "ray_plan.py", "--cpu-limit=300", *paths)
        row["cost"], row["ray_cost"] = cost_ratio(plans, best), cost_ratio(rays, best)
        row["ray_seconds"] = mean(ray["cpu_seconds"] for ray in rays)
        row["ray_incomplete"] = sum(ray.get("unplaced", 0) > 0 for ray in rays)
    return row


def main() -> int:
    reference_python = subprocess.check_output([ROOT / "scripts/environment", "plan-reference"], text=True).strip()
    reference_python += "/bin/python"
    print("| Set | Problems | Cost | Ray's | Over own bound | Incomplete | Ray's | CPU | Ray's | Ratio | Memory |")
    print("|---|---|---|---|---|---|---|---|---|---|---|")
    rows, misses = {}, []
    for each in SETS:
        with tempfile.TemporaryDirectory() as folder:
            row = rows[each.name] = run(each, Path(folder), reference_python)
        if each.worst_cost is None or each.least_speedup is None:
            is_met = row["seconds"] < rows["large"]["ray_seconds"] / 20 and row["mebibytes"] < 256
            compared = ["", "", "", "", ""]
        else:
            speedup = row["ray_seconds"] / row["seconds"]
            is_met = row["cost"] <= each.worst_cost and speedup >= each.least_speedup
            compared = [f"{row['cost']:.3f}", f"{row['ray_cost']:.2f}", row["ray_incomplete"]]
            compared += [f"{row['ray_seconds'] * 1000:,.0f} ms", f"{speedup:,.1f}x"]
        cells = [each.name, each.problems, *compared[:2], f"{row['over_bound']:.3f}", row["incomplete"], compared[2]]
        cells += [f"{row['seconds'] * 1000:.1f} ms", *compared[3:], f"{row['mebibytes']:.0f} MiB"]
        print("|", " | ".join(map(str, cells)), "|", flush=True)
        misses += [each.name] * (not is_met or row["incomplete"] > each.is_tight * each.problems // 50)
    chart = [reference_python, ROOT / "bench/plan_chart.py", ROOT / "docs/plan.svg"]
    subprocess.run(list(map(str, chart)), input=json.dumps(list(rows.values())), text=True, check=True)
    print(f"Targets MISSED on: {'; '.join(misses)}." if misses else "Targets are met.")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
