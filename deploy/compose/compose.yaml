# quantd behind an MLflow registry, with its jobs in PostgreSQL and their files in MinIO.
# It wants four secrets in a file .env beside this one; docs/deploy.md has the command that makes them.
# Only quantd and MLflow are published, and only on loopback.

x-quantd: &quantd
  image: localhost/quantd
  build:
    context: ../..
    dockerfile: deploy/Containerfile
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-stores: &stores
  QUANTD_BLOBS: s3://quantd/jobs
  QUANTD_S3_ENDPOINT: http://minio:9000
  AWS_ACCESS_KEY_ID: quantd
  AWS_SECRET_ACCESS_KEY: ${MINIO_PASSWORD:?see docs/deploy.md}
  QUANTD_MLFLOW_URL: http://mlflow:5000

services:
  quantd:
    <<: *quantd
    environment:
      <<: *stores
      QUANTD_TOKEN: ${QUANTD_TOKEN:?see docs/deploy.md}
      QUANTD_DATABASE: postgresql://quantd@postgres/quantd
      PGPASSWORD: ${POSTGRES_PASSWORD:?see docs/deploy.md}
      QUANTD_MLFLOW_SECRET_FILE: /run/webhook/secret
    ports: ["127.0.0.1:8421:8421"]
    volumes: ["webhook:/run/webhook:ro"]
    stop_grace_period: 30s
    restart: unless-stopped
    depends_on:
      postgres: { condition: service_healthy }
      setup: { condition: service_completed_successfully }

  # Makes the bucket and the webhook, then ends.
  setup:
    <<: *quantd
    entrypoint: [/setup, /var/lib/quantd/secret, "http://quantd:8421"]
    environment: *stores
    volumes: ["./setup:/setup:ro", "webhook:/var/lib/quantd"]
    healthcheck: { disable: true }
    depends_on: [minio, mlflow]

  mlflow:
    image: ghcr.io/mlflow/mlflow:v3.10.1
    command:
      - mlflow
      - server
      - --host=0.0.0.0
      - --workers=1
      - --allowed-hosts=mlflow:5000,localhost:5000,127.0.0.1:5000
      - --backend-store-uri=sqlite:////data/mlflow.db
      - --artifacts-destination=/data/artifacts
    environment:
      MLFLOW_WEBHOOK_ALLOWED_SCHEMES: http,https
      MLFLOW_WEBHOOK_ALLOW_PRIVATE_IPS: "true"
      MLFLOW_WEBHOOK_CACHE_TTL: "0"
      MLFLOW_WEBHOOK_SECRET_ENCRYPTION_KEY: ${MLFLOW_KEY:?see docs/deploy.md}
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
      MLFLOW_DISABLE_TELEMETRY: "true"
    ports: ["127.0.0.1:5000:5000"]
    volumes: ["mlflow:/data"]
    restart: unless-stopped

  postgres:
    image: docker.io/library/postgres:15
    environment:
      POSTGRES_USER: quantd
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see docs/deploy.md}
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=quantd]
      interval: 2s
      retries: 30
    volumes: ["postgres:/var/lib/postgresql/data"]
    restart: unless-stopped

  minio:
    image: quay.io/minio/minio:RELEASE.2025-01-20T14-49-07Z
    command: [server, /data]
    environment:
      MINIO_ROOT_USER: quantd
      MINIO_ROOT_PASSWORD: ${MINIO_PASSWORD:?see docs/deploy.md}
      MINIO_UPDATE: "off"
      MINIO_BROWSER: "off"
    volumes: ["minio:/data"]
    restart: unless-stopped

volumes:
  webhook:
  mlflow:
  postgres:
  minio:
