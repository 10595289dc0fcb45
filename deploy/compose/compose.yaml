# quantd behind an MLflow registry, with its jobs in PostgreSQL and their files in SeaweedFS.
# It wants four secrets in a file .env beside this one; docs/team.md has the command that makes them.
# Only quantd and MLflow are published, and only on loopback.

# There is no "image": Compose builds services at once, and two builds cannot share a tag.
x-quantd: &quantd
  build:
    context: ../..
    dockerfile: deploy/Containerfile
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: quantd
  AWS_SECRET_ACCESS_KEY: ${S3_PASSWORD:?see docs/team.md}

x-stores: &stores
  <<: *s3-keys
  QUANTD_BLOBS: s3://quantd/jobs
  QUANTD_S3_ENDPOINT: http://s3:8333
  QUANTD_MLFLOW_URL: http://mlflow:5000

services:
  quantd:
    <<: *quantd
    environment:
      <<: *stores
      QUANTD_TOKEN: ${QUANTD_TOKEN:?see docs/team.md}
      QUANTD_DATABASE: postgresql://quantd@postgres/quantd
      PGPASSWORD: ${POSTGRES_PASSWORD:?see docs/team.md}
      QUANTD_MLFLOW_SECRET_FILE: /run/webhook/secret
    ports: ["127.0.0.1:8421:8421"]
    volumes: ["webhook:/run/webhook:ro"]
    # quantd sizes its work to this limit.
    mem_limit: 6g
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
    depends_on: [s3, mlflow]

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
      MLFLOW_WEBHOOK_SECRET_ENCRYPTION_KEY: ${MLFLOW_KEY:?see docs/team.md}
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
      MLFLOW_DISABLE_TELEMETRY: "true"
    ports: ["127.0.0.1:5000:5000"]
    volumes: ["mlflow:/data"]
    restart: unless-stopped

  postgres:
    image: docker.io/library/postgres:15
    environment:
      POSTGRES_USER: quantd
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see docs/team.md}
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=quantd]
      interval: 2s
      retries: 30
    volumes: ["postgres:/var/lib/postgresql/data"]
    restart: unless-stopped

  s3:
    image: docker.io/chrislusf/seaweedfs:4.18
    command:
      - server
      - -dir=/data
      - -master.volumePreallocate=false
      - -master.telemetry=false
      # Only the S3 port asks for the keys, so the others stay inside the container.
      - -ip=127.0.0.1
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
    environment: *s3-keys
    volumes: ["s3:/data"]
    restart: unless-stopped

volumes:
  webhook:
  mlflow:
  postgres:
  s3:
