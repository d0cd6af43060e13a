#!/usr/bin/env python3
"""Find the cheapest launch plan for problems from gen.py (needs `ortools`).

One JSON line is printed per file: {"status", "launch", "cost", "lower_bound",
"cpu_seconds"}. Status is "optimal", "feasible", "infeasible" or "unknown". Every
plan is checked against the problem before it is printed.

Capacity is checked as sums per node, as in Ray's autoscaler. PACK and SPREAD are
preferences and add no constraint. Small problems get a node-by-node CP-SAT model.
Bigger ones get column generation for a bound, then an integer program over the
generated node fillings for a plan.
"""

from __future__ import annotations

import argparse
import json
import math
import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ortools.linear_solver import pywraplp
from ortools.sat.python import cp_model

Json = dict[str, Any]
Amounts = dict[str, int]
Filling = dict[int, int]  # item index -> copies on one node
Packing = list[tuple[int, Filling]]  # one (pool index, filling) per node used
UNIT = 10_000  # quantities and costs are integers in these units
DUAL_UNIT = 1_000  # extra precision for the prices in column generation
EXACT_UP_TO = 40  # requests


@dataclass(frozen=True)
class Item:
    need: Amounts
    count: int
    apart: int | None  # the STRICT_SPREAD group that it belongs to


@dataclass(frozen=True)
class Pool:
    """Interchangeable nodes: either of a launchable type, or already paid for."""

    name: str | None
    room: Amounts
    limit: int
    cost: int


@dataclass(frozen=True)
class Model:
    items: list[Item]
    pools: list[Pool]
    forced: dict[str, int]  # launches that min_workers requires


def scaled(resources: Mapping[str, float]) -> Amounts:
    return {key: round(amount * UNIT) for key, amount in resources.items() if amount}


