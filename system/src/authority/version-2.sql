-- The authority, version 2: what people are still owed, and the rules that rows must keep.

ALTER TABLE identity ADD COLUMN username TEXT;  -- the bot's, once a batch has held an @

ALTER TABLE identity ADD COLUMN deletions INTEGER NOT NULL DEFAULT 0;   -- each node scrubs after one

ALTER TABLE nodes ADD COLUMN home TEXT NOT NULL DEFAULT '';         -- its data directory
ALTER TABLE nodes ADD COLUMN echoes INTEGER NOT NULL DEFAULT 0;     -- it has no agent
ALTER TABLE nodes ADD COLUMN writes INTEGER NOT NULL DEFAULT 0;     -- its local `stamp` has reached this

-- Written to settle a commit whose sync failed.
CREATE TABLE doubts (id INTEGER PRIMARY KEY CHECK (id = 1), settled INTEGER NOT NULL);

-- Where a message for the gateway, or an edit of one, was written.
ALTER TABLE journal ADD COLUMN chat INTEGER;
ALTER TABLE journal ADD COLUMN topic INTEGER;
ALTER TABLE journal ADD COLUMN message INTEGER;
-- Its sender has had neither the whole reply nor a final notice.
ALTER TABLE journal ADD COLUMN awaited INTEGER NOT NULL DEFAULT 0;
UPDATE journal SET (chat, topic, message) = (
    SELECT body ->> '$.chat.id',
        iif(body ->> '$.is_topic_message', body ->> '$.message_thread_id', NULL),
        body ->> '$.message_id'
    FROM (SELECT coalesce(payload -> '$.message', payload -> '$.edited_message') AS body)
) WHERE session NOTNULL AND json_valid(payload);
UPDATE journal SET awaited = 1
WHERE state != 'settled' AND iif(message NOTNULL, payload -> '$.message', NULL) NOTNULL;
CREATE INDEX journal_messages ON journal (chat, message) WHERE message NOTNULL;
CREATE INDEX journal_awaited ON journal (session, sequence) WHERE awaited;

-- A later part of a paste names the row of the first. That one is `whole` once no part may join it.
ALTER TABLE journal ADD COLUMN joined INTEGER;
ALTER TABLE journal ADD COLUMN whole INTEGER NOT NULL DEFAULT 0;
UPDATE journal SET whole = 1 WHERE session NOTNULL;
CREATE INDEX journal_parts ON journal (joined) WHERE joined NOTNULL;

-- A payload is emptied once nothing needs it. A digest of its text stays, to recognise an idle edit.
ALTER TABLE journal ADD COLUMN words TEXT;
CREATE INDEX journal_spent ON journal (sequence) WHERE payload != '' AND state = 'settled' AND NOT awaited;

ALTER TABLE calls ADD COLUMN entry INTEGER;     -- the sequence of the outbox entry that it sends
UPDATE calls SET entry = 0 WHERE request LIKE '%/out:%';
ALTER TABLE calls ADD COLUMN doubted INTEGER NOT NULL DEFAULT 0;    -- an earlier attempt may show
ALTER TABLE calls ADD COLUMN answers INTEGER;   -- the journal row that awaits nothing after this

ALTER TABLE chat_waits ADD COLUMN until INTEGER NOT NULL DEFAULT 0; -- wall clock, in milliseconds

-- Every topic that a session ever had. Damage to its record does not reach this.
CREATE TABLE places (
    chat INTEGER NOT NULL,
    topic INTEGER NOT NULL,
    session TEXT NOT NULL,
    PRIMARY KEY (chat, topic)
) WITHOUT ROWID;
INSERT OR IGNORE INTO places SELECT chat, topic, session FROM calls WHERE topic NOTNULL;
INSERT OR IGNORE INTO places SELECT chat, topic, session FROM topics;
CREATE TRIGGER topic_is_a_place AFTER INSERT ON topics BEGIN
    INSERT INTO places VALUES (new.chat, new.topic, new.session) ON CONFLICT DO NOTHING;
END;

-- What the leader has to tell the sender of a journal row. Its request id is /notice:<id>/0.
CREATE TABLE notices (
    id INTEGER PRIMARY KEY,
    sequence INTEGER NOT NULL,
    obstacle TEXT,                  -- what the message waits for; NULL if the notice is final
    chat INTEGER NOT NULL,
    topic INTEGER,
    message INTEGER NOT NULL,
    text TEXT NOT NULL,
    done INTEGER NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX notices_once ON notices (sequence, coalesce(obstacle, ''));
CREATE INDEX notices_open ON notices (chat, id) WHERE NOT done;

-- A write that breaks one of these is rolled back, and ends the process.

CREATE TRIGGER rule_journal_update BEFORE UPDATE OF payload, state, reason, session ON journal
WHEN new.payload != old.payload AND (new.payload != '' OR old.state != 'settled' OR old.awaited)
    OR old.state = 'settled' AND (new.state, new.reason) IS NOT (old.state, old.reason)
    OR old.session NOTNULL AND new.session IS NOT old.session
BEGIN SELECT raise(ABORT, 'an update keeps its session, its settlement, and until it is answered its payload'); END;

CREATE TRIGGER rule_journal_delete BEFORE DELETE ON journal
WHEN old.state != 'settled' OR old.awaited
BEGIN SELECT raise(ABORT, 'an update stays until it has settled and been answered'); END;

CREATE TRIGGER rule_call BEFORE UPDATE ON calls
WHEN old.state = 'succeeded' OR new.digest != old.digest OR new.doubted < old.doubted
BEGIN SELECT raise(ABORT, 'a call keeps its content, its doubt and its success'); END;

CREATE TRIGGER rule_session_delete BEFORE DELETE ON sessions
BEGIN SELECT raise(ABORT, 'an ownership record is never deleted'); END;

CREATE TRIGGER rule_topic_delete BEFORE DELETE ON topics
BEGIN SELECT raise(ABORT, 'a topic record is never deleted'); END;

CREATE TRIGGER rule_claim_delete BEFORE DELETE ON claims
BEGIN SELECT raise(ABORT, 'a claim is never deleted'); END;

CREATE TRIGGER rule_claim BEFORE UPDATE OF state ON claims
WHEN old.state != 'open' AND new.state != old.state
BEGIN SELECT raise(ABORT, 'a claim ends once'); END;

CREATE TRIGGER rule_decision BEFORE UPDATE OF request, deadline, recipients, parts ON decisions
WHEN NOT (old.finished AND new.request -> '$.question' IS '{}') AND ((new.request, new.deadline) IS NOT (old.request, old.deadline)
    OR old.parts NOTNULL AND (new.parts, new.recipients) IS NOT (old.parts, old.recipients))
BEGIN SELECT raise(ABORT, 'a question never changes once it is stored or rendered, until it is erased'); END;

CREATE TRIGGER rule_move BEFORE UPDATE ON moves
WHEN old.deadline NOTNULL AND new.deadline IS NOT old.deadline
    OR new.phase = 'committed' AND new.deadline ISNULL
    OR new.activated AND new.phase != 'committed'
BEGIN SELECT raise(ABORT, 'a move gets one deadline, then commits, then is activated'); END;
