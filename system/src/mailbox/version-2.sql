-- A node's local database, version 2: the rules that rows must keep. A write that breaks one is
-- rolled back, and ends the process.

-- Telegram takes no message that is only white space.
DELETE FROM outbox WHERE state != 'sent' AND trim(text, char(9, 10, 13, 32)) = '';

CREATE TRIGGER rule_admission BEFORE UPDATE ON admissions
WHEN (new.key, new.delivery, new.digest) != (old.key, old.delivery, old.digest)
    OR old.state != 'queued' AND new.input != old.input
    OR old.state = 'terminal' AND new.result IS NOT old.result
BEGIN SELECT raise(ABORT, 'a turn keeps its identity, its input once started, and its result'); END;

CREATE TRIGGER rule_outbox BEFORE UPDATE ON outbox
WHEN new.text != old.text OR old.state = 'sent'
BEGIN SELECT raise(ABORT, 'an outbox entry keeps its text, and is final once sent'); END;
