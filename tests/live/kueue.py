"""Kueue's own manager, with the webhooks by which it suspends what it has yet to admit."""

import base64
import json
import shutil

import yaml
from apiserver import tool
from rig import free_port, wait_for

VERSION = "kueue.x-k8s.io/v1beta2"
METRICS = "/etc/kueue/metrics"


def start(kubernetes):
    folder, port, certificates = tool("kueue"), free_port(), kubernetes.folder / "kueue"
    components = folder / "config/components"
    kubernetes.install_crds(components / "crd/bases")
    certificates.mkdir()
    for part in ("crt", "key"):
        shutil.copy(kubernetes.folder / f"apiserver.{part}", certificates / f"tls.{part}")
    config = {
        "apiVersion": f"config.{VERSION}",
        "kind": "Configuration",
        "namespace": "kueue-system",
        "health": {"healthProbeBindAddress": "0"},
        "metrics": {"bindAddress": "0"},
        "webhook": {"port": port, "certDir": str(certificates)},
        "leaderElection": {"leaderElect": False},
        "internalCertManagement": {"enable": False},
        "integrations": {"frameworks": ["ray.io/rayjob", "ray.io/raycluster", "ray.io/rayservice"]},
        "featureGates": {"VisibilityOnDemand": False},
    }
    (certificates / "config.json").write_text(json.dumps(config))
    # It insists on this path, so it gets an /etc of its own.
    own_etc = f"mount -t tmpfs tmpfs /etc && mkdir -p {METRICS} && ln -s {certificates} {METRICS}/certs"
    within = "unshare", "--mount", "sh", "-c", f'{own_etc} && exec "$@"', "-"
    kubernetes.start("kueue", [*within, folder / "bin/kueue", f"--config={certificates}/config.json"])

    authority = base64.b64encode((certificates / "tls.crt").read_bytes()).decode()
    for hooks in filter(None, yaml.safe_load_all((components / "webhook/manifests.yaml").read_text())):
        hooks["webhooks"] = [hook for hook in hooks["webhooks"] if hook["rules"][0]["apiGroups"] == ["ray.io"]]
        for hook in hooks["webhooks"]:
            url = f"https://{kubernetes.host}:{port}{hook['clientConfig']['service']['path']}"
            hook["clientConfig"] = {"url": url, "caBundle": authority}
        kubernetes.apply(hooks)


def add_queue(kubernetes, name, cpus):
    def make(kind, spec, **metadata):
        return {"apiVersion": VERSION, "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}

    quotas = [{"name": "cpu", "nominalQuota": cpus}, {"name": "memory", "nominalQuota": "1Ti"}]
    group = {"coveredResources": ["cpu", "memory"], "flavors": [{"name": name, "resources": quotas}]}
    kubernetes.apply(
        make("ResourceFlavor", {}),
        make("ClusterQueue", {"namespaceSelector": {}, "resourceGroups": [group]}),
        make("LocalQueue", {"clusterQueue": name}, namespace="default"),
    )
    status = "get", "localqueue", name, "-o", "jsonpath={.status.conditions[0].status}"
    wait_for(lambda: kubernetes.kubectl(*status) == "True", lambda: kubernetes.log("kueue"))
