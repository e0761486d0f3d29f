ALTER TABLE actions DROP COLUMN words;

ALTER TABLE actions ADD COLUMN acknowledgement TEXT COLLATE "C";

CREATE INDEX actions_counted ON actions (tenant, state, created_at) INCLUDE (seq) WHERE state <> '';
