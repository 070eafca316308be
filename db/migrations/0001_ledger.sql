-- History: wide rows that are written once or a few times.

CREATE TABLE conversations (
  id             uuid PRIMARY KEY,
  key            text COLLATE "C",
  role           text NOT NULL CHECK (role IN ('initiator', 'responder', 'private')),
  state          text NOT NULL,
  standard       text NOT NULL,
  host           text COLLATE "C" NOT NULL,
  partner        text COLLATE "C" NOT NULL,
  operation      text NOT NULL,
  transaction_id text COLLATE "C" NOT NULL,
  -- The digest of an accepted inbound document, for finding the same content again.
  received_sha256 text COLLATE "C",
  created_at     timestamptz NOT NULL,
  updated_at     timestamptz NOT NULL,
  deadline       timestamptz,
  -- All that no query filters by.
  detail         json COMPRESSION lz4 NOT NULL,
  CHECK (deadline IS NULL OR state NOT IN ('completed', 'failed', 'cancelled'))
) WITH (toast_tuple_target = 8160, autovacuum_vacuum_scale_factor = 0.05);
CREATE UNIQUE INDEX conversations_key ON conversations (key) WHERE key IS NOT NULL;
CREATE INDEX conversations_transaction ON conversations (transaction_id);
CREATE INDEX conversations_partner ON conversations (partner, id) WHERE partner <> '';
CREATE INDEX conversations_unfinished ON conversations (state, id) WHERE state <> 'completed';
CREATE INDEX conversations_deadline ON conversations (deadline) WHERE deadline IS NOT NULL;
CREATE INDEX conversations_content ON conversations (received_sha256, partner, created_at)
  WHERE received_sha256 IS NOT NULL;

CREATE TABLE events (
  conversation uuid NOT NULL,
  position     integer NOT NULL,
  at           timestamptz NOT NULL,
  kind         text NOT NULL,
  detail       text NOT NULL,
  PRIMARY KEY (conversation, position)
);

-- A blob without data is a file in the payload store.
CREATE TABLE blobs (
  id   uuid PRIMARY KEY,
  data bytea COMPRESSION lz4
);
ALTER TABLE blobs ALTER data SET STORAGE MAIN;

CREATE TABLE messages (
  id             uuid PRIMARY KEY,
  conversation   uuid NOT NULL,
  subject        text NOT NULL,
  fields         json NOT NULL,
  payload        uuid,
  payload_offset bigint NOT NULL,
  payload_size   bigint NOT NULL
);

CREATE TABLE revisions (
  number     bigint PRIMARY KEY,
  created_at timestamptz NOT NULL DEFAULT now(),
  document   text COMPRESSION lz4 NOT NULL,
  secrets    text[] NOT NULL
);

CREATE TABLE secrets (
  reference text PRIMARY KEY,
  sealed    bytea NOT NULL
);

-- Queues: narrow rows that come and go, vacuumed by their number of changes and not by the table's size.
-- Truncating takes an exclusive lock, which would stall commits.

CREATE TABLE listeners (
  id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  name          text COLLATE "C" NOT NULL UNIQUE,
  subject       text NOT NULL,
  description   text NOT NULL DEFAULT '',
  kind          text NOT NULL CHECK (kind IN ('certified', 'tap', 'reliable', 'unclaimed')),
  configured    boolean NOT NULL DEFAULT false,
  last_sequence bigint NOT NULL DEFAULT 0,
  backlog       bigint NOT NULL DEFAULT 0 CHECK (backlog >= 0),
  parked        bigint NOT NULL DEFAULT 0 CHECK (parked >= 0),
  lost          bigint NOT NULL DEFAULT 0,
  congested     boolean NOT NULL DEFAULT false,
  seen_at       timestamptz NOT NULL DEFAULT now()
) WITH (fillfactor = 50, vacuum_truncate = false);
CREATE INDEX listeners_congested ON listeners (id) WHERE congested;
CREATE INDEX listeners_kind ON listeners (kind) WHERE kind IN ('reliable', 'unclaimed');

CREATE TABLE deliveries (
  listener     bigint NOT NULL,
  sequence     bigint NOT NULL,
  message      uuid NOT NULL,
  conversation uuid NOT NULL,
  -- The end of its lease while a worker holds it.
  available_at timestamptz NOT NULL,
  expires_at   timestamptz,
  attempt      integer NOT NULL DEFAULT 0,
  -- The attempts that count towards parking.
  strikes      integer NOT NULL DEFAULT 0,
  tracked      boolean NOT NULL,
  parked       boolean NOT NULL DEFAULT false,
  worker       text COLLATE "C",
  reason       text,
  PRIMARY KEY (listener, parked, sequence),
  CHECK (NOT parked OR worker IS NULL)
) WITH (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 10000,
        autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false);
CREATE INDEX deliveries_worker ON deliveries (worker, listener) WHERE worker <> '';
CREATE INDEX deliveries_expiry ON deliveries (expires_at, message) WHERE expires_at IS NOT NULL;
CREATE INDEX deliveries_tracked ON deliveries (conversation) WHERE tracked;

CREATE TABLE lanes (
  name      text COLLATE "C" PRIMARY KEY,
  backlog   bigint NOT NULL,
  congested boolean NOT NULL
) WITH (fillfactor = 50, vacuum_truncate = false);
CREATE INDEX lanes_congested ON lanes (name) WHERE congested;

CREATE TABLE jobs (
  conversation uuid NOT NULL,
  kind         text NOT NULL,
  lane         text COLLATE "C" NOT NULL,
  -- The end of its lease while it is leased.
  due_at       timestamptz NOT NULL,
  attempt      integer NOT NULL DEFAULT 0,
  leased       boolean NOT NULL DEFAULT false,
  PRIMARY KEY (conversation, kind)
) WITH (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 10000,
        autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false);
CREATE INDEX jobs_due ON jobs (lane, due_at);

-- Nodes cache which listener takes which subject. They load the listeners past the last one that they know,
-- and start afresh when the epoch has changed.
CREATE TABLE routing (
  only_row      boolean PRIMARY KEY DEFAULT true CHECK (only_row),
  epoch         bigint NOT NULL,
  last_listener bigint NOT NULL
);
INSERT INTO routing (epoch, last_listener) VALUES (1, 0);

-- Commits share this lock, and a change of listeners takes it alone, so that no message is routed by a list
-- of listeners that is out of date.
CREATE FUNCTION lock_routing(alone boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF alone THEN
    PERFORM pg_advisory_xact_lock(4130, 2);
  ELSE
    PERFORM pg_advisory_xact_lock_shared(4130, 2);
  END IF;
END $$;

-- A function, so that the reads see what was committed while the lock was awaited.
CREATE FUNCTION begin_routing() RETURNS TABLE (what text, number bigint, label text) LANGUAGE plpgsql AS $$
BEGIN
  PERFORM lock_routing(false);
  RETURN QUERY
    SELECT 'epoch', epoch, '' FROM routing WHERE only_row
    UNION ALL SELECT 'last_listener', last_listener, '' FROM routing WHERE only_row
    UNION ALL SELECT 'congested_listener', id, name FROM listeners WHERE congested
    UNION ALL SELECT 'congested_lane', 0, name FROM lanes WHERE congested;
END $$;
