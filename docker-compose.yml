# docs/guides/cluster.md shows how to start this and how to submit a file.
name: autopu

x-autopu: &autopu
  build: .
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    db:
      condition: service_healthy
  environment: &storage
    AUTOPU_STORAGE: postgresql://autopu@db:5432/autopu
    # Outside the URL, so that it needs no escaping.
    PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}

services:
  db:
    image: postgres:15
    user: postgres
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: autopu
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    volumes:
      - studies:/var/lib/postgresql/data
    ports:
      - 127.0.0.1:${POSTGRES_PORT:-5432}:5432
    healthcheck:
      # Over TCP, which the image's temporary first-run server does not answer.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, autopu]
      interval: 2s
      timeout: 5s
      retries: 30

  worker:
    <<: *autopu
    command: [worker]
    restart: unless-stopped
    stop_grace_period: 30s

  dashboard:
    <<: *autopu
    command: [dashboard, --host, 0.0.0.0, --port, "8080"]
    restart: unless-stopped
    environment:
      <<: *storage
      AUTOPU_DASHBOARD_PASSWORD: ${AUTOPU_DASHBOARD_PASSWORD:?set AUTOPU_DASHBOARD_PASSWORD in .env}
    ports:
      - 127.0.0.1:${DASHBOARD_PORT:-8080}:8080

  # For `docker compose run`: submit, status and export, on the files in ./data.
  cli:
    <<: *autopu
    profiles: [cli]
    command: [status]
    volumes:
      - ./data:/data

volumes:
  studies:
