global:
  scrape_interval: 15s
  evaluation_interval: 30s

rule_files:
  - alerts.yml

scrape_configs:
  # The alerts and the dashboard select this job by name.
  - job_name: loopwatch
    # The name has one address for each replica, as has that of a headless Service in Kubernetes.
    dns_sd_configs:
      - names: [processor]
        type: A
        port: 6066
        refresh_interval: 15s
