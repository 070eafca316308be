-- The fingerprint of an accepted S/MIME envelope, which identifies it under any Message-ID and transport.
ALTER TABLE conversations ADD replay_key text COLLATE "C";
CREATE UNIQUE INDEX conversations_replay_key ON conversations (replay_key) WHERE replay_key IS NOT NULL;
