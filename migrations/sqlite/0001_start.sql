-- Whose database this is: the deployment's name and the gate's public key.
CREATE TABLE gate (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT;

-- One row for each action, its events included. Times are Unix milliseconds.
-- The columns before `data` are copies for finding rows; the gate acts only on what `record` signs.
CREATE TABLE actions (
    seq        INTEGER PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
    tenant     TEXT NOT NULL,
    agent      TEXT NOT NULL,
    task       TEXT NOT NULL,
    tool       TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    version    INTEGER NOT NULL,
    state      TEXT NOT NULL,
    code       TEXT NOT NULL,
    is_open    INTEGER NOT NULL,
    due_at     INTEGER,
    -- One of several nodes is taking the due step. A single gate never claims.
    claimed_until INTEGER NOT NULL DEFAULT 0,
    alarm      INTEGER NOT NULL,
    -- Who else may see it: the groups asked, the voters and its child tasks, as |group:finance|person:ana|task:t1|.
    audience   TEXT,
    data       BLOB NOT NULL,
    document   BLOB NOT NULL,
    result     BLOB,
    record     BLOB NOT NULL
) STRICT;

CREATE INDEX actions_due ON actions (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX actions_open ON actions (state, seq) WHERE is_open = 1;
CREATE INDEX actions_alarmed ON actions (tenant, seq) WHERE alarm = 1;
CREATE INDEX actions_asked ON actions (tenant, seq) WHERE audience IS NOT NULL;
CREATE INDEX actions_by_agent ON actions (agent, seq);
CREATE INDEX actions_by_task ON actions (task, seq);

-- The facts that actions share, such as vetoes and revoked keys. Values are JSON.
CREATE TABLE books (
    key   TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- Bearer tokens, invites and sessions, by the hash of their secret. A row counts only if the gate signed its proof.
CREATE TABLE passes (
    sha256     TEXT PRIMARY KEY,
    kind       TEXT NOT NULL,
    holder     TEXT NOT NULL,
    -- What was spent to get it, which cannot be spent again.
    spent      TEXT UNIQUE,
    expires_at INTEGER,
    proof      TEXT NOT NULL
) STRICT;

CREATE INDEX passes_expiring ON passes (expires_at) WHERE expires_at IS NOT NULL;

CREATE TABLE enrolments (
    key    TEXT PRIMARY KEY,
    person TEXT NOT NULL,
    proof  TEXT NOT NULL
) STRICT;

CREATE INDEX enrolments_by_person ON enrolments (person);
