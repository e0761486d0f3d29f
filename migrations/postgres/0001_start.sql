-- The tables of ../sqlite/0001_start.sql, which explains them. Text sorts by its bytes, as it does there.
CREATE TABLE gate (
    name  TEXT COLLATE "C" PRIMARY KEY,
    value TEXT COLLATE "C" NOT NULL
);

CREATE TABLE actions (
    seq        BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id         TEXT COLLATE "C" NOT NULL UNIQUE,
    tenant     TEXT COLLATE "C" NOT NULL,
    agent      TEXT COLLATE "C" NOT NULL,
    task       TEXT COLLATE "C" NOT NULL,
    tool       TEXT COLLATE "C" NOT NULL,
    created_at BIGINT NOT NULL,
    version    BIGINT NOT NULL,
    state      TEXT COLLATE "C" NOT NULL,
    code       TEXT COLLATE "C" NOT NULL,
    is_open    BIGINT NOT NULL,
    due_at     BIGINT,
    claimed_until BIGINT NOT NULL DEFAULT 0,
    alarm      BIGINT NOT NULL,
    audience   TEXT COLLATE "C",
    queue      TEXT COLLATE "C",
    deadline   BIGINT NOT NULL,
    words      TEXT COLLATE "C" NOT NULL,
    erasure    TEXT COLLATE "C",
    data       BYTEA NOT NULL,
    document   BYTEA NOT NULL,
    result     BYTEA,
    record     BYTEA NOT NULL
    -- A usual row stays whole in its page. Compressing it and moving it out at every step costs more than it saves.
) WITH (toast_tuple_target = 8160);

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

CREATE TABLE books (
    key   TEXT COLLATE "C" PRIMARY KEY,
    value TEXT COLLATE "C" NOT NULL
);

CREATE TABLE passes (
    sha256     TEXT COLLATE "C" PRIMARY KEY,
    kind       TEXT COLLATE "C" NOT NULL,
    holder     TEXT COLLATE "C" NOT NULL,
    spent      TEXT COLLATE "C" UNIQUE,
    expires_at BIGINT,
    proof      TEXT COLLATE "C" NOT NULL
);

CREATE INDEX passes_expiring ON passes (expires_at) WHERE expires_at IS NOT NULL;

CREATE TABLE enrolments (
    key    TEXT COLLATE "C" PRIMARY KEY,
    person TEXT COLLATE "C" NOT NULL,
    proof  TEXT COLLATE "C" NOT NULL
);

CREATE INDEX enrolments_by_person ON enrolments (person);

CREATE TABLE outbox (
    seq        BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    lane       TEXT COLLATE "C" NOT NULL,
    attempts   BIGINT NOT NULL DEFAULT 0,
    created_at BIGINT NOT NULL,
    body       TEXT COLLATE "C" NOT NULL
);
CREATE INDEX outbox_by_lane ON outbox (lane, attempts, seq);

CREATE TABLE lanes (
    lane       TEXT COLLATE "C" PRIMARY KEY,
    not_before BIGINT NOT NULL,
    rested_at  BIGINT NOT NULL,
    pause      BIGINT NOT NULL
);

CREATE TABLE unlisted (
    seq   BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    entry TEXT COLLATE "C" NOT NULL,
    proof BYTEA
);

CREATE TABLE ledger (
    tenant     TEXT COLLATE "C" NOT NULL,
    seq        BIGINT NOT NULL,
    listed_at  BIGINT NOT NULL,
    action_seq BIGINT,
    event      BYTEA NOT NULL,
    nodes      BYTEA NOT NULL,
    PRIMARY KEY (tenant, seq)
);
CREATE INDEX ledger_by_action ON ledger (action_seq) WHERE action_seq IS NOT NULL;

CREATE TABLE ledger_heads (
    tenant     TEXT COLLATE "C" PRIMARY KEY,
    checkpoint BYTEA NOT NULL
);

CREATE TABLE tallies (
    tenant TEXT COLLATE "C" NOT NULL,
    hour   BIGINT NOT NULL,
    name   TEXT COLLATE "C" NOT NULL,
    total  BIGINT NOT NULL,
    PRIMARY KEY (tenant, hour, name)
);

CREATE TABLE policies (
    sha256 TEXT COLLATE "C" PRIMARY KEY,
    source BYTEA NOT NULL
);
