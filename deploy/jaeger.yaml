# Jaeger 2 for docker-compose.yml. It keeps the latest traces in memory, and
# loses them when it restarts.
service:
  extensions: [jaeger_storage, jaeger_query]
  pipelines:
    traces: {receivers: [otlp], processors: [batch], exporters: [jaeger_storage_exporter]}
  telemetry:
    metrics: {level: none}
extensions:
  jaeger_storage:
    backends:
      recent: {memory: {max_traces: 100000}}
  jaeger_query:
    storage: {traces: recent}
    enable_tracing: false
    http: {endpoint: "0.0.0.0:16686"}
    grpc: {endpoint: "127.0.0.1:16685"}
receivers:
  otlp:
    protocols:
      http: {endpoint: "0.0.0.0:4318"}
processors:
  batch:
exporters:
  jaeger_storage_exporter: {trace_storage: recent}
