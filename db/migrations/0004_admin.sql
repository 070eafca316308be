-- Who may use the private port. Tokens and sessions are kept as the SHA-256 of their secrets.

CREATE TABLE users (
  name       text COLLATE "C" PRIMARY KEY,
  role       text NOT NULL CHECK (role IN ('viewer', 'operator', 'admin')),
  password   text NOT NULL,
  created_at timestamptz NOT NULL
);

CREATE TABLE tokens (
  name       text COLLATE "C" PRIMARY KEY,
  digest     text COLLATE "C" NOT NULL UNIQUE,
  role       text CHECK (role IN ('viewer', 'operator', 'admin')),
  subjects   text[] NOT NULL,
  created_at timestamptz NOT NULL,
  created_by text NOT NULL,
  expires_at timestamptz,
  CHECK ((role IS NULL) = (cardinality(subjects) > 0))
);

CREATE TABLE sessions (
  digest      text COLLATE "C" PRIMARY KEY,
  user_name   text COLLATE "C" REFERENCES users ON DELETE CASCADE,
  token_name  text COLLATE "C" REFERENCES tokens ON DELETE CASCADE,
  -- Binds a session to the admin_token with which it was opened.
  admin_proof text,
  expires_at  timestamptz NOT NULL,
  CHECK (num_nonnulls(user_name, token_name, admin_proof) = 1)
);
CREATE INDEX sessions_expiry ON sessions (expires_at);

CREATE TABLE sign_in_attempts (
  key        text COLLATE "C" PRIMARY KEY,
  attempts   integer NOT NULL,
  expires_at timestamptz NOT NULL
);
CREATE INDEX sign_in_attempts_expiry ON sign_in_attempts (expires_at);

-- What admins did. Rows are only ever added.
CREATE TABLE admin_events (
  number  bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  at      timestamptz NOT NULL,
  actor   text NOT NULL,
  address text NOT NULL,
  action  text NOT NULL,
  target  text NOT NULL,
  -- Of the HTTP response.
  status  integer NOT NULL,
  detail  text NOT NULL
);

ALTER TABLE revisions ADD author text NOT NULL DEFAULT '', ADD changes text[] NOT NULL DEFAULT '{}';

-- Search. Terms are written once, whereas an index on conversations is paid again with each change of state.

CREATE TABLE search_terms (
  term         text COLLATE "C" NOT NULL,
  conversation uuid NOT NULL
);
CREATE INDEX search_terms_term ON search_terms (term, conversation);

CREATE FUNCTION search_term(words text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN left(translate(lower(words COLLATE "C"), ' -_<>', ''), 200);

-- "PO-4711" is also found by 4711.
CREATE FUNCTION search_terms_of(transaction_id text, detail json) RETURNS SETOF text LANGUAGE sql IMMUTABLE AS $$
  SELECT DISTINCT term FROM unnest(ARRAY[
    search_term(transaction_id), substring(search_term(transaction_id) FROM '^[a-z]+([0-9]{3,})$'),
    search_term(detail #>> '{request,document,fileName}'), search_term(detail #>> '{request,messageID}')]) term
  WHERE term <> ''
$$;

DROP INDEX business_keys_value, conversations_transaction, conversations_partner;
CREATE INDEX business_keys_term ON business_keys ((search_term(value) COLLATE "C"), conversation);
CREATE INDEX conversations_kind ON conversations (partner, role, standard, operation, id);

-- Counts for the charts. Each connection has rows of its own, so that nodes never wait for each other.
CREATE TABLE traffic (
  at      timestamptz NOT NULL,
  role    text COLLATE "C" NOT NULL,
  writer  integer NOT NULL,
  started bigint NOT NULL,
  failed  bigint NOT NULL,
  PRIMARY KEY (at, role, writer)
) WITH (fillfactor = 70);

CREATE FUNCTION note_openings() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  WITH indexed AS (
    INSERT INTO search_terms SELECT term, id FROM opened, search_terms_of(transaction_id, detail) term)
  INSERT INTO traffic AS t
  SELECT date_bin('5 min', created_at, 'epoch'), role, pg_backend_pid(), count(*),
         count(*) FILTER (WHERE state = 'failed')
  FROM opened GROUP BY 1, 2
  ON CONFLICT (at, role, writer) DO UPDATE
  SET started = t.started + excluded.started, failed = t.failed + excluded.failed;
  RETURN NULL;
END $$;
CREATE TRIGGER note_openings AFTER INSERT ON conversations REFERENCING NEW TABLE AS opened
  FOR EACH STATEMENT EXECUTE FUNCTION note_openings();

CREATE FUNCTION note_failure() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO traffic AS t VALUES (date_bin('5 min', new.updated_at, 'epoch'), new.role, pg_backend_pid(), 0, 1)
  ON CONFLICT (at, role, writer) DO UPDATE SET failed = t.failed + 1;
  RETURN NULL;
END $$;
CREATE TRIGGER note_failure AFTER UPDATE ON conversations
  FOR EACH ROW WHEN (new.state = 'failed' AND old.state <> 'failed') EXECUTE FUNCTION note_failure();

CREATE FUNCTION forget_terms() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM search_terms s USING removed r, search_terms_of(r.transaction_id, r.detail) known
  WHERE s.term = known COLLATE "C" AND s.conversation = r.id;
  RETURN NULL;
END $$;
CREATE TRIGGER forget_terms AFTER DELETE ON conversations REFERENCING OLD TABLE AS removed
  FOR EACH STATEMENT EXECUTE FUNCTION forget_terms();

INSERT INTO search_terms SELECT term, id FROM conversations, search_terms_of(transaction_id, detail) term;
