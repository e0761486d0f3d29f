FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    cargo build --release --locked --package keyturn-cli && cp target/release/keyturn /keyturn

FROM debian:bookworm-slim
# curl is for the health check. tini reaps whatever a command tool leaves behind.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/keyturn --shell /usr/sbin/nologin keyturn \
    && install -d -m 700 -o keyturn -g keyturn /var/lib/keyturn
COPY --from=build /keyturn /usr/local/bin/keyturn
COPY LICENSE-APACHE LICENSE-MIT /usr/share/doc/keyturn/

# Mount the project at /etc/keyturn. Its config must listen on 0.0.0.0:8470, and keep its state in the volume.
WORKDIR /etc/keyturn
VOLUME /var/lib/keyturn
USER 10001:10001
EXPOSE 8470
HEALTHCHECK --interval=10s --timeout=5s CMD ["curl", "-fsS", "http://127.0.0.1:8470/readyz"]
ENTRYPOINT ["tini", "--", "keyturn"]
CMD ["serve"]
