# For the `monitoring` profile of docker-compose.yml.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

scrape_configs:
  # Any API reports the whole service, so scrape one address and not each process.
  - job_name: eigenstream
    authorization:
      credentials_file: /metrics-token
    static_configs:
      - targets: ["api:8000"]
