-- Order, invoice and shipment numbers, by which conversations are found.
CREATE TABLE business_keys (
  value        text COLLATE "C" NOT NULL,
  name         text NOT NULL,
  conversation uuid NOT NULL
);
CREATE INDEX business_keys_value ON business_keys (value, conversation);

-- The last control numbers given out, for each host, partner and standard. They wrap where they are written.
CREATE TABLE edi_counters (
  pair        text COLLATE "C" PRIMARY KEY,
  interchange bigint NOT NULL,
  "group"     bigint NOT NULL
) WITH (fillfactor = 50);

-- The groups and interchanges that were sent, as an acknowledgment names them.
CREATE TABLE edi_sent (
  reference    text COLLATE "C" NOT NULL,
  conversation uuid NOT NULL,
  PRIMARY KEY (reference, conversation)
);

-- Each interchange that was taken, with the file that brought it first and its place there.
CREATE TABLE edi_received (
  reference    text COLLATE "C" PRIMARY KEY,
  conversation uuid NOT NULL,
  position     integer NOT NULL,
  sha256       text NOT NULL
);
