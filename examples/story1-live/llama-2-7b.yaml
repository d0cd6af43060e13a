deployment_config:
  ray_actor_options:
    resources:
      accelerator_type_a10: 0.01
engine_config:
  model_id: llama-2-7b
scaling_config:
  num_workers: 1
  num_cpus_per_worker: 8
  placement_strategy: STRICT_PACK
  resources_per_worker:
    accelerator_type_a10: 0.01
