//! Which faults hit a call, and since when nothing has gone wrong.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::time::Duration;

use super::Moment;
use super::Seen;
use crate::{Answer, ChatId, Condition, Event as Said, Method};
use pinfall_core::ledger::{Fault, FaultId, General, Loss, Node, Party, Store};

struct Spell {
    fault: Fault,
    began: Duration,
    ended: Option<Duration>,
}

#[derive(Default)]
pub(super) struct Faults {
    spells: BTreeMap<FaultId, Spell>,
    /// By boot number: its node, and its end.
    processes: BTreeMap<u32, (Node, Option<Moment>)>,
    conditions: BTreeSet<Condition>,
    disconnected: BTreeSet<Node>,
    /// The latest thing that went wrong or came right, or the end of a flood wait.
    disturbed: Duration,
    /// The latest flood wait, until the bot is seen to be past it.
    flood: Duration,
    /// When the bot added a message to each chat, within the last minute.
    posts: BTreeMap<ChatId, Vec<Duration>>,
}

impl Faults {
    pub fn learn(&mut self, event: &Seen, now: Moment, sends_per_minute: usize) {
        let mut lasts = Duration::ZERO;
        match event {
            Seen::General(General::Booted(boot)) => {
                let is_first = self.processes.values().all(|(node, _)| *node != boot.node);
                self.processes.insert(boot.number, (boot.node, None));
                self.disconnected.remove(&boot.node);
                if is_first {
                    return;
                }
            }
            Seen::General(General::Killed { boot, .. })
            | Seen::General(General::Exited { boot, .. }) => {
                let (_, ended) = (self.processes.entry(boot.number)).or_insert((boot.node, None));
                ended.get_or_insert(now);
            }
            Seen::General(General::FaultBegan { id, fault }) => {
                let instant = fault.is_instant();
                let spell = Spell {
                    fault: fault.clone(),
                    began: now.time,
                    ended: instant.then_some(now.time),
                };
                self.spells.insert(*id, spell);
            }
            Seen::General(General::FaultEnded(id)) => {
                if let Some(spell) = self.spells.get_mut(id) {
                    spell.ended.get_or_insert(now.time);
                }
            }
            Seen::Telegram(Said::Condition { condition, holds }) => drop(match holds {
                true => self.conditions.insert(*condition),
                false => self.conditions.remove(condition),
            }),
            Seen::Telegram(Said::CallAnswered {
                answer:
                    Answer::Error {
                        retry_after: Some(wait),
                        ..
                    },
                ..
            }) => (lasts, self.flood) = (*wait, self.flood.max(*wait)),
            Seen::Telegram(Said::CallAnswered { call, applied, .. }) => {
                // The gateway counts its edits too, and over a little more than the minute.
                let counts = call.method.posts() || call.method == Method::EditMessageText;
                let post = call.chat.filter(|_| *applied && counts);
                if post.is_some() && now.time > self.disturbed {
                    self.flood = Duration::ZERO;
                }
                let is_full = post.is_some_and(|chat| {
                    let posts = self.posts.entry(chat).or_default();
                    posts.retain(|at| now.time - *at < Duration::from_secs(61));
                    posts.push(now.time);
                    posts.len() >= sends_per_minute - sends_per_minute / 4
                });
                // In a chat that is at its rate limit, a word would only take a reply's place.
                if call.fault.is_none() && !is_full {
                    return;
                }
            }
            // Its answer may come late, or never.
            Seen::Telegram(Said::CallStarted(call)) if call.fault.is_some() => {}
            Seen::General(General::ShutdownAsked(_))
            | Seen::General(General::StoreFailed { .. })
            | Seen::ConnectionRefused => {}
            _ => return,
        }
        self.disturb(now, lasts);
    }

    fn disturb(&mut self, now: Moment, mut lasts: Duration) {
        // The manual's limit: once a clock has been wrong, a new leader may take the whole wait again.
        if (self.spells.values()).any(|it| matches!(it.fault, Fault::Clock { .. })) {
            lasts = lasts.max(self.flood);
        }
        self.disturbed = self.disturbed.max(now.time + lasts);
    }

    pub fn connect(&mut self, node: Node, connected: bool, now: Moment) {
        match connected {
            true => self.disconnected.remove(&node),
            false => self.disconnected.insert(node),
        };
        self.disturb(now, Duration::ZERO);
    }

    /// Since when some node has been free to speak. Others may be down.
    pub fn calm_since(&self) -> Option<Duration> {
        let mut processes = self.processes.values();
        let calm = processes.any(|(node, end)| end.is_none() && !self.disconnected.contains(node))
            && self.conditions.is_empty()
            && self.spells.values().all(|spell| spell.ended.is_some());
        calm.then_some(self.disturbed)
    }

    /// Whether nothing at all has gone wrong yet.
    pub fn is_untroubled(&self) -> bool {
        self.calm_since() == Some(Duration::ZERO)
    }

    /// Whether all that has gone wrong is long enough ago for the gateway to be prompt again.
    pub fn is_over_by(&self, time: Duration, patience: Duration) -> bool {
        self.is_untroubled() || self.calm_since().is_some_and(|it| it + patience < time)
    }

    pub fn holds(&self, condition: Condition) -> bool {
        self.conditions.contains(&condition)
    }

    pub fn end_of(&self, process: u32) -> Option<Moment> {
        self.processes.get(&process)?.1
    }

    pub fn any_disk_lost(&self) -> bool {
        let mut spells = self.spells.values();
        spells.any(|it| {
            matches!(
                it.fault,
                Fault::Lost {
                    loss: Loss::Empty | Loss::Older,
                    ..
                }
            )
        })
    }

    pub fn any_ended_since(&self, since: Moment) -> bool {
        let mut ends = self.processes.values().filter_map(|(_, end)| *end);
        ends.any(|end| end.at > since.at)
    }

    /// Whether the process died in `period`, or a fault then lay on its way to Telegram or to the
    /// store that it shares.
    pub fn hit(&self, process: u32, period: RangeInclusive<Duration>) -> bool {
        let Some((node, end)) = self.processes.get(&process) else {
            return false;
        };
        let touches = |fault: &Fault| match fault {
            // Anyone's pause can hold the shared store's lock, and anyone's clock can end a lease.
            Fault::Pause(_) | Fault::Clock { .. } => true,
            Fault::Reset(reset) => reset == node,
            Fault::Partition { from, to, .. } => {
                let both = || from.iter().chain(to);
                both().any(|party| *party == Party::Node(*node))
                    && both().any(|party| !matches!(party, Party::Node(_)))
            }
            Fault::Disk { store, .. } => *store == Store::Shared,
            Fault::Damage { .. } | Fault::Lost { .. } => false,
        };
        end.is_some_and(|end| end.time <= *period.end())
            || self.spells.values().any(|spell| {
                spell.began <= *period.end()
                    && spell.ended.is_none_or(|ended| ended >= *period.start())
                    && touches(&spell.fault)
            })
    }
}
