//! `status-is-true`, for the chat: an answer to a command, or a notice to wait, says what the
//! stores held as it was written.

use crate::check::prelude::*;

const COMMANDS: [&str; 6] = ["/stop", "/status", "/new", "/continue", "/restore", "/help"];
/// How many of the queued messages an answer quotes.
const LISTED: usize = 5;

pub(super) struct Words;

impl Checker for Words {
    fn commit(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        let own = inserted(&tx.outbox)
            .filter(|it| it.kind == EntryKind::Notice && !tx.installs(&it.session))
            .map(|it| (&it.text, of_a_session(facts, tx, it)));
        let leaders = inserted(&tx.notices).map(|it| (&it.text, of_the_leader(facts, tx, it)));
        for (text, flaw) in own.chain(leaders) {
            require!(
                out,
                StatusIsTrue,
                flaw.is_none(),
                [],
                "the notice {} {}",
                Quoted(text),
                flaw.unwrap_or_default()
            );
        }
    }
}

fn head<'a>(facts: &'a Facts, node: Node, session: &SessionId) -> Option<&'a Stored<Admission>> {
    of_session(&facts.local(node).admissions, session).find(|it| it.state != Progress::Terminal)
}

fn of_a_session(facts: &Facts, tx: &Tx, entry: &OutboxEntry) -> Option<&'static str> {
    let (text, node) = (&*entry.text, tx.by.node);
    if !text.starts_with("[notice] Done: ") && !text.starts_with("[notice] Status: ") {
        return None;
    }
    if let Some(state) = text.strip_prefix("[notice] Status: ") {
        let doing = match head(facts, node, &entry.session).map(|it| it.state) {
            Some(Progress::Started) => "At work",
            Some(Progress::Parked) => "question",
            Some(Progress::Unknown) => "interrupted",
            _ => "No turn",
        };
        if !state.lines().next()?.contains(doing) {
            return Some("is wrong about what the session is doing");
        }
    }
    let discards = (tx.progressed()).any(|(old, _)| old.state == Progress::Unknown);
    if text.starts_with("[notice] Done: the interrupted turn") != discards {
        return Some("is wrong about the interrupted turn");
    }
    let mut stopped = inserted(&tx.commands).filter_map(|it| it.id.strip_prefix("stop:"));
    if stopped.any(|id| {
        let last = facts
            .admissions(node, &entry.session, &id.into())
            .next_back()
            .map(|it| it.result.clone());
        last.flatten()
            .is_some_and(|it| !matches!(*it, Ending::Failed { .. }))
    }) {
        return Some("claims to stop a turn that has ended");
    }
    let listed = match text.split_once("Still queued: ") {
        Some((_, list)) => {
            let more = list
                .rsplit_once(" and ")
                .and_then(|(_, it)| it.split_once(" more.\n"));
            let more = more.and_then(|(count, _)| count.parse::<usize>().ok());
            more.map_or(1..=LISTED, |more| LISTED + more..=LISTED + more)
        }
        None if text.contains("Nothing else is queued") => 0..=0,
        None => return None,
    };
    let (least, most) = queued_before(facts, node, entry)?;
    (*listed.end() < least || *listed.start() > most).then_some("is wrong about what is queued")
}

/// How many of people's earlier messages surely wait for their turn, and how many may.
fn queued_before(facts: &Facts, node: Node, answer: &OutboxEntry) -> Option<(usize, usize)> {
    let (session, command) = (&answer.session, sequence_in(&answer.delivery)?);
    let rows = facts.authority.journal.range(..command).map(|(_, it)| it);
    let prompts = rows.filter(|it| {
        it.session.as_ref() == Some(session) && it.lane == Some(Lane::Queue) && it.joined.is_none()
    });
    let (mut least, mut most) = (0, 0);
    for row in prompts {
        let id = facts.delivery_of(row.sequence);
        match facts.admissions(node, session, &id).next_back() {
            Some(turn) if turn.state == Progress::Queued => {
                least += usize::from(row.awaited && !facts.is_stopped(node, turn));
                most += 1;
            }
            Some(_) => {}
            None => most += usize::from(!facts.is_retired(node, session, &id)),
        }
    }
    Some((least, most))
}

fn of_the_leader(facts: &Facts, tx: &Tx, notice: &LeaderNotice) -> Option<&'static str> {
    let (claim, said) = notice.text.strip_prefix("[notice] ")?.split_once(": ")?;
    let mut open = facts.authority.sessions.values().filter(|it| !it.closed);
    let asked = text_of(&facts.chat.journaled(notice.sequence)?.update)?;
    match claim {
        "Help" => (!COMMANDS.iter().all(|it| said.contains(it))).then_some("leaves a command out"),
        // A long list is cut short.
        "Status" if !said.contains('…') => (!open.all(|it| said.contains(it.session.as_str())))
            .then_some("leaves an open session out"),
        "Done" | "Not taken" => {
            let name = asked.strip_prefix("/new ")?;
            let opens = inserted(&tx.sessions).any(|it| *it.name == *name.trim());
            let mut nodes = facts.authority.nodes.values();
            let is_plain = (1..=64).contains(&name.len())
                && name
                    .chars()
                    .all(|it| it.is_ascii_alphanumeric() || it == '-')
                && open.all(|it| *it.name != *name)
                && nodes.any(|it| it.state == NodeState::Serving);
            let is_answer = facts
                .chat
                .is_answer(&facts.chat.journaled(notice.sequence)?.update);
            (!is_answer && ((claim == "Done") != opens || is_plain))
                .then_some("is not what `/new` called for")
        }
        "Waiting" => waits(facts, tx, notice, said),
        _ => None,
    }
}

fn waits(facts: &Facts, tx: &Tx, notice: &LeaderNotice, said: &str) -> Option<&'static str> {
    let row = facts.authority.journal.get(&notice.sequence)?;
    let wait = (facts.machines).at_least(tx.by.node, facts.tuning.wait_notice);
    if facts.now < row.born.time + wait {
        return Some("comes before `wait-notice`");
    }
    let session = row.session.as_ref()?;
    let owner = facts.machines.running(facts.owner(session)?)?;
    let turn = head(facts, owner.node, session)?;
    let is_old = |time: Duration| time + 2 * facts.slack < facts.now;
    let mut moves = facts.authority.moves.values();
    if !is_old(turn.time)
        || facts.is_closed(session)
        || moves.any(|it| it.session == *session && !(it.finished && is_old(it.time)))
        || facts.is_upset(facts.now)
        || facts.last_switched().is_some()
        || !facts.keeps_up()
    {
        return None;
    }
    let obstacle = match turn.state {
        Progress::Parked => "question",
        Progress::Unknown => "interrupted",
        _ => return None,
    };
    let mut keyboards = facts.authority.keyboards.values();
    let sees_why = sequence_in(&turn.delivery) == Some(row.sequence)
        && keyboards.any(|it| {
            (Some(&it.decision), it.chat) == (turn.decision.as_ref(), facts.setup.chat)
                && is_old(it.born.time)
                && facts.is_pending(&it.decision)
        });
    match sees_why {
        true => Some("goes to a message whose own question shows"),
        false => (!said.lines().next()?.contains(obstacle)).then_some("names the wrong obstacle"),
    }
}
