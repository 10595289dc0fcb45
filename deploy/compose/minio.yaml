# For an installation whose job files are already in MinIO: runs MinIO, on its volume, as the S3 server.
# docs/deploy.md has the steps.
services:
  s3:
    image: quay.io/minio/minio:RELEASE.2025-01-20T14-49-07Z
    command: [server, /data, "--address=:8333"]
    environment:
      MINIO_ROOT_USER: quantd
      MINIO_ROOT_PASSWORD: ${S3_PASSWORD:?see docs/deploy.md}
      MINIO_UPDATE: "off"
      MINIO_BROWSER: "off"
    volumes: ["minio:/data"]

volumes:
  minio:
