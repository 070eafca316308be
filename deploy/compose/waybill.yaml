# Both nodes of compose.yaml. They share the volume /var/lib/waybill, and so the key and the payloads.
installation: ${WAYBILL_INSTALLATION}
data_dir: /var/lib/waybill
database: postgresql://waybill:${POSTGRES_PASSWORD}@postgres:5432/waybill

public:
  listen: 0.0.0.0:8443
  tls: {certificate: /var/lib/waybill/keys/tls.crt, key: /var/lib/waybill/keys/tls.key}
  url: ${WAYBILL_PUBLIC_URL}

# Without TLS, since compose.yaml publishes this port on the host's loopback only.
private:
  listen: 0.0.0.0:8080
  tls: off
  admin_token: ${WAYBILL_ADMIN_TOKEN}

bridges:
  - {kind: nats, url: "nats://nats:4222", user: waybill, password: "${NATS_PASSWORD}"}

log: json
