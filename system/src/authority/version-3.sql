-- The authority, version 3: working folders, people's files, progress messages and the command menu.

ALTER TABLE sessions ADD COLUMN dir TEXT;       -- where its agent works, if `open` said
-- It was closed, and then its owner began again on an empty disk.
ALTER TABLE sessions ADD COLUMN lost INTEGER NOT NULL DEFAULT 0;

ALTER TABLE identity ADD COLUMN menu TEXT;      -- the digest of the menu that Telegram has

-- A photo or document, from before its turn is offered until its message has been answered.
CREATE TABLE files (
    sequence INTEGER PRIMARY KEY,   -- the journal row that brought it
    turn INTEGER NOT NULL,          -- the journal row of its album's first part, or its own
    name TEXT NOT NULL,             -- as its sender called it
    type TEXT NOT NULL,
    data BLOB NOT NULL
);

-- A progress message is a notice whose obstacle is `progress`. This is 1 until its last edit, then 0.
ALTER TABLE notices ADD COLUMN progress INTEGER;
CREATE INDEX notices_progress ON notices (sequence) WHERE progress;

-- The id of the message that answered it, by which a late /stop is known for one.
ALTER TABLE journal ADD COLUMN answer INTEGER;
