-- A search reads the documents themselves.
ALTER TABLE actions DROP COLUMN words;

-- Who has dealt with its alarm, why and when, as JSON. The ledger has the signed entry.
ALTER TABLE actions ADD COLUMN acknowledgement TEXT;

-- For counts. Its condition always holds, and keeps it from lists, which would have to sort all that it finds.
CREATE INDEX actions_counted ON actions (tenant, state, created_at) WHERE state <> '';
