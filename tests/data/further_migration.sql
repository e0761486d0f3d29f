-- What a later release might do to a database with paused actions in it.
ALTER TABLE actions ADD COLUMN priority INTEGER NOT NULL DEFAULT 0;
UPDATE actions SET priority = 1 WHERE is_open = 1;
CREATE INDEX actions_by_priority ON actions (priority, seq);
