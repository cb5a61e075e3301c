-- The authority, version 1. Leases hold no times: a reader times them from first sight.

CREATE TABLE identity (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    random TEXT NOT NULL,
    bot INTEGER NOT NULL
);

CREATE TABLE lease (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    holder TEXT NOT NULL,
    run TEXT NOT NULL,
    address TEXT NOT NULL,
    secret TEXT NOT NULL,
    epoch INTEGER NOT NULL,
    renewals INTEGER NOT NULL,
    released INTEGER NOT NULL,
    trouble TEXT                    -- why polling fails; passes from leader to leader
);

CREATE TABLE nodes (
    node TEXT PRIMARY KEY,
    slot INTEGER NOT NULL,          -- 0 to 25, for A to Z
    run TEXT NOT NULL,
    address TEXT NOT NULL,
    state TEXT NOT NULL,            -- preparing, serving, relocating, relocated, draining, stopped, error
    version INTEGER NOT NULL,
    schema INTEGER NOT NULL,        -- of its local database
    capacity INTEGER NOT NULL,      -- open sessions past which it takes no moved one
    registration INTEGER NOT NULL,
    beats INTEGER NOT NULL          -- the lease of the node and of its open sessions
) WITHOUT ROWID;

CREATE TABLE journal (
    sequence INTEGER PRIMARY KEY AUTOINCREMENT,
    update_id INTEGER NOT NULL,
    digest TEXT NOT NULL,
    payload TEXT NOT NULL,          -- the update, exactly as Telegram sent it
    state TEXT NOT NULL,            -- pending, retry-wait, settled
    session TEXT,                   -- the route; set once
    route TEXT,                     -- how it was chosen: topic, rebind, message
    lane TEXT,                      -- queue, or control for /continue
    rebind TEXT,
    attempts INTEGER NOT NULL DEFAULT 0,
    -- custody, session-closed, undecodable, unauthorised, unroutable, service, rebind,
    -- answered, prompted, late-answer, invalid-answer, unknown-token
    reason TEXT
);
CREATE INDEX journal_updates ON journal (update_id);
CREATE INDEX journal_open ON journal (session, lane, sequence) WHERE state != 'settled';

-- The call log. A request id is <session>/<intent key>/<resend number>, and the keys are
-- out:<outbox key>, claim:<nonce>, header:<record>, part:<decision>:<chat>:<part>, note:<note key>.
CREATE TABLE calls (
    request TEXT PRIMARY KEY,
    session TEXT NOT NULL,
    digest TEXT NOT NULL,
    chat INTEGER NOT NULL,
    topic INTEGER,
    state TEXT NOT NULL,            -- issued, retry-wait, succeeded, refused
    attempt INTEGER NOT NULL,
    epoch INTEGER NOT NULL,
    issuer INTEGER NOT NULL,        -- random, so that a leader knows its own unanswered commit
    result INTEGER,                 -- the new message or topic
    error TEXT
) WITHOUT ROWID;

CREATE TABLE chat_waits (
    chat INTEGER PRIMARY KEY,
    seconds INTEGER NOT NULL,
    serial INTEGER NOT NULL         -- random, so that only the wait that was waited out is deleted
);

-- Which session each of the bot's messages belongs to.
CREATE TABLE messages (
    chat INTEGER NOT NULL,
    message INTEGER NOT NULL,
    session TEXT NOT NULL,
    PRIMARY KEY (chat, message)
) WITHOUT ROWID;

CREATE TABLE rebinds (
    operation TEXT PRIMARY KEY,
    session TEXT NOT NULL,
    generation INTEGER NOT NULL,
    chat INTEGER NOT NULL,
    old_topic INTEGER NOT NULL,
    new_topic INTEGER NOT NULL,
    trigger INTEGER,                -- the journal row of the /restore that asked for it
    state TEXT NOT NULL,            -- open, committed, cancelled
    finished INTEGER NOT NULL DEFAULT 0,
    problem TEXT
) WITHOUT ROWID;
CREATE INDEX rebinds_open ON rebinds (session) WHERE finished = 0;

