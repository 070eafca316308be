-- The size and conversation of a delivered file identify the delivery if the file grows later. `nonce` makes the key
-- of a delivery unique on a server that reports no modification times.
ALTER TABLE polled_items ADD size bigint, ADD conversation uuid, ADD nonce text NOT NULL DEFAULT '';
UPDATE polled_items SET size = substring(stamp FROM '^(\d+) bytes of ')::bigint WHERE stamp ~ '^\d+ bytes of ';

-- What the server has confirmed of an upload, so that a retry neither repeats it nor takes it for delivered.
ALTER TABLE jobs ADD place_stage text, ADD place_repeated boolean;
