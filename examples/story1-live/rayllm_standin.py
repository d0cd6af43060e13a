"""Asks Ray for what ray-llm would for each model file, and loads no model."""

from pathlib import Path
from typing import Any

import ray
import yaml
from ray import serve


class Model:
    def __call__(self) -> str:
        return f"running in {ray.util.get_current_placement_group().bundle_specs}"


def router_application(args: dict[str, Any]) -> Any:
    (model,) = args["models"]
    if isinstance(model, str):
        model = yaml.safe_load((Path(__file__).parent / model).read_text())
    actor, scaling = model["deployment_config"]["ray_actor_options"], model["scaling_config"]
    worker = {"CPU": scaling["num_cpus_per_worker"], "GPU": 1, **scaling["resources_per_worker"]}
    return serve.deployment(
        Model,
        ray_actor_options=actor,
        placement_group_bundles=[{"CPU": 1, **actor["resources"]}] + [worker] * scaling["num_workers"],
        placement_group_strategy=scaling["placement_strategy"],
    ).bind()
