-- Whose database this is: the deployment's name, the gate's first public key, and each key's successor.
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
    -- While it awaits approval: whom it waits for, and until when.
    queue      TEXT,
    deadline   INTEGER NOT NULL,
    -- What a search looks in, in lower case.
    words      TEXT NOT NULL,
    -- The gate's signed word that its arguments and result were erased.
    erasure    TEXT,
    data       BLOB NOT NULL,
    document   BLOB NOT NULL,
    result     BLOB,
    record     BLOB NOT NULL
) STRICT;

CREATE INDEX actions_due ON actions (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX actions_open ON actions (state, seq) WHERE is_open = 1;
CREATE INDEX actions_stopped ON actions (state, seq)
    WHERE state IN ('failed', 'returned', 'expired', 'blocked', 'rejected', 'cancelled', 'superseded');
CREATE INDEX actions_alarmed ON actions (tenant, seq) WHERE alarm = 1;
CREATE INDEX actions_asked ON actions (tenant, seq) WHERE audience IS NOT NULL;
CREATE INDEX actions_waiting ON actions (tenant, queue, deadline, seq) WHERE queue IS NOT NULL;
CREATE INDEX actions_decided ON actions (tenant, seq) WHERE audience IS NOT NULL AND queue IS NULL;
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

-- Notices that are still to be sent. A lane is one webhook, or one person's mail on one topic.
CREATE TABLE outbox (
    seq        INTEGER PRIMARY KEY,
    lane       TEXT NOT NULL,
    attempts   INTEGER NOT NULL DEFAULT 0,
    created_at INTEGER NOT NULL,
    body       TEXT NOT NULL
) STRICT;
CREATE INDEX outbox_by_lane ON outbox (lane, attempts, seq);

-- When a lane may next send. That one time is its sender's lease, its back-off and its pacing.
CREATE TABLE lanes (
    lane       TEXT PRIMARY KEY,
    not_before INTEGER NOT NULL,
    rested_at  INTEGER NOT NULL,
    pause      INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- What is still to be appended to a ledger. A row counts only with the gate's proof.
CREATE TABLE unlisted (
    seq   INTEGER PRIMARY KEY,
    entry TEXT NOT NULL,
    proof BLOB
) STRICT;

-- Each tenant's ledger. `nodes` has the hashes of the perfect subtrees that end with this event, smallest first.
CREATE TABLE ledger (
    tenant     TEXT NOT NULL,
    seq        INTEGER NOT NULL,
    listed_at  INTEGER NOT NULL,
    action_seq INTEGER,
    event      BLOB NOT NULL,
    nodes      BLOB NOT NULL,
    PRIMARY KEY (tenant, seq)
) STRICT, WITHOUT ROWID;
CREATE INDEX ledger_by_action ON ledger (action_seq) WHERE action_seq IS NOT NULL;

CREATE TABLE ledger_heads (
    tenant     TEXT PRIMARY KEY,
    checkpoint BLOB NOT NULL
) STRICT, WITHOUT ROWID;

-- Counts for the console's charts, kept as the ledger grows.
CREATE TABLE tallies (
    tenant TEXT NOT NULL,
    hour   INTEGER NOT NULL,
    name   TEXT NOT NULL,
    total  INTEGER NOT NULL,
    PRIMARY KEY (tenant, hour, name)
) STRICT, WITHOUT ROWID;

-- Every policy that has been in force, by its hash.
CREATE TABLE policies (
    sha256 TEXT PRIMARY KEY,
    source BLOB NOT NULL
) STRICT;