-- Ownership records, one per incarnation.
CREATE TABLE sessions (
    session TEXT PRIMARY KEY,       -- <name>.<incarnation>
    name TEXT NOT NULL,
    incarnation INTEGER NOT NULL,
    owner TEXT NOT NULL,
    generation INTEGER NOT NULL DEFAULT 1,
    closed INTEGER NOT NULL DEFAULT 0,
    revision INTEGER NOT NULL DEFAULT 0,
    fence INTEGER NOT NULL DEFAULT 1,       -- the topic epoch
    binding INTEGER NOT NULL DEFAULT 1,     -- the number of its current or next topic
    subscribed INTEGER NOT NULL DEFAULT 1,  -- whether it wants a topic
    client TEXT,                            -- NULL while detached
    detachments INTEGER NOT NULL DEFAULT 0,
    deferred TEXT,                          -- an archive reason that waits on a decision or a move
    identity TEXT NOT NULL DEFAULT '',
    title TEXT NOT NULL                     -- the title that the gateway wants
) WITHOUT ROWID;
CREATE INDEX sessions_names ON sessions (name, incarnation);

-- Topic records, with history and surplus topics. None is ever deleted.
CREATE TABLE topics (
    record TEXT PRIMARY KEY,
    session TEXT NOT NULL,
    version INTEGER,                -- 1; a record without it is quarantined
    chat INTEGER NOT NULL,
    topic INTEGER NOT NULL,
    binding INTEGER NOT NULL,
    origin TEXT NOT NULL,           -- gateway, user
    nonce TEXT,
    created_at INTEGER NOT NULL,
    epoch INTEGER NOT NULL,         -- live only while equal to the session's fence
    lifecycle TEXT NOT NULL,        -- active, grace, archive-pending, archive-exhausted, inactive, quarantined
    retired INTEGER NOT NULL,       -- history: no longer, or never, the session's record
    missing INTEGER NOT NULL DEFAULT 0,
    title TEXT,
    title_owner TEXT NOT NULL,      -- gateway, user
    reassert INTEGER NOT NULL DEFAULT 0,    -- the flag is set while this exceeds `reasserted`
    reasserted INTEGER NOT NULL DEFAULT 0,
    rename_marker INTEGER NOT NULL DEFAULT 0,
    header TEXT NOT NULL DEFAULT 'owed',    -- owed, sent, pinned
    header_resend INTEGER NOT NULL DEFAULT 0,
    header_message INTEGER,
    problem TEXT,                   -- the last refusal of header or title work
    cursor_generation INTEGER NOT NULL DEFAULT 0,
    cursor_sequence INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;
CREATE INDEX topics_sessions ON topics (session, retired);
CREATE INDEX topics_places ON topics (chat, topic);

-- Create claims, with history. The provisional title ends with the nonce.
CREATE TABLE claims (
    nonce TEXT PRIMARY KEY,
    session TEXT NOT NULL,
    node TEXT NOT NULL,
    chat INTEGER NOT NULL,
    epoch INTEGER NOT NULL,         -- an open claim behind its session's fence is revoked
    title TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    state TEXT NOT NULL,            -- open, done, refused, released, void (revoked before it was sent)
    problem TEXT
) WITHOUT ROWID;
CREATE INDEX claims_open ON claims (session) WHERE state = 'open';

CREATE TABLE archive_jobs (
    record TEXT PRIMARY KEY,
    session TEXT NOT NULL,
    chat INTEGER NOT NULL,
    topic INTEGER NOT NULL,
    reason TEXT NOT NULL,           -- session-closed, grace-expired, subscription-removed, rebound, create-compensation
    initiator TEXT NOT NULL,        -- owner, operator, leader
    epoch INTEGER NOT NULL,
    state TEXT NOT NULL,            -- pending, exhausted, settled
    attempts INTEGER NOT NULL DEFAULT 0,
    diagnostic TEXT
) WITHOUT ROWID;

CREATE TABLE audit (
    sequence INTEGER PRIMARY KEY,
    subject TEXT NOT NULL,          -- a decision or a session
    action TEXT NOT NULL,
    actor TEXT NOT NULL,
    revision INTEGER NOT NULL,
    epoch INTEGER NOT NULL
);

CREATE TABLE decisions (
    decision TEXT PRIMARY KEY,      -- the digest of `request`
    session TEXT NOT NULL,
    request TEXT NOT NULL,          -- JSON {session, key, question, deadline}; never changes
    deadline INTEGER,               -- wall clock, in milliseconds
    queued INTEGER NOT NULL DEFAULT 1,      -- the queued-for-leader marker
    recipients TEXT,                -- JSON [{chat, topic}], frozen with `parts`
    parts TEXT,                     -- JSON [text]; the last carries the buttons
    obstacle TEXT,                  -- why no channel is usable
    handed INTEGER NOT NULL DEFAULT 0,
    finished INTEGER NOT NULL DEFAULT 0     -- the leader has nothing left to do
) WITHOUT ROWID;
CREATE INDEX decisions_open ON decisions (session) WHERE finished = 0;

CREATE TABLE decision_buttons (
    token TEXT PRIMARY KEY,         -- the button's data: `d:` and 24 hex digits
    decision TEXT NOT NULL,
    choice TEXT NOT NULL
) WITHOUT ROWID;

-- A resend adds a row.
CREATE TABLE decision_parts (
    decision TEXT NOT NULL,
    chat INTEGER NOT NULL,
    part INTEGER NOT NULL,          -- from 0
    resend INTEGER NOT NULL,
    digest TEXT NOT NULL,
    state TEXT NOT NULL,            -- intent, sent, refused, unknown, dropped (resolved before it was sent)
    message INTEGER,
    problem TEXT,
    PRIMARY KEY (decision, chat, part, resend)
) WITHOUT ROWID;

-- Messages known to show a decision's buttons, from a send's result or from a press.
CREATE TABLE decision_keyboards (
    decision TEXT NOT NULL,
    chat INTEGER NOT NULL,
    message INTEGER NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,    -- at most 3
    cleared INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (decision, chat, message)
) WITHOUT ROWID;

-- Prompts for typed answers, and notices about unusable ones.
CREATE TABLE decision_notes (
    key TEXT PRIMARY KEY,           -- prompt:<callback id>, or notice:<journal sequence>
    decision TEXT NOT NULL,
    choice TEXT,                    -- prompts only
    marker TEXT UNIQUE,             -- prompts only: the last word of `text`
    chat INTEGER NOT NULL,
    topic INTEGER,
    text TEXT NOT NULL,
    state TEXT NOT NULL,            -- as in decision_parts
    message INTEGER                 -- a prompt's reply binding
) WITHOUT ROWID;
CREATE INDEX decision_notes_decisions ON decision_notes (decision);

CREATE TABLE decision_answers (
    key TEXT PRIMARY KEY,           -- press:<callback id>, or reply:<chat>:<message>
    decision TEXT NOT NULL,
    digest TEXT NOT NULL,
    verdict TEXT NOT NULL           -- a journal reason
) WITHOUT ROWID;

CREATE TABLE resolutions (
    decision TEXT PRIMARY KEY,
    outcome TEXT NOT NULL,          -- JSON, as the agent receives it
    actor INTEGER,                  -- the Telegram user
    sequence INTEGER,               -- the journal row of a Telegram answer
    resolved_at INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE moves (
    move TEXT PRIMARY KEY,
    session TEXT NOT NULL,
    source TEXT NOT NULL,
    target TEXT NOT NULL,
    generation INTEGER NOT NULL,    -- before the move
    wait_bound INTEGER NOT NULL,    -- milliseconds
    deadline INTEGER,               -- milliseconds; set just before the seal
    phase TEXT NOT NULL,            -- open, committed, aborted
    activated INTEGER NOT NULL DEFAULT 0,
    finished INTEGER NOT NULL DEFAULT 0     -- the source has purged or unsealed
) WITHOUT ROWID;
CREATE INDEX moves_open ON moves (session) WHERE finished = 0;
