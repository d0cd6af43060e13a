# Two applications that share an anchor.
target_capacity: 50
applications:
  - name: chat
    import_path: main:app
    runtime_env: &env
      env_vars: {MODE: "fast"}  # a comment
    deployments:
      - name: Model
        num_replicas: auto
        max_replicas_per_node: 2
        autoscaling_config: {min_replicas: 1, initial_replicas: 2, max_replicas: 4}
        gang_scheduling_config: {gang_size: 2, gang_placement_strategy: PACK}
        ray_actor_options:
          num_cpus: 2
          num_gpus: 0.5
          memory: 1000000000
          accelerator_type: A10G
          label_selector: {zone: "in(a,b)"}
          resources: {custom: 1}
      - name: Wide
        num_replicas: 2
        placement_group_strategy: STRICT_SPREAD
        placement_group_bundles:
          - {CPU: 1}
          - GPU: 1
            accelerator_type:A10G: 0.001
  - name: llm
    import_path: ray.serve.llm:build_openai_app
    runtime_env:
      <<: *env
    args:
      note: |
        two
        lines
      llm_configs:
        - model_loading_config: {model_id: small}
          accelerator_type: L4
          engine_kwargs: {tensor_parallel_size: 2, pipeline_parallel_size: 1, data_parallel_size: 1}
          placement_group_config: {bundles: [{GPU: 1}, {GPU: 1}], strategy: PACK}
          deployment_config: {autoscaling_config: {min_replicas: 1, max_replicas: 2}}
