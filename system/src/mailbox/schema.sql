-- A node's local database, version 1. Receipts are files beside it: see receipt.rs.

CREATE TABLE mailboxes (
    session TEXT PRIMARY KEY,
    generation INTEGER NOT NULL,
    -- open; sealed; installing (rows are here, receipt files may not be);
    -- gone (moved away and purged, with the generation raised)
    fence TEXT NOT NULL,
    move TEXT,                      -- the move that sealed it, or is installing it
    cutover INTEGER NOT NULL,       -- the hold is closed
    binding INTEGER NOT NULL,       -- as applied locally; stamps new outbox entries
    closed INTEGER NOT NULL,
    deleted INTEGER NOT NULL,
    legacy INTEGER NOT NULL,        -- a legacy consumer still runs
    gate TEXT,                      -- the rebind that holds back admissions after `gate_after`
    gate_after INTEGER NOT NULL
) WITHOUT ROWID;

-- The tables from here to `outbox` travel in a move's snapshot, row for row.

CREATE TABLE admissions (
    session TEXT NOT NULL,
    sequence INTEGER NOT NULL,      -- admission order within the session
    key TEXT NOT NULL,              -- deliver:<id>, or deliver:<id>:retry
    delivery TEXT NOT NULL,
    digest TEXT NOT NULL,           -- the receipt's identity
    input TEXT NOT NULL,            -- JSON, as the agent receives it
    rebind TEXT,
    state TEXT NOT NULL,            -- queued, started, parked, terminal, unknown
    decision TEXT,                  -- the latest that it parked on
    parked TEXT,                    -- JSON {request, state} for that decision
    -- JSON, once terminal: {"reply":{"text"}}, {"failed":{"kind","error"}},
    -- {"cancelled":{"reason"}}, or "discarded" (it was unknown)
    result TEXT,
    PRIMARY KEY (session, sequence)
) WITHOUT ROWID;
CREATE UNIQUE INDEX admissions_keys ON admissions (session, key);
CREATE INDEX admissions_deliveries ON admissions (session, delivery, sequence);
CREATE INDEX admissions_open ON admissions (session, sequence) WHERE state != 'terminal';

CREATE TABLE transcript (
    session TEXT NOT NULL,
    sequence INTEGER NOT NULL,
    key TEXT NOT NULL,              -- the admission
    role TEXT NOT NULL,             -- input, reply, failure, question, outcome
    text TEXT NOT NULL,
    PRIMARY KEY (session, sequence)
) WITHOUT ROWID;

CREATE TABLE outcomes (
    session TEXT NOT NULL,
    decision TEXT NOT NULL,
    outcome TEXT NOT NULL,          -- JSON
    consumed INTEGER NOT NULL,      -- its continuation has started
    PRIMARY KEY (session, decision)
) WITHOUT ROWID;

-- Applied control commands, by delivery id, and finished rebinds, as rebind:<operation>.
CREATE TABLE commands (
    session TEXT NOT NULL,
    id TEXT NOT NULL,
    PRIMARY KEY (session, id)
) WITHOUT ROWID;

CREATE TABLE outbox (
    session TEXT NOT NULL,
    sequence INTEGER NOT NULL,
    delivery TEXT NOT NULL,         -- the entry's key is <delivery>:<chunk>
    chunk INTEGER NOT NULL,         -- from 0
    kind TEXT NOT NULL,             -- reply, notice
    text TEXT NOT NULL,
    binding INTEGER NOT NULL,
    state TEXT NOT NULL,            -- pending, sending, sent, refused, unknown
    resend INTEGER NOT NULL DEFAULT 0,
    message INTEGER,
    problem TEXT,
    PRIMARY KEY (session, sequence)
) WITHOUT ROWID;
CREATE UNIQUE INDEX outbox_keys ON outbox (session, delivery, chunk);
CREATE INDEX outbox_open ON outbox (session, sequence) WHERE state IN ('pending', 'sending');

-- API deliveries taken while sealed. A row goes once its delivery is admitted.
CREATE TABLE hold (
    session TEXT NOT NULL,
    sequence INTEGER NOT NULL,
    delivery TEXT NOT NULL,
    digest TEXT NOT NULL,
    input TEXT NOT NULL,
    PRIMARY KEY (session, sequence)
) WITHOUT ROWID;

-- What a move's target has received.
CREATE TABLE staging (
    move TEXT NOT NULL,
    part TEXT NOT NULL,             -- snapshot, hold
    session TEXT NOT NULL,
    length INTEGER NOT NULL,
    chunks INTEGER NOT NULL,
    checksum INTEGER NOT NULL,      -- CRC-32C
    verified INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (move, part)
) WITHOUT ROWID;

CREATE TABLE staged_chunks (
    move TEXT NOT NULL,
    part TEXT NOT NULL,
    position INTEGER NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (move, part, position)
);
