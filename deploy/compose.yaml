# One gate on PostgreSQL. docs/deploy.md has the steps.
name: keyturn

services:
  gate:
    image: keyturn:local
    build: ..
    depends_on:
      database:
        condition: service_healthy
    environment:
      KEYTURN_DATABASE: postgres://keyturn:${POSTGRES_PASSWORD:?set it to letters and digits}@database/keyturn
    env_file:
      - path: ${KEYTURN_PROJECT:?set it to the absolute path of the folder with keyturn.toml}/secrets.env
        required: false
    volumes:
      - ${KEYTURN_PROJECT}:/etc/keyturn:ro
      # The signing key and the high-water mark. Back up only the key: a restored mark hides a restored database.
      - state:/var/lib/keyturn
    # Plain HTTP, so only for a TLS proxy on this host.
    ports: ["127.0.0.1:8470:8470"]
    restart: unless-stopped
    # At least the longest tool `timeout`, and 10 s more.
    stop_grace_period: 90s
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  database:
    image: postgres:17
    environment:
      POSTGRES_USER: keyturn
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - database:/var/lib/postgresql/data
    # Over TCP: while it sets itself up, a temporary server answers on the socket.
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, keyturn]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  state:
  database:
