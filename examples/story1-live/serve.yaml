applications:
  - name: llm
    route_prefix: /llm
    import_path: rayllm_standin:router_application
    args:
      models:
        - ./llama-2-7b.yaml
