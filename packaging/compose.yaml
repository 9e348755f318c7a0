# Three nodes on one machine, which survives a broken process or volume but not the machine. See docs/installing.md.
#
# It needs the image, and a folder `secrets` beside this file with peer.key, users.toml, cert.pem and key.pem. The user
# 10001 must be able to read them, and other users must not.
name: halfmq

x-settings: &settings
  HALFMQ_PEERS: mq1:7652,mq2:7652,mq3:7652
  HALFMQ_PEER_LISTEN: 0.0.0.0:7652
  HALFMQ_PEER_KEY_FILE: /etc/halfmq/secrets/peer.key
  HALFMQ_USERS_FILE: /etc/halfmq/secrets/users.toml
  HALFMQ_TLS_CERT: /etc/halfmq/secrets/cert.pem
  HALFMQ_TLS_KEY: /etc/halfmq/secrets/key.pem
  HALFMQ_ADMIN_HOSTS: mq1,mq2,mq3

x-node: &node
  image: halfmq
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  healthcheck:
    test: [CMD, curl, --fail, --silent, "http://127.0.0.1:7651/readyz/voter"]
    interval: 5s
    start_period: 1m

services:
  mq1:
    <<: *node
    environment: {<<: *settings, HALFMQ_PEER_ADVERTISE: "mq1:7652"}
    ports: ["127.0.0.1:7701:7650", "127.0.0.1:7901:7651"]
    volumes: ["mq1:/var/lib/halfmq", "./secrets:/etc/halfmq/secrets:ro"]
  mq2:
    <<: *node
    environment: {<<: *settings, HALFMQ_PEER_ADVERTISE: "mq2:7652"}
    ports: ["127.0.0.1:7702:7650", "127.0.0.1:7902:7651"]
    volumes: ["mq2:/var/lib/halfmq", "./secrets:/etc/halfmq/secrets:ro"]
  mq3:
    <<: *node
    environment: {<<: *settings, HALFMQ_PEER_ADVERTISE: "mq3:7652"}
    ports: ["127.0.0.1:7703:7650", "127.0.0.1:7903:7651"]
    volumes: ["mq3:/var/lib/halfmq", "./secrets:/etc/halfmq/secrets:ro"]

volumes:
  mq1:
  mq2:
  mq3:
