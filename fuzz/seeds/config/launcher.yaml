provider: {type: gcp}
max_workers: 6
idle_timeout_minutes: 5
head_node_type: head
head_start_ray_commands: ["ray start --head --num-cpus=0"]
available_node_types:
  head: {resources: {CPU: 0}}
  gpu:
    min_workers: 1
    max_workers: 4
    labels: {zone: a}
    resources: {CPU: 8, GPU: 2, custom: 1}
    node_config: {InstanceType: g5.xlarge, guestAccelerators: [{acceleratorType: nvidia-tesla-t4}]}
---
import_path: main:app
deployments:
  - {name: A, num_replicas: 3, ray_actor_options: {num_gpus: 1}}
