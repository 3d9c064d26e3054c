# docker compose -f deploy/compose.yaml up --build
name: platewise

services:
  triton:
    image: platewise:0.1.0
    pull_policy: build
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      # Passed on if it is set. Without it, nobody can open the operator's endpoints.
      - PLATEWISE_OPERATOR_KEY
    # Inference has no authentication, so these stay on loopback. Put your gateway in front.
    ports:
      - 127.0.0.1:8000:8000
      - 127.0.0.1:8001:8001
    volumes:
      - engines:/engines
    read_only: true
    tmpfs:
      - /tmp
    # Photos reach the Python steps through shared memory, and the default is 64 MB.
    shm_size: 2gb
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]
    init: true
    stop_grace_period: 45s
    restart: unless-stopped
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]

  prometheus:
    image: prom/prometheus:v3.5.0
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./helm/platewise/rules.yaml:/etc/prometheus/rules.yaml:ro
      - metrics:/prometheus
    restart: unless-stopped

volumes:
  engines:
  metrics:
