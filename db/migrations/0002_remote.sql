-- Folders and mailboxes that are polled, each by the node that holds its lease.
CREATE TABLE polls (
  source     text COLLATE "C" PRIMARY KEY,
  holder     uuid NOT NULL,
  held_until timestamptz NOT NULL,
  polled_at  timestamptz,
  trouble    text NOT NULL DEFAULT '',
  failing    boolean NOT NULL DEFAULT false
) WITH (fillfactor = 50, vacuum_truncate = false);

-- What has been dealt with and is still on the server. It spares a download; the keys of conversations are
-- what keeps anything from being delivered twice.
CREATE TABLE polled_items (
  source text COLLATE "C" NOT NULL,
  name   bytea NOT NULL,
  glance bytea NOT NULL,
  stamp  text NOT NULL,
  sha256 text NOT NULL,
  PRIMARY KEY (source, name)
);

-- An upload notes the name that it is about to use. No two use the same at once, and a retry knows where to look.
ALTER TABLE jobs ADD place text COLLATE "C", ADD place_part integer, ADD place_name text, ADD place_size bigint;
CREATE UNIQUE INDEX jobs_place ON jobs (place) WHERE place IS NOT NULL;

-- Finds what runs out of time behind a pause or a closed window, without reading the whole queue.
CREATE INDEX conversations_send_by ON conversations (((detail ->> 'sendBy')::bigint))
  WHERE state = 'pending' AND detail ->> 'sendBy' IS NOT NULL;
