global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yaml

scrape_configs:
  - job_name: platewise
    static_configs:
      - targets: [triton:8002]
