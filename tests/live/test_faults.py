"""Five watchers over one cluster, through one fault after another. Each test leaves it whole, but for the last."""

import contextlib
import json
import os
import socket
import subprocess
import time
from types import SimpleNamespace

import psutil
import pytest
from commands import Running, driver
from outages import Fragile, Part, frozen, redis
from rig import ROOT, Cluster, free_port, rayfit, wait_for
from terminal import Terminal
from watchers import IDLE_FOR, Watchers

pytestmark = [pytest.mark.kubernetes, pytest.mark.kuberay, pytest.mark.redis]

TYPES = {"cpu": (1, 3, {"CPU": 4})}
VIEWS, MEASURERS = ("status", "top", "web"), ("top", "web")
# Only its raylet knows of a task once the GCS has lost its records.
BUSY = "task = nap.options(num_cpus=1, **inside(placed([{'CPU': 1}], name='busy'))).remote(); time.sleep(FOREVER)"


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    import kuberay
    from apiserver import Kubernetes

    with contextlib.ExitStack() as stack:
        it = SimpleNamespace(enter=stack.enter_context)
        it.store = it.enter(redis())
        it.cluster = it.enter(Fragile(it.store))
        it.kubernetes = it.enter(Kubernetes(tmp_path_factory.mktemp("kubernetes")).running())
        it.operator = kuberay.Operator(it.kubernetes)
        it.kubernetes.call("POST", kuberay.RESOURCE.rsplit("/", 1)[0], kuberay.manifest(TYPES, 3))
        it.workers = it.enter(kuberay.Workers(it.operator, it.cluster, TYPES).running())
        wait_for(lambda: it.workers.nodes)
        it.job = it.enter(Running(*driver(BUSY), env={"RAY_ADDRESS": it.cluster.address}))
        wait_for(lambda: any(resource["used"] for resource in status(it)["resources"] if resource["name"] == "CPU"))
        it.watchers = it.enter(Watchers())
        it.watchers.start(it.cluster.address, it.kubernetes.config)
        yield it


@pytest.fixture
def watchers(world):
    """With `expected`, the changes that they make during the test."""
    world.watchers.expected, before = [], world.watchers.changes()
    yield world.watchers
    assert sorted(world.watchers.changes()) == sorted(before + world.watchers.expected), world.watchers.describe()


def status(world):
    return json.loads(rayfit("status", "--json", "--address", world.cluster.address).stdout)


def group(world, name):
    return next(holder["ids"][0] for holder in status(world)["holders"] if holder["name"] == name)


def reserve(world, *names):
    code = f"for name in {names}: placed([{{'CPU': 0.1}}], name=name, lifetime='detached')"
    with Running(*driver(code), env={"RAY_ADDRESS": world.cluster.address}) as job:
        assert job.status() == 0, job.err


@contextlib.contextmanager
def asking(world):
    """`reclaim`, at its question."""
    reserve(world, "asked")
    with Terminal("reclaim", group(world, "asked"), "--address", world.cluster.address) as terminal:
        terminal.expect("[y/N]")
        yield terminal


@pytest.fixture
def dashboard(world, watchers):
    watchers.until("no dashboard", lambda name: not watchers.is_measuring(name), MEASURERS)
    world.cluster.board.start()
    try:
        watchers.until("dashboard started", watchers.is_measuring, MEASURERS)
        yield world.cluster.board
    finally:
        world.cluster.board.kill()


def test_the_dashboard_is_killed_and_started_again(watchers, dashboard):
    dashboard.kill()
    watchers.until("dashboard killed", lambda name: not watchers.is_measuring(name), MEASURERS)
    watchers.until("dashboard away", watchers.is_current)
    dashboard.start()
    watchers.until("dashboard started again", watchers.is_measuring, MEASURERS)


def test_the_dashboard_freezes_also_under_a_watch_that_has_nothing_else(world, watchers, dashboard):
    with Running("rayfit", "status", "--watch", "--address", world.cluster.dashboard) as remote:
        remote.until("on 2 nodes")
        with frozen(dashboard.process):
            watchers.until("dashboard frozen", lambda name: not watchers.is_measuring(name), MEASURERS)
            watchers.until("dashboard away", watchers.is_current)
            wait_for(lambda: remote.err.endswith(("out of date.\n", "trying again.\n")), lambda: remote.err)
        watchers.until("dashboard thawed", watchers.is_measuring, MEASURERS)
        wait_for(lambda: remote.err.endswith("answers again.\n"), lambda: remote.err)
        dashboard.kill()
        remote.until("Connection refused")


def test_the_gcs_freezes_for_less_than_the_timeout(world, watchers):
    with frozen(world.cluster.gcs.process):
        watchers.until("GCS frozen briefly", watchers.is_lost)
    watchers.until("GCS thawed", watchers.is_current)


def test_the_gcs_freezes_for_longer_and_that_is_no_idle_time(world, watchers):
    reserve(world, "young")
    with frozen(world.cluster.gcs.process):
        watchers.until("GCS frozen", watchers.is_lost)
        watchers.until(
            "GCS timed out",
            lambda name: getattr(watchers, name).err.endswith("trying again.\n"),
            ["reclaim", "autoscale"],
        )
    thawed = time.monotonic()
    watchers.until("GCS thawed", watchers.is_current)
    watchers.expected = ["removed young"]
    watchers.until("idle again for long enough", lambda _: "removed young" in watchers.changes(), ["reclaim"])
    assert time.monotonic() - thawed >= IDLE_FOR


