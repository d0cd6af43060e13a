"""Python runs this as it starts. It turns the Ray agents named in IDLE_AGENTS into processes that only wait.

A node's two agents take nine tenths of the CPU that it needs to start, and have no part in placing work.
"""

import os
import sys

# Ray's own word for a port that is not served is -1, which it does not take for the runtime environment's.
AGENTS = {
    "metrics": (
        "ray/dashboard/agent.py",
        {"metrics_agent_port": -1, "metrics_export_port": -1, "dashboard_agent_listen_port": -1},
    ),
    "runtime-env": ("runtime_env/agent/main.py", {"runtime_env_agent_port": 1}),
}


def idle(ports):
    flags = dict(word.split("=", 1) for word in sys.orig_argv if word.startswith("--") and "=" in word)
    # A newer raylet waits for these files.
    for name, port in ports.items() if "--node-id" in flags and "--session-dir" in flags else []:
        path = f"{flags['--session-dir']}/{name}_{flags['--node-id']}"
        with open(f"{path}.new", "w") as file:
            file.write(str(port))
        os.rename(f"{path}.new", path)
    os.execvp("sleep", ["sleep", "86400"])


for agent in os.environ.get("IDLE_AGENTS", "").split():
    script, ports = AGENTS[agent]
    if any(word.endswith(script) for word in sys.orig_argv[1:3]):
        idle(ports)

# Ray works without these, and they are nearly half of a worker's start.
if os.environ.get("BARE_WORKERS") and any(word.endswith("_worker.py") for word in sys.orig_argv[1:3]):
    sys.modules.update(dict.fromkeys(["numpy", "pandas", "pyarrow", "pydantic", "starlette"]))
