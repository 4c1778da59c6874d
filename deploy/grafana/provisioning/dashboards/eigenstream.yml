apiVersion: 1
providers:
  - name: eigenstream
    type: file
    options:
      path: /var/lib/grafana/dashboards
