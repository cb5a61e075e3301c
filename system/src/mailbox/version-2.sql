-- A node's local database, version 2: whose it is, retired deliveries, and the rules that rows keep.

CREATE TABLE stamp (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    cluster TEXT NOT NULL,          -- the authority's random identity
    node TEXT NOT NULL,
    writes INTEGER NOT NULL,        -- commits to this database
    beats INTEGER NOT NULL,         -- the node's record in the authority has reached this
    scrubbed INTEGER NOT NULL       -- the authority's `deletions` at the last scrub
);

-- Written to settle a commit whose sync failed.
CREATE TABLE doubts (id INTEGER PRIMARY KEY CHECK (id = 1), settled INTEGER NOT NULL);

-- What is left of a delivery once its receipt, admissions and outbox entries are gone: enough to
-- bar a second run, and to answer its producer. It travels in a move's snapshot.
CREATE TABLE retired (
    session TEXT NOT NULL,
    delivery TEXT NOT NULL,
    digest TEXT NOT NULL,
    principal TEXT,                 -- NULL for an update
    state TEXT NOT NULL,
    reason TEXT,                    -- JSON
    reply TEXT,                     -- this and `error` only for a producer, and until `delete`
    error TEXT,
    PRIMARY KEY (session, delivery)
) WITHOUT ROWID;

-- Telegram takes no message that is only white space.
DELETE FROM outbox WHERE state != 'sent' AND trim(text, char(9, 10, 13, 32)) = '';

-- A write that breaks one of these is rolled back, and ends the process.

CREATE TRIGGER rule_admission BEFORE UPDATE ON admissions
WHEN (new.key, new.delivery, new.digest) != (old.key, old.delivery, old.digest)
    OR old.state != 'queued' AND new.input != old.input
    OR old.state = 'terminal' AND new.result IS NOT old.result
BEGIN SELECT raise(ABORT, 'a turn keeps its identity, its input once started, and its result'); END;

CREATE TRIGGER rule_outbox BEFORE UPDATE ON outbox
WHEN new.text != old.text OR old.state = 'sent'
BEGIN SELECT raise(ABORT, 'an outbox entry keeps its text, and is final once sent'); END;
