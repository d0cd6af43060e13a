"""A container's environment and volumes, from the objects that its pod names."""

import base64
import re
from pathlib import Path


class Missing(Exception):
    """A Secret or a ConfigMap is not there yet."""


def expand(text, env):
    return re.sub(r"\$\$|\$\((\w+)\)", lambda found: env.get(found[1], found[0]) if found[1] else "$", text)


class Inputs:
    def __init__(self, api, pod, address, folder):
        self.api, self.pod, self.address, self.folder = api, pod, address, folder
        self.namespace = pod["metadata"]["namespace"]

    def data(self, plural, name, is_optional=False):
        found = self.api.get(self.namespace, plural, name)
        if not found and not is_optional:
            raise Missing(f'{plural[:-1]} "{name}" not found')
        data = (found or {}).get("data", {})
        return {key: base64.b64decode(text).decode() for key, text in data.items()} if plural == "secrets" else data

    def field(self, path):
        if path == "status.podIP":
            return self.address
        if keyed := re.fullmatch(r"metadata\.(\w+)\['(.*)'\]", path):
            return self.pod["metadata"].get(keyed[1], {}).get(keyed[2], "")
        section, name = path.split(".")
        return self.pod[section].get(name, "")

    def env(self, container):
        env = {}
        for variable in container.get("env", []):
            source = variable.get("valueFrom", {})
            if "fieldRef" in source:
                env[variable["name"]] = self.field(source["fieldRef"]["fieldPath"])
            elif key := source.get("secretKeyRef"):
                if value := self.data("secrets", key["name"], key.get("optional")).get(key["key"]):
                    env[variable["name"]] = value
            else:
                env[variable["name"]] = expand(variable.get("value", ""), env)
        return env

    def mounts(self, container):
        volumes = {volume["name"]: volume for volume in self.pod["spec"].get("volumes", [])}
        return {mount["mountPath"]: self.volume(volumes[mount["name"]]) for mount in container.get("volumeMounts", [])}

    def volume(self, volume):
        """Returns the volume's folder, or None for one in memory."""
        if volume.get("emptyDir", {}).get("medium") == "Memory":
            return None
        folder = self.folder / "volumes" / volume["name"]
        if claim := volume.get("persistentVolumeClaim"):
            bound = self.api.get(self.namespace, "persistentvolumeclaims", claim["claimName"])["spec"]["volumeName"]
            folder = Path(self.api.call("GET", f"/api/v1/persistentvolumes/{bound}")["spec"]["hostPath"]["path"])
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o777)
        for source in volume.get("projected", {}).get("sources", [volume]):
            for name, text in self.files(source).items():
                (folder / name).write_text(text)
                (folder / name).chmod(0o644)
        return str(folder)

    def files(self, source):
        if token := source.get("serviceAccountToken"):
            account = self.pod["spec"]["serviceAccountName"]
            path = f"/api/v1/namespaces/{self.namespace}/serviceaccounts/{account}/token"
            issued = self.api.call("POST", path, {"spec": {"expirationSeconds": 7200}})
            if not issued:
                raise Missing(f'serviceaccount "{account}" not found')
            return {token["path"]: issued["status"]["token"]}
        if "downwardAPI" in source:
            return {item["path"]: self.field(item["fieldRef"]["fieldPath"]) for item in source["downwardAPI"]["items"]}
        if secret := source.get("secret"):
            return self.data("secrets", secret.get("secretName") or secret["name"], secret.get("optional"))
        if config := source.get("configMap"):
            return self.data("configmaps", config["name"], config.get("optional"))
        return {}
