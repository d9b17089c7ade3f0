# Two daemons that share one PostgreSQL database. docs/serving.md says how to use it.
name: sessiond

x-daemon: &daemon
  build:
    context: ..
    dockerfile: container/Containerfile
  command: ["--allow-host", "${SESSIOND_PUBLIC_HOST:-localhost}"]
  environment:
    SESSIOND_WEB_TOKEN: ${SESSIOND_WEB_TOKEN:?set it to a long secret}
    SESSIOND_STORE: postgres
    SESSIOND_POSTGRES_URL: postgresql://sessiond:${POSTGRES_PASSWORD:?set it to letters and digits}@database/sessiond
  depends_on:
    database:
      condition: service_healthy
  # It reaps the processes that an action leaves behind.
  init: true
  restart: unless-stopped
  # Requests have 20 seconds to finish, and the daemon then has 30 to stop.
  stop_grace_period: 60s

services:
  database:
    image: postgres:17
    environment:
      POSTGRES_USER: sessiond
      POSTGRES_DB: sessiond
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to letters and digits}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that sets up a new database answers on its socket alone.
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "sessiond"]
      interval: 5s
      start_period: 60s
    restart: unless-stopped

  # Each daemon has a name that lasts, and a volume of its own for its caches.
  # The ports are on loopback, for a TLS proxy on this machine.
  first:
    <<: *daemon
    hostname: first
    ports: ["127.0.0.1:8377:8377"]
    volumes: ["first:/data"]

  second:
    <<: *daemon
    hostname: second
    ports: ["127.0.0.1:8378:8377"]
    volumes: ["second:/data"]

volumes:
  database:
  first:
  second:
