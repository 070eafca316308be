-- A mark is the first half of an HMAC-SHA256 under a key that the database does not have.

-- The link of its last event, the mark of the row, and the ids of the blobs that it holds.
ALTER TABLE conversations ADD proof bytea;
-- The mark of the event and of the link before it.
ALTER TABLE events ADD link bytea;
ALTER TABLE admin_events ADD mark bytea;
-- `users` counts the conversations that hold it.
ALTER TABLE blobs ADD mark bytea, ADD users integer NOT NULL DEFAULT 1;

-- One row for each commit, until it is sealed. A head is a conversation's id, with the position and the link
-- of its last event; or an admin event's number and mark.
CREATE TABLE unsealed (
  number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  heads  bytea NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 10000,
        autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false);
ALTER TABLE unsealed ALTER heads SET STORAGE EXTERNAL;

-- Retention takes heads out, and removes a checkpoint that has none left by making the next follow another.
CREATE TABLE checkpoints (
  number   bigint PRIMARY KEY,
  follows  bigint NOT NULL,
  at       timestamptz NOT NULL,
  heads    bytea NOT NULL,
  mark     bytea NOT NULL,
  -- Its conversations have no payloads left for retention to remove.
  stripped boolean NOT NULL DEFAULT false
);
ALTER TABLE checkpoints ALTER heads SET STORAGE EXTERNAL;
CREATE INDEX checkpoints_unstripped ON checkpoints (number) WHERE NOT stripped;

-- Keeps a node with the wrong key from writing marks that no other can verify.
CREATE TABLE audit_key (
  only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
  mark     bytea NOT NULL
);

-- Lets one node at a time send an alert.
CREATE TABLE turns (
  name  text COLLATE "C" PRIMARY KEY,
  until timestamptz NOT NULL
);
