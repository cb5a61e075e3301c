//! What a scenario's names stand for, read from the authority; and damage to its topic records.

use std::cell::RefCell;
use std::collections::BTreeMap;

use pinfall_gateway::ids::{DecisionId, SessionId};
use rusqlite::types::FromSql;

use super::{World, telegram};
use crate::ledger::{Fault, Node};
use crate::scenario::action::{DamageRecord, RecordFault};
use crate::telegram::{CHAT, TopicId};

/// By record: the topic that it named before it was damaged. People still know it.
#[derive(Default)]
pub(super) struct Originals(RefCell<BTreeMap<String, TopicId>>);

/// The first column of each row. Until a node has made the tables, there are none.
fn column<T: FromSql>(world: &World, sql: &str, key: &str) -> Vec<T> {
    let rows = world.look_up(|authority| {
        let mut query = authority.prepare_cached(sql)?;
        query
            .query_map([key], |row| row.get(0))?
            .collect::<rusqlite::Result<Vec<T>>>()
    });
    rows.unwrap_or_default()
}

/// The newest incarnation of the session called `name`.
pub(super) fn session(world: &World, name: &str) -> Option<SessionId> {
    column(
        world,
        "SELECT session FROM sessions WHERE name = ? ORDER BY incarnation",
        name,
    )
    .pop()
}

pub(super) fn owner(world: &World, session: &SessionId) -> Option<Node> {
    let sql = "SELECT owner FROM sessions WHERE session = ?";
    world.node_named(&column::<String>(world, sql, session.as_str()).pop()?)
}

pub(super) fn pending_decisions(world: &World, session: &SessionId) -> Vec<DecisionId> {
    let sql = "SELECT decision FROM decisions \
        WHERE session = ? AND decision NOT IN (SELECT decision FROM resolutions)";
    column(world, sql, session.as_str())
}

fn record(world: &World, session: &SessionId) -> Option<(String, TopicId)> {
    let sql = "SELECT record FROM topics WHERE session = ? AND retired = 0";
    let record: String = column(world, sql, session.as_str()).pop()?;
    let original = world.actors().records.0.borrow().get(&record).copied();
    let stored = || {
        column(world, "SELECT topic FROM topics WHERE record = ?", &record)
            .pop()
            .map(TopicId)
    };
    let topic = original.or_else(stored)?;
    Some((record, topic))
}

/// The topic that the session's record names, or named before it was damaged.
pub(super) fn recorded_topic(world: &World, session: &SessionId) -> Option<TopicId> {
    record(world, session).map(|(_, topic)| topic)
}

/// A topic that Telegram has made for the session's open claim. People can see it before the
/// gateway knows of it.
pub(super) fn claimed_topic(world: &World, session: &SessionId) -> Option<TopicId> {
    let sql = "SELECT nonce FROM claims WHERE session = ? AND state = 'open'";
    let nonce: String = column(world, sql, session.as_str()).pop()?;
    telegram::with(world, |model| {
        model
            .topics(CHAT)
            .find(|(_, name)| name.ends_with(&nonce))
            .map(|(topic, _)| topic)
    })
}

/// The topic that people take for that of the session called `name`.
pub(super) fn topic(world: &World, name: &str) -> Option<TopicId> {
    let session = session(world, name)?;
    recorded_topic(world, &session).or_else(|| claimed_topic(world, &session))
}

/// Damage to one topic record, ready to be done.
pub(in crate::world) struct RecordDamage {
    record: String,
    /// What the record names while it is sound.
    topic: TopicId,
    sql: String,
    /// The record's own session comes last.
    sessions: Vec<SessionId>,
}

impl RecordDamage {
    /// There is none for a session that has no record, nor for a collision with one that has none,
    /// nor if it would hide damage.
    pub fn prepare(world: &World, damage: &DamageRecord) -> Option<Self> {
        if world.real().is_some() && world.is_anyone_paused() {
            return None;
        }
        let find = |name: &str| {
            let session = session(world, name)?;
            Some((record(world, &session)?, session))
        };
        let ((record, topic), session) = find(&damage.session)?;
        let (change, victim) = match damage.fault {
            RecordFault::Unversioned => ("version = NULL".to_owned(), None),
            RecordFault::Malformed => ("topic = 0".to_owned(), None),
            RecordFault::Collision => {
                let ((_, contested), victim) = find(damage.with.as_ref()?)?;
                (format!("topic = {contested}"), Some(victim))
            }
        };
        let sql = format!("UPDATE topics SET {change} WHERE record = ?");
        let mut originals = world.actors().records.0.borrow().clone();
        originals.insert(record.clone(), topic);
        (!hides_damage(world, &sql, &record, &originals)).then(|| Self {
            record,
            topic,
            sql,
            sessions: victim.into_iter().chain([session]).collect(),
        })
    }

    pub fn inflict(self, world: &World) {
        for session in self.sessions {
            world.record_fault(Fault::Damage { record: session.0 });
        }
        world.authority(|authority| authority.execute(&self.sql, [&self.record]));
        let mut originals = world.actors().records.0.borrow_mut();
        originals.insert(self.record, self.topic);
    }
}

/// Whether `sql` would leave a record with a wrong topic that is well formed, uncontested and not
/// quarantined. Nothing tells such a record from a true one: that is silent corruption of the
/// authority, which the gateway does not claim to survive.
fn hides_damage(
    world: &World,
    sql: &str,
    record: &str,
    originals: &BTreeMap<String, TopicId>,
) -> bool {
    let hidden: rusqlite::Result<bool> = world.rehearse_on_authority(|authority| {
        authority.execute(sql, [record])?;
        let mut looks_true = authority.prepare_cached(
            "SELECT 1 FROM topics AS t
             WHERE record = ? AND topic NOT IN (?, 0) AND version NOTNULL AND lifecycle != 'quarantined'
               AND NOT EXISTS (SELECT 1 FROM topics WHERE topic = t.topic AND record != t.record)",
        )?;
        originals.iter().try_fold(false, |hidden, (record, topic)| {
            Ok(hidden || looks_true.exists((record, topic.0))?)
        })
    });
    hidden.expect("the harness's SQL fits the schema")
}
