-- `name_history` maps the storage names of renamed hosts and partners to their names, as JSON.
-- `from_file` is set if `waybill apply` stored the revision, or found its file equal to it.
ALTER TABLE revisions ADD name_history text NOT NULL DEFAULT '{}', ADD from_file boolean NOT NULL DEFAULT false;
-- The command line authenticates with a token, so an author who is a user worked in the console.
UPDATE revisions SET from_file = author NOT IN (SELECT name FROM users);

-- Has a row if the database was ever restored from a backup.
CREATE TABLE restore_state (
  only_row        boolean PRIMARY KEY DEFAULT true CHECK (only_row),
  suspended       boolean NOT NULL,
  -- How many EDI control numbers all restores together have skipped.
  skipped_numbers bigint NOT NULL
);

-- A counter skips when it is next used. That also covers a counter that the backup did not have yet, and one
-- that `first_control_number` raises.
ALTER TABLE edi_counters ADD skipped_numbers bigint NOT NULL DEFAULT 0;

CREATE FUNCTION skip_control_numbers() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
  gap bigint := coalesce((SELECT skipped_numbers FROM restore_state WHERE only_row), 0) - new.skipped_numbers;
BEGIN
  new.interchange := new.interchange + gap;
  new."group" := new."group" + gap;
  new.skipped_numbers := new.skipped_numbers + gap;
  RETURN new;
END $$;
CREATE TRIGGER skip_control_numbers BEFORE INSERT OR UPDATE ON edi_counters
  FOR EACH ROW EXECUTE FUNCTION skip_control_numbers();
