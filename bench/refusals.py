"""What it costs rayfit to refuse input past each limit, under a 2 GiB cap on memory. Run by scripts/bench."""

from __future__ import annotations

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measure import measure

MEBIBYTE = 1 << 20
MOST_SECONDS = 1.0
USAGE = "Usage:\n 0.0/4.0 CPU\n 0B/1.00GiB memory\n 0B/1.00GiB object_store_memory\n"
CLUSTER = "---\nkind: RayCluster\nspec: {headGroupSpec: {template: {spec: {containers: [{}]}}}, workerGroupSpecs: []}\n"

# What is past the limit, the shell command with the input in $1, the input, and the words that name the limit.
Case = tuple[str, str, str, str]
WHY, CHECK, PLAN = (f'exec "$RAYFIT" {command} "$1"' for command in ("why", "check", "plan"))


def listed(item: str, count: int) -> str:
    return f"[{','.join([item] * count)}]"


def status(nodes: str = "1 head", demands: str = "(no resource demands)") -> str:
    return f"Node status\nActive:\n {nodes}\nPending:\n (no pending nodes)\n\n{USAGE}\nDemands:\n {demands}\n"


def snapshot(nodes: str = "[]", demands: str = "[]") -> str:
    rest = '"source":"gcs","has_unlisted_nodes":false,"dead_nodes":[],"groups":[],"work":[],"jobs":[],"gaps":[]'
    return f'{{"rayfit_snapshot":1,"snapshot":{{{rest},"nodes":{nodes},"demands":{demands}}}}}'


def endless() -> Iterator[Case]:
    def piped(source: str, arguments: str) -> str:
        # rayfit takes the shell's place, so that it alone is measured.
        return f'exec "$RAYFIT" {arguments} < <({source})'

    for command, limit in [("why", "64 MiB in one line"), ("plan", "64 MiB in one line"), ("check", "32 MiB")]:
        yield f"`{command} /dev/zero`", f'exec "$RAYFIT" {command} /dev/zero', "", limit
    yield "an endless config", piped("yes 'a: b'", "check -"), "", "32 MiB"
    yield "an endless problem", piped('cat "$1"; yes', "plan -"), '{"node_types": [', "32 MiB"
    yield "endless objects", piped("yes", "check --objects"), "", "32 MiB"
    yield "an endless snapshot", piped('cat "$1"; yes', "why -"), '{"rayfit_snapshot": 1,', "256 MiB"


def texts() -> Iterator[Case]:
    def groups(shape: dict[str, int], count: int) -> str:
        return f"{shape} * {count} (PACK): 1+ pending placement groups\n"

    yield "a billion nodes", WHY, status(nodes="1000000000 cpu"), "20000 nodes"
    yield "`1e18+ pending`", WHY, status(demands="{'CPU': 1}: 1e18+ pending tasks/actors"), "1000000000 requests"
    yield "a billion bundles", WHY, status(demands=groups({"CPU": 1}, 10**9)), "100000 bundles"
    yield "many large groups", WHY, status(demands=groups({"CPU": 1}, 10**5) * 10_000), "1000000 amounts"
    counted = "".join(f"{{'CPU': 1}} * {size} (PACK): 20000+ pending placement groups\n" for size in range(1, 100))
    yield "many groups to plan", PLAN, status(demands=counted), "128 MiB"
    rows = "{'CPU': 1.0}: 1+ pending tasks/actors\n" * 1_000_000
    yield "a long status", WHY, status(demands=rows), "16 MiB in one `ray status`"
    yield "a wide bundle", WHY, status(demands=groups({f"r{n}": 1 for n in range(10**5)}, 1)), "1000 resources"
    yield "a billion typed bundles", 'exec "$RAYFIT" check --bundles "[{CPU:1}] * 1000000000"', "", "50000 bundles"


def configs() -> Iterator[Case]:
    bomb = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40))
    embedded = json.dumps({"kind": "RayService", "spec": {"serveConfigV2": "a" * 30 * MEBIBYTE}})
    model = "model_loading_config: {{}}\nengine_kwargs: {{tensor_parallel_size: {}}}\n"
    yield "deep YAML", CHECK, "[" * 30 * MEBIBYTE, "100 deep"
    yield "aliases of aliases", CHECK, bomb, "aliases expand"
    yield "a long block list", CHECK, "- 0\n" * 8_000_000, "1000000 values"
    yield "a long flow list", CHECK, listed("0", 16_000_000), "1000000 values"
    yield "many documents", CHECK, "--- 0\n" * 5_000_000, "100000 YAML documents"
    yield "YAML in a string", CHECK, embedded, "4 MiB of YAML"
    yield "a billion GPUs for a model", CHECK, model.format(10**9), "bundles"
    yield "many worker groups", CHECK, CLUSTER.replace("[]", listed("{}", 900_000)), "10000 node types"
    yield "many mistakes", CHECK, f"import_path: a:b\ndeployments: {listed('0', 100_000)}", "10000 mistakes"
    yield "many clusters for one model", CHECK, model.format(19_000) + CLUSTER * 1_000, "200000 pairs"


def json_files() -> Iterator[Case]:
    deep = "[" * 1_000_000 + "]" * 1_000_000
    stocks = f'[{{"inventory": {{"stocks": {{"CPU": {{"total": {deep}}}}}}}}}]'
    yield "a snapshot's nodes", WHY, snapshot(nodes=listed("{}", 4_000_000)), "20000 nodes"
    yield "a snapshot's demands", WHY, snapshot(demands=listed("{}", 4_000_000)), "500000 entries"
    yield "a snapshot's values", WHY, snapshot(demands=listed("{}", 80_000_000)), "10000000 values"
    yield "deep JSON", WHY, snapshot(nodes=stocks), "recursion limit"
    yield "a problem's values", PLAN, f'{{"groups": [{{"bundles": {listed("{}", 10**7)}}}]}}', "4000000 values"
    demands = '{"node_types": [], "demands": [{"resources": {"CPU": 1}, "count": 1e18}]}'
    yield "a problem's requests", PLAN, demands, "2000000"


def folders() -> Iterator[Case]:
    with tempfile.TemporaryDirectory() as folder:
        for index in range(25_000):
            Path(folder, f"{index}.yaml").touch()
        yield "a folder's files", f'exec "$RAYFIT" check "{folder}"', "", "20000 YAML and JSON files"


def main() -> int:
    print("| Input | Limit named | CPU | Memory |\n|---|---|---|---|")
    slowest = 0.0
    for cases in (endless, texts, configs, json_files, folders):
        for label, command, text, limit in cases():
            with tempfile.NamedTemporaryFile("w") as file:
                file.write(text)
                file.flush()
                capped = f"ulimit -v {2 * MEBIBYTE}; {command}"
                cost = measure(["bash", "-c", capped, "bash", file.name], limit, status=2)
            print(f"| {label} | {limit} | {cost.cpu_seconds:.2f} s | {cost.mebibytes:.0f} MiB |", flush=True)
            slowest = max(slowest, cost.cpu_seconds)
    print(f"The target of {MOST_SECONDS:.0f} s for each refusal is {'met' if slowest <= MOST_SECONDS else 'MISSED'}.")
    return 0 if slowest <= MOST_SECONDS else 1


if __name__ == "__main__":
    sys.exit(main())
