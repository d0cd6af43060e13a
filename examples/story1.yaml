# A ray-llm service that stays DEPLOYING for ever.
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: chat
spec:
  serveConfigV2: |
    applications:
      - name: llm
        route_prefix: /
        import_path: rayllm.backend:router_application
        args:
          models:
            - deployment_config:
                ray_actor_options:
                  resources:
                    accelerator_type_a10: 0.01
              engine_config:
                model_id: llama-2-7b
                type: VLLMEngine
              scaling_config:
                num_workers: 1
                num_cpus_per_worker: 8
                num_gpus_per_worker: 1
                placement_strategy: STRICT_PACK
                resources_per_worker:
                  accelerator_type_a10: 0.01  # as in the model's own file
  rayClusterConfig:
    headGroupSpec:
      rayStartParams: {}
      template:
        spec:
          containers:
            - name: head
              image: anyscale/ray-llm:0.5.0
              resources:
                limits: {cpu: 2, memory: 8Gi}
    workerGroupSpecs:
      - groupName: gpu-group
        replicas: 1
        minReplicas: 1
        maxReplicas: 1
        rayStartParams:
          resources: '"{\"accelerator_type_t4\": 1}"'
        template:
          spec:
            containers:
              - name: worker
                image: anyscale/ray-llm:0.5.0
                resources:
                  limits: {cpu: 16, memory: 60Gi, nvidia.com/gpu: 1}
