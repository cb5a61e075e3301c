-- A node's local database, version 3: formatted replies, and the agent's own conversations.
-- `commands` now also holds stop:<delivery> for each turn that is to end, and afresh:<admission key>.

ALTER TABLE outbox ADD COLUMN entities TEXT;    -- JSON, as Telegram takes them
ALTER TABLE outbox ADD COLUMN file TEXT;        -- a very long reply, of which `text` is the caption

-- What an agent that keeps its own history calls the session. It travels in a move's snapshot.
CREATE TABLE conversations (
    session TEXT PRIMARY KEY,
    conversation TEXT NOT NULL
) WITHOUT ROWID;
