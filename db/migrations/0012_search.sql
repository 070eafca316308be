-- Search finds the numbers inside a value.

-- For each of the first four numbers in `value`, its digits alone and with the letters before them: order_PO-4711.xml
-- gives 4711 and po4711. The suffix chr(1) marks a term as a part of its value. A UUID holds no numbers worth finding.
CREATE FUNCTION partial_search_terms(value text) RETURNS SETOF text LANGUAGE sql IMMUTABLE AS $$
  SELECT term || chr(1)
  FROM (SELECT regexp_matches(regexp_replace(lower(left(value, 200) COLLATE "C"),
                                             '[0-9a-f]{8}-(?:[0-9a-f]{4}-){3}[0-9a-f]{12}', '.', 'g'),
                              '(?:[a-z]+[-_ ]?)?[0-9]{2,}', 'g') LIMIT 4) matches (match),
       unnest(ARRAY[search_term(match[1]), ltrim(match[1], 'abcdefghijklmnopqrstuvwxyz-_ ')]) term
  WHERE term <> search_term(value)
$$;

CREATE OR REPLACE FUNCTION search_terms_of(transaction_id text, detail json) RETURNS SETOF text
LANGUAGE sql IMMUTABLE AS $$
  SELECT DISTINCT term
  FROM (SELECT detail #>> '{request,document,fileName}' OFFSET 0) request (file_name),
       LATERAL (SELECT unnest(ARRAY[search_term(transaction_id), search_term(file_name),
                                    search_term(detail #>> '{request,messageID}')])
                UNION ALL SELECT * FROM partial_search_terms(transaction_id)
                          -- Saves the regular expressions for a generated id.
                          WHERE transaction_id NOT LIKE '________-____-____-____-____________'
                UNION ALL SELECT * FROM partial_search_terms(file_name) WHERE file_name IS NOT NULL) terms (term)
  WHERE term <> ''
$$;

CREATE FUNCTION index_business_keys() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO search_terms SELECT DISTINCT term, conversation FROM inserted, partial_search_terms(value) term;
  RETURN NULL;
END $$;
CREATE TRIGGER index_business_keys AFTER INSERT ON business_keys REFERENCING NEW TABLE AS inserted
  FOR EACH STATEMENT EXECUTE FUNCTION index_business_keys();

CREATE FUNCTION unindex_business_keys() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM search_terms s USING removed r, partial_search_terms(r.value) known
  WHERE s.term = known COLLATE "C" AND s.conversation = r.conversation;
  RETURN NULL;
END $$;
CREATE TRIGGER unindex_business_keys AFTER DELETE ON business_keys REFERENCING OLD TABLE AS removed
  FOR EACH STATEMENT EXECUTE FUNCTION unindex_business_keys();

DROP INDEX search_terms_term;
TRUNCATE search_terms;
INSERT INTO search_terms SELECT term, id FROM conversations, search_terms_of(transaction_id, detail) term;
INSERT INTO search_terms SELECT DISTINCT term, conversation FROM business_keys, partial_search_terms(value) term;
CREATE INDEX search_terms_term ON search_terms (term, conversation);

-- The overview counts the same rows that its lists select.

-- A partner's acknowledgment opens no conversation, so a responder's conversation of such a type holds ours.
-- It takes only columns of the index conversations_kind.
CREATE FUNCTION conversation_direction(role text, standard text, operation text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN CASE WHEN role = 'private' THEN 'private'
            WHEN role = 'initiator' THEN 'outbound'
            WHEN standard LIKE 'EDI-%' AND split_part(operation, '/', -1) IN ('997', '999', 'TA1', 'CONTRL')
              THEN 'outbound'
            ELSE 'inbound' END;

-- When each conversation that is in the state failed entered it. Later events move `updated_at`.
CREATE TABLE failures (
  conversation uuid PRIMARY KEY,
  at           timestamptz NOT NULL
);
CREATE INDEX failures_at ON failures (at, conversation);
INSERT INTO failures
SELECT id, coalesce((SELECT max(at) FROM events WHERE conversation = c.id AND kind = 'failed'), updated_at)
FROM conversations c WHERE state = 'failed';

TRUNCATE traffic;
ALTER TABLE traffic DROP CONSTRAINT traffic_pkey, DROP failed, ADD direction text COLLATE "C" NOT NULL,
  ADD PRIMARY KEY (at, role, direction, writer);
INSERT INTO traffic (at, role, direction, writer, started)
SELECT date_bin('5 min', created_at, 'epoch'), role, conversation_direction(role, standard, operation), 0, count(*)
FROM conversations GROUP BY 1, 2, 3;

CREATE OR REPLACE FUNCTION note_openings() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  WITH indexed AS (
    INSERT INTO search_terms SELECT term, id FROM opened, search_terms_of(transaction_id, detail) term),
  failed AS (INSERT INTO failures SELECT id, updated_at FROM opened WHERE state = 'failed')
  INSERT INTO traffic AS t (at, role, direction, writer, started)
  SELECT date_bin('5 min', created_at, 'epoch'), role, conversation_direction(role, standard, operation),
         pg_backend_pid(), count(*)
  FROM opened GROUP BY 1, 2, 3
  ON CONFLICT (at, role, direction, writer) DO UPDATE SET started = t.started + excluded.started;
  RETURN NULL;
END $$;

-- A late receipt takes a conversation out of the state failed again.
CREATE OR REPLACE FUNCTION note_failure() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM failures WHERE conversation = new.id;
  INSERT INTO failures SELECT new.id, new.updated_at WHERE new.state = 'failed';
  RETURN NULL;
END $$;
CREATE OR REPLACE TRIGGER note_failure AFTER UPDATE ON conversations
  FOR EACH ROW WHEN ((new.state = 'failed') <> (old.state = 'failed')) EXECUTE FUNCTION note_failure();

CREATE FUNCTION uncount_conversations() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM failures WHERE conversation = ANY(ARRAY(SELECT id FROM removed WHERE state = 'failed'));
  INSERT INTO traffic AS t (at, role, direction, writer, started)
  SELECT date_bin('5 min', created_at, 'epoch'), role, conversation_direction(role, standard, operation),
         pg_backend_pid(), -count(*)
  FROM removed GROUP BY 1, 2, 3
  ON CONFLICT (at, role, direction, writer) DO UPDATE SET started = t.started + excluded.started;
  RETURN NULL;
END $$;
CREATE TRIGGER uncount_conversations AFTER DELETE ON conversations REFERENCING OLD TABLE AS removed
  FOR EACH STATEMENT EXECUTE FUNCTION uncount_conversations();
