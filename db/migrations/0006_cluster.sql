-- What all nodes must have in common, besides the key.
CREATE TABLE installation (
  only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
  -- prefix.installation
  root     text NOT NULL,
  -- The payload store holds the same id.
  store    uuid NOT NULL
);

-- Each node writes its row anew once a second, so none has to outlast a crash of the server.
CREATE UNLOGGED TABLE nodes (
  id         uuid PRIMARY KEY,
  name       text NOT NULL,
  version    text NOT NULL,
  state      text NOT NULL CHECK (state IN ('joining', 'active', 'draining')),
  revision   bigint NOT NULL,
  -- What it can do of the work that one node does for all.
  duties     text[] NOT NULL,
  -- The last joining node whose note it looked for in its payload store, and whether that was there.
  witnessed  uuid NOT NULL,
  found_note boolean NOT NULL,
  started_at timestamptz NOT NULL,
  seen_at    timestamptz NOT NULL,
  -- Holds the advisory lock (4131, backend), which so ends with the node's process.
  backend    integer NOT NULL
) WITH (fillfactor = 20, vacuum_truncate = false);

-- How many of `wanted` jobs may be leased, if the lane may have `most` leased over all nodes. A function, so
-- that the count sees what was committed while the lock was awaited.
CREATE FUNCTION lane_room(name text, wanted integer, most integer, at timestamptz, until timestamptz)
RETURNS integer LANGUAGE plpgsql AS $$
BEGIN
  PERFORM pg_advisory_xact_lock(4132, hashtext(name));
  RETURN greatest(0, least(wanted, most - (
    SELECT count(*) FROM jobs WHERE lane = name AND due_at > at AND due_at <= until + interval '5 s' AND leased)));
END $$;
