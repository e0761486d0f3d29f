-- How many commits each process has made. A database that has fewer than a file beside the signing key says has gone back in time.
CREATE TABLE marks (
    run     INTEGER PRIMARY KEY,
    commits INTEGER NOT NULL,
    at      INTEGER NOT NULL
) STRICT;

-- The action that it was deferred from or corrects, so that an erasure finds the whole chain.
ALTER TABLE actions ADD COLUMN predecessor TEXT;
UPDATE actions SET predecessor = substr(CAST(data AS TEXT), instr(CAST(data AS TEXT), '"predecessor":"') + 15, 32)
    WHERE instr(CAST(data AS TEXT), '"predecessor":"') > 0;
CREATE INDEX actions_by_predecessor ON actions (predecessor) WHERE predecessor IS NOT NULL;

CREATE INDEX passes_by_holder ON passes (holder);

-- A search reads the documents themselves.
ALTER TABLE actions DROP COLUMN words;

-- Who has dealt with its alarm, why and when, as JSON. The ledger has the signed entry.
ALTER TABLE actions ADD COLUMN acknowledgement TEXT;

-- For counts. Its condition always holds, and keeps it from lists, which would have to sort all that it finds.
CREATE INDEX actions_counted ON actions (tenant, state, created_at) WHERE state <> '';
