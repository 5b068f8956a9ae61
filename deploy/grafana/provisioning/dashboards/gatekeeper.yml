apiVersion: 1
providers:
  - name: gatekeeper
    type: file
    options:
      path: /etc/grafana/dashboards
