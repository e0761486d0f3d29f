-- The changes of ../sqlite/0002_format_2.sql, which explains them.

CREATE TABLE marks (
    run     BIGINT PRIMARY KEY,
    commits BIGINT NOT NULL,
    at      BIGINT NOT NULL
);

ALTER TABLE actions ADD COLUMN predecessor TEXT COLLATE "C";
UPDATE actions SET predecessor = substring(encode(data, 'escape') FROM '"predecessor":"([0-9a-f]{32})"')
    WHERE position('"predecessor":"'::bytea IN data) > 0;
CREATE INDEX actions_by_predecessor ON actions (predecessor) WHERE predecessor IS NOT NULL;

CREATE INDEX passes_by_holder ON passes (holder);

ALTER TABLE actions DROP COLUMN words;

ALTER TABLE actions ADD COLUMN acknowledgement TEXT COLLATE "C";

CREATE INDEX actions_counted ON actions (tenant, state, created_at) INCLUDE (seq) WHERE state <> '';