def test_the_gcs_is_killed_and_comes_back_with_its_state(world, watchers):
    busy, (worker,) = group(world, "busy"), world.workers.nodes.values()
    with asking(world) as question:
        world.cluster.gcs.kill()
        watchers.until("GCS killed", watchers.is_lost)
        assert watchers.get("api/why").status_code == 503 and "rayfit_nodes" not in watchers.get("metrics").text

        # The new GCS hears late from the node, and meanwhile shows its bundles as unused.
        with frozen(Part(worker, "raylet/raylet").process):
            world.cluster.gcs.start()
            watchers.until("GCS started", watchers.is_current)
            refused = rayfit("reclaim", busy, "--yes", "--address", world.cluster.address)
            assert refused.returncode == 1 and "not yet told the GCS" in " ".join(refused.stdout.split()), refused
        wait_for(lambda: not status(world)["gaps"], lambda: status(world))
        question.type("y\n")
        assert question.status() == 0 and "Removed group" in question.read()
    assert group(world, "busy") == busy


def test_a_node_is_killed_and_replaced(world, watchers):
    with world.workers.paused():
        Cluster.kill(*world.workers.nodes.values())

        def has_noticed(name):
            return "remove" in watchers.changes() if name == "autoscale" else watchers.nodes(name) == 1

        watchers.until("node killed", has_noticed, [*VIEWS, "autoscale"])
    watchers.until("node replaced", lambda name: watchers.nodes(name) == 2, VIEWS)
    watchers.expected = ["remove", "launch"]
    wait_for(lambda: any(holder["name"] == "busy" for holder in status(world)["holders"]))


def test_kubernetes_freezes(world, watchers):
    with world.workers.paused(), frozen(psutil.Process(world.kubernetes.api.pid)):
        watchers.until("Kubernetes frozen", watchers.is_lost, ["autoscale"])
    watchers.until("Kubernetes thawed", watchers.is_current)


@pytest.mark.parametrize("more", [[], ["--watch"]])
def test_a_removal_that_cannot_be_logged_goes_to_standard_error(world, watchers, more):
    # The busy job lost its task records with the GCS, and so could be using any detached group that is placed.
    code = "placement_group([{'CPU': 99}], name='asked', lifetime='detached').wait(1)"
    with Running(*driver(code), env={"RAY_ADDRESS": world.cluster.address}) as job:
        assert job.status() == 0, job.err
    command = ["rayfit", "reclaim", "--yes", "--idle-for=1s", "--keep=busy", "--address", world.cluster.address]
    wait_for(lambda: '"remove"' in rayfit(*command[1:2], *command[3:], "--json").stdout)
    with open("/dev/full", "w") as full:
        done = subprocess.run([*command, *(more or ["--json"])], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1 and "No space left" in done.stderr and "placement_group(" in done.stderr


def test_a_disk_that_is_really_full(world, tmp_path):
    script = """
        mount -t tmpfs -o size=16k tmpfs "$1" && cd "$1" && cp "$2" service.yaml && echo old > cluster.json || exit 9
        cat /dev/zero > filler 2> /dev/null
        rayfit snapshot -o cluster.json; echo $?
        rayfit check service.yaml --fix --accelerator-type T4; echo $?
        cmp service.yaml "$2"; cat cluster.json; ls -A
        RAY_TMPDIR=$1 rayfit up "$3" --no-dashboard --port "$4"; echo $?
    """
    arguments = tmp_path, ROOT / "examples/story1.yaml", ROOT / "examples/rehearsal.yaml", str(free_port())
    command = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, "sh", *arguments]
    env = {**os.environ, "RAY_ADDRESS": world.cluster.address}
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=200)
    assert done.stdout.split() == ["1", "1", "old", "cluster.json", "filler", "service.yaml", "1"], done
    assert done.stderr.count("No space left") >= 2 and "the head is not running" in done.stderr, done


def test_a_paste_that_never_ends(watchers):
    with socket.create_connection(("127.0.0.1", watchers.port), timeout=200) as client:
        kind = "Content-Type: application/x-www-form-urlencoded"
        client.sendall(f"POST / HTTP/1.1\r\nHost: localhost\r\n{kind}\r\nContent-Length: 99\r\n\r\ntext=".encode())
        assert watchers.get("healthz").ok
        assert client.makefile("rb").read().startswith(b"HTTP/1.1 408")


def test_top_ends_when_its_window_is_closed(world):
    with Terminal("top", "--address", world.cluster.address) as top, open(os.devnull) as nothing:
        top.expect("Nodes")
        os.dup2(nothing.fileno(), top.ours)
        wait_for(lambda: top.process.poll() is not None)
        assert top.process.returncode in (0, 1)


def test_another_cluster_comes_up_at_the_address(world, watchers):
    with world.workers.paused(), asking(world) as question:
        world.job.process.kill()
        world.cluster.close()
        watchers.until("cluster killed", watchers.is_lost)
        world.cluster = world.enter(Fragile(address=world.cluster.address))
        watchers.until("new cluster ready", watchers.is_current)
        watchers.until("new cluster shown", lambda name: watchers.nodes(name) == 1, VIEWS)
        question.type("y\n")
        assert question.status() == 1 and "another cluster now answers" in question.read()

        # The old worker's pod gets time to join, and so only one more is needed.
        wanted = driver("placement_group([{'CPU': 4}] * 2); time.sleep(FOREVER)")
        launches = watchers.changes().count("launch")
        with Running(*wanted, env={"RAY_ADDRESS": world.cluster.address}):
            wait_for(lambda: watchers.changes().count("launch") > launches, watchers.describe)
        watchers.expected = ["launch"]
        assert world.operator.groups()["cpu"]["replicas"] == 2
        # Otherwise the operator would start that worker, and wait for it.
        world.kubernetes.kubectl("delete", "raycluster", "demo")