def copies(pool: Pool, item: Item) -> int:
    most = item.count if item.apart is None else 1
    return min([most] + [pool.room.get(key, 0) // n for key, n in item.need.items()])


def load(problem: Json) -> Model:
    wanted: Counter[tuple[tuple[tuple[str, int], ...], int | None]] = Counter()
    for demand in problem["demands"]:
        wanted[tuple(sorted(scaled(demand["resources"]).items())), None] += demand["count"]
    for index, group in enumerate(problem["groups"]):
        bundles = [scaled(bundle) for bundle in group["bundles"]]
        if group["strategy"] == "STRICT_PACK":
            bundles = [sum(map(Counter, bundles), Counter())]
        apart = index if group["strategy"] == "STRICT_SPREAD" else None
        for bundle in bundles:
            wanted[tuple(sorted(bundle.items())), apart] += 1
    items = [Item(dict(need), count, apart) for (need, apart), count in wanted.items()]

    running = Counter(node["type"] for node in problem["nodes"])
    pools = [Pool(None, scaled(node["available"]), 1, 0) for node in problem["nodes"]]
    forced = {}
    for t in problem["node_types"]:
        name, room = t["name"], scaled(t["resources"])
        forced[name] = max(0, t["min_workers"] - running[name])
        optional = t["max_workers"] - running[name] - forced[name]
        pools.append(Pool(None, room, forced[name], 0))
        pools.append(Pool(name, room, optional, round(t["cost"] * UNIT)))
    usable = [p for p in pools if p.limit > 0 and any(copies(p, i) for i in items)]
    return Model(items, usable, forced)


def add_node(sat: cp_model.CpModel, pool: Pool, items: Mapping[int, Item], on: Any) -> dict[int, cp_model.IntVar]:
    """Add what one node holds; it holds nothing unless `on` is 1."""
    most = {i: n for i, item in items.items() if (n := copies(pool, item))}
    held = {i: sat.new_int_var(0, n, "") for i, n in most.items()}
    for i, n in most.items():
        sat.add(held[i] <= n * on)
    for key, room in pool.room.items():
        needs = {i: items[i].need[key] for i in held if key in items[i].need}
        if needs:
            step = math.gcd(*needs.values())
            sat.add(sum(n // step * held[i] for i, n in needs.items()) <= room // step * on)
    for group in {items[i].apart for i in held} - {None}:
        sat.add(sum(held[i] for i in held if items[i].apart == group) <= 1)
    return held


def new_solver(seconds: float) -> cp_model.CpSolver:
    solver = cp_model.CpSolver()
    solver.parameters.num_workers = 1
    solver.parameters.linearization_level = 2
    solver.parameters.max_time_in_seconds = seconds
    return solver


def solve_exactly(model: Model, seconds: float) -> tuple[Packing | None, float]:
    sat = cp_model.CpModel()
    items = dict(enumerate(model.items))
    nodes, costs = [], []
    for p, pool in enumerate(model.pools):
        useful = sum(item.count for item in model.items if copies(pool, item))
        switches = [sat.new_bool_var("") for _ in range(min(pool.limit, useful))]
        for earlier, later in zip(switches, switches[1:]):
            sat.add(earlier >= later)
        nodes += [(p, on, add_node(sat, pool, items, on)) for on in switches]
        costs.append(pool.cost * sum(switches))
    for i, item in items.items():
        sat.add(sum(held[i] for _, _, held in nodes if i in held) == item.count)
    sat.minimize(sum(costs))
    solver = new_solver(seconds)
    status = solver.solve(sat)
    if status == cp_model.INFEASIBLE:
        return None, math.inf
    if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return None, 0
    packing = [(p, {i: solver.value(v) for i, v in held.items()}) for p, on, held in nodes if solver.value(on)]
    return packing, solver.best_objective_bound


def best_filling(pool: Pool, items: list[Item], prices: list[int]) -> tuple[Filling, float]:
    """The most valuable filling of one node, and an upper bound on its value."""
    sat = cp_model.CpModel()
    held = add_node(sat, pool, {i: item for i, item in enumerate(items) if prices[i]}, 1)
    if not held:
        return {}, 0
    sat.maximize(sum(prices[i] * v for i, v in held.items()))
    solver = new_solver(2)
    if solver.solve(sat) not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return {}, math.inf
    filling = {i: n for i, v in held.items() if (n := solver.value(v))}
    return filling, solver.best_objective_bound


class Master:
    """Chooses how many nodes get each known filling."""

    def __init__(self, model: Model, integer: bool) -> None:
        self.model, self.integer = model, integer
        self.lp = pywraplp.Solver.CreateSolver("SCIP" if integer else "GLOP")
        self.cover = [self.lp.Constraint(i.count, math.inf) for i in model.items]
        self.limits = [self.lp.Constraint(0, p.limit) for p in model.pools]
        self.columns: list[tuple[int, Filling, Any]] = []
        if not integer:  # Costly slack keeps the relaxation feasible from the start.
            penalty = 100 * max((p.cost / UNIT for p in model.pools), default=0) + 1
            for row in self.cover:
                slack = self.lp.NumVar(0, math.inf, "")
                row.SetCoefficient(slack, 1)
                self.lp.Objective().SetCoefficient(slack, penalty)

    def add(self, p: int, filling: Filling) -> None:
        uses = self.lp.Var(0, math.inf, self.integer, "")
        self.lp.Objective().SetCoefficient(uses, self.model.pools[p].cost / UNIT)
        self.limits[p].SetCoefficient(uses, 1)
        for i, n in filling.items():
            self.cover[i].SetCoefficient(uses, n)
        self.columns.append((p, filling, uses))


def solve_by_columns(model: Model, seconds: float) -> tuple[Packing | None, float]:
    relaxed = Master(model, integer=False)
    for p, pool in enumerate(model.pools):
        for i, item in enumerate(model.items):
            if n := copies(pool, item):
                relaxed.add(p, {i: n})

    bound, fine = 0.0, UNIT * DUAL_UNIT
    deadline = time.process_time() + seconds * 2 / 3
    while time.process_time() < deadline and relaxed.lp.Solve() == relaxed.lp.OPTIMAL:
        prices = [max(0, int(row.dual_value() * fine)) for row in relaxed.cover]
        rents = [-row.dual_value() * fine for row in relaxed.limits]
        # Any non-negative prices give a valid Lagrangian bound.
        value = float(sum(price * i.count for price, i in zip(prices, model.items)))
        known = len(relaxed.columns)
        for p, pool in enumerate(model.pools):
            filling, most = best_filling(pool, model.items, prices)
            value -= pool.limit * max(0, most - pool.cost * DUAL_UNIT)
            worth = sum(prices[i] * n for i, n in filling.items())
            if worth > pool.cost * DUAL_UNIT + rents[p] + DUAL_UNIT / 100:
                relaxed.add(p, filling)
        bound = max(bound, value / DUAL_UNIT)
        if len(relaxed.columns) == known:
            break

    whole = Master(model, integer=True)
    for p, filling, _ in relaxed.columns:
        whole.add(p, filling)
    whole.lp.SetTimeLimit(int(seconds * 1000 / 3))
    if whole.lp.Solve() not in (whole.lp.OPTIMAL, whole.lp.FEASIBLE):
        return None, bound
    chosen = [(p, f) for p, f, uses in whole.columns for _ in range(round(uses.solution_value()))]
    return chosen, bound


def check(model: Model, packing: Packing) -> None:
    placed: Counter[int] = Counter()
    for p, filling in packing:
        used: defaultdict[str, int] = defaultdict(int)
        members: Counter[int] = Counter()
        for i, n in filling.items():
            item = model.items[i]
            placed[i] += n
            for key, need in item.need.items():
                used[key] += need * n
            if item.apart is not None:
                members[item.apart] += n
        assert all(n <= model.pools[p].room.get(key, 0) for key, n in used.items())
        assert all(n <= 1 for n in members.values())
    assert all(placed[i] >= item.count for i, item in enumerate(model.items))
    assert all(n <= model.pools[p].limit for p, n in Counter(p for p, _ in packing).items())


def solve(problem: Json, seconds: float) -> Json:
    start = time.process_time()
    model = load(problem)
    small = sum(item.count for item in model.items) <= EXACT_UP_TO
    packing, bound = (solve_exactly if small else solve_by_columns)(model, seconds)
    prices = {t["name"]: round(t["cost"] * UNIT) for t in problem["node_types"]}

    result: Json = {"status": "infeasible", "launch": None, "cost": None, "lower_bound": None}
    if bound < math.inf:
        step = math.gcd(*prices.values()) or 1  # every plan costs a multiple of this
        bound = math.ceil(bound / step - 1e-6) * step
        bound += sum(prices[name] * n for name, n in model.forced.items())
        result.update(status="unknown", lower_bound=bound / UNIT)
    if packing is not None:
        check(model, packing)
        launch = Counter(name for p, _ in packing if (name := model.pools[p].name))
        launch += Counter(model.forced)
        cost = sum(prices[name] * n for name, n in launch.items())
        status = "optimal" if cost <= bound else "feasible"
        result.update(status=status, launch=dict(sorted(launch.items())), cost=cost / UNIT)
    return result | {"cpu_seconds": round(time.process_time() - start, 3)}


def main() -> None:
    parser = argparse.ArgumentParser(description="Find the cheapest launch plan.")
    parser.add_argument("problems", nargs="+", type=Path)
    parser.add_argument("--seconds", type=float, default=45, help="rough limit per problem")
    parser.add_argument("--unit-cost", action="store_true", help="minimise the node count")
    args = parser.parse_args()
    for path in args.problems:
        problem = json.loads(path.read_text())
        if args.unit_cost:
            for node_type in problem["node_types"]:
                node_type["cost"] = 1
        print(json.dumps(solve(problem, args.seconds)), flush=True)


if __name__ == "__main__":
    main()
