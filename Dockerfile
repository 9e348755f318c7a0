FROM debian:12 AS build
# The broker needs cargo 1.75 or later, and cargo needs the certificates to fetch crates. The script installs the rest.
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates cargo-web
COPY . /src
RUN /src/scripts/package

FROM debian:12-slim
COPY --from=build /src/build/packages/halfmq_*.deb /tmp/
# Kubernetes can tell that a user is not root only by its number. A health check needs curl.
RUN groupadd --gid 10001 halfmq && useradd --uid 10001 --gid 10001 --home-dir /var/lib/halfmq --shell /usr/sbin/nologin halfmq \
    && apt-get update && apt-get install -y --no-install-recommends /tmp/halfmq_*.deb curl \
    && rm -rf /tmp/*.deb /var/lib/apt/lists/*
USER 10001:10001
VOLUME /var/lib/halfmq
# The broker refuses these addresses until it is given users, or --allow-anonymous.
ENV HALFMQ_DATA_DIR=/var/lib/halfmq HALFMQ_LISTEN=0.0.0.0:7650 HALFMQ_ADMIN_LISTEN=0.0.0.0:7651 \
    HALFMQ_ROCKETMQ_LISTEN=0.0.0.0:9876
EXPOSE 7650 7651 7652 9874 9876
ENTRYPOINT ["halfmq-broker"]
