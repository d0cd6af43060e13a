"""Python runs this as it starts. It spares Ray's processes work that has no part in placing anything.

Starting those processes is most of the CPU that the tests use. IDLE_AGENTS names the agents that only wait, and
QUICK_STARTS leaves out imports that Ray can do without. The benchmarks do not set it.
"""

import gc
import os
import sys
import types

# Ray's own word for a port that is not served is -1, which it does not take for the runtime environment's.
AGENTS = {
    "metrics": (
        "ray/dashboard/agent.py",
        {"metrics_agent_port": -1, "metrics_export_port": -1, "dashboard_agent_listen_port": -1},
    ),
    "runtime-env": ("runtime_env/agent/main.py", {"runtime_env_agent_port": 1}),
}
# Each of these modules tries to import the other, and carries on if it is not installed.
OPTIONAL_IMPORTS = {
    "pandas": "ray.serve._private.utils",
    "ray.serve": "ray.scripts.scripts",
    "wcwidth": "ray._private.thirdparty.tabulate.tabulate",
}


def is_running(program):
    return any(word.endswith(program) for word in sys.orig_argv[1:3])


def idle(ports):
    flags = dict(word.split("=", 1) for word in sys.orig_argv if word.startswith("--") and "=" in word)
    # A newer raylet waits for these files.
    for name, port in ports.items() if "--node-id" in flags and "--session-dir" in flags else []:
        path = f"{flags['--session-dir']}/{name}_{flags['--node-id']}"
        with open(f"{path}.new", "w") as file:
            file.write(str(port))
        os.rename(f"{path}.new", path)
    os.execvp("sleep", ["sleep", "86400"])


class WithoutOptionalImports:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name not in OPTIONAL_IMPORTS:
            return
        importer = sys._getframe(1)
        while "importlib" in importer.f_code.co_filename:
            importer = importer.f_back
        if importer.f_globals.get("__name__") == OPTIONAL_IMPORTS[name]:
            raise ModuleNotFoundError(name)


for agent in os.environ.get("IDLE_AGENTS", "").split():
    script, ports = AGENTS[agent]
    if is_running(script):
        idle(ports)

if os.environ.get("QUICK_STARTS"):
    # No test connects through Ray Client.
    if is_running("ray.util.client.server"):
        idle({})
    # Imports make many objects and no garbage.
    gc.set_threshold(100_000)
    sys.meta_path.insert(0, WithoutOptionalImports)
    # It imports pyarrow, numpy, pydantic and starlette into every worker, to pickle their objects in Ray's own way.
    addons = sys.modules["ray.util.serialization_addons"] = types.ModuleType("ray.util.serialization_addons")
    addons.apply = lambda context: None
