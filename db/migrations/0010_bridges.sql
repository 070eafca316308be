-- `timeouts` counts the leases that expired. An `isolated` delivery is the only one that its worker holds.
ALTER TABLE deliveries
  ADD COLUMN timeouts integer NOT NULL DEFAULT 0,
  ADD COLUMN isolated boolean NOT NULL DEFAULT false;
CREATE INDEX deliveries_isolated ON deliveries (listener, worker) WHERE isolated;

-- The ids assigned to broker messages that have none, until the broker has their acknowledgments.
CREATE TABLE bridge_receipts (
  id           uuid PRIMARY KEY,
  bridge       text COLLATE "C" NOT NULL,
  digest       text COLLATE "C" NOT NULL,
  connection   uuid NOT NULL,
  acknowledged boolean NOT NULL,
  updated_at   timestamptz NOT NULL
) WITH (vacuum_truncate = false);
CREATE INDEX bridge_receipts_digest ON bridge_receipts (bridge, digest);
