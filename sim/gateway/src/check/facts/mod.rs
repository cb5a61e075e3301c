//! The state of the world, rebuilt from the ledger. It records, and never judges.

mod calm;
mod chat;
mod clients;
mod files;
mod instructions;
mod machines;
mod queries;
mod sends;
mod stores;

use std::borrow::Cow;

use pinfall_core::ledger::{mix, shape};
use pinfall_gateway::config::Tuning;

pub(super) use self::{
    calm::*, chat::*, clients::*, files::*, instructions::*, machines::*, sends::*, stores::*,
};
use super::Setup;
use super::prelude::*;
use crate::ledger::{Commit, Entry};
use crate::scenario::Plan;

pub(super) struct Facts {
    pub setup: Setup,
    pub tuning: Tuning,
    /// Longer than a healthy exchange with Telegram plus the commit that follows it.
    pub slack: Duration,
    pub now: Duration,
    /// The latest event.
    pub index: Index,
    names: Vec<NodeId>,

    /// The wall clock at the run's start, going by the latest commit.
    started_wall_ms: i64,

    /// Nothing has been owed for long enough to end the run.
    pub has_rested: bool,
    pub machines: Machines,
    pub authority: Tables,
    local: Vec<Tables>,
    files: Vec<Files>,
    pub chat: Chat,
    pub sends: Sends,
    pub clients: Clients,
    /// Every acquisition of the leader lease, oldest first.
    pub tenures: Vec<Tenure>,
    /// Every drain that has begun, oldest first.
    pub drains: Vec<Drain>,
    /// Topic records that the harness damaged, or made another record collide with.
    pub damaged_records: BTreeMap<RecordId, Index>,
    /// The questions whose words a `delete` has taken from the store, and when.
    pub erased: BTreeMap<DecisionId, Index>,
    /// The latest loss after which each node began again on an empty disk.
    pub emptied: BTreeMap<Node, Index>,
}

/// One boot's time as leader.
#[derive(Clone, Copy)]
pub(super) struct Tenure {
    pub boot: Boot,
    pub epoch: i64,
    pub began: Moment,
    /// When it was released or superseded.
    pub ended: Option<Moment>,
}

/// One boot's time as `relocating`.
pub(super) struct Drain {
    pub boot: Boot,
    pub began: Moment,
    pub ended: Option<Moment>,
}

/// An event, in the form that checkers want it.
pub(super) enum Happened {
    Commit(Box<Tx>),
    File(Box<FileDelta>),
    Other,
    /// The harness's own doing, or only the gateway's word.
    Nothing,
}

impl Facts {
    pub fn new(setup: Setup, plan: &Plan) -> Self {
        let names = plan
            .setup
            .cluster
            .nodes
            .iter()
            .map(|name| name.to_string().into());
        let slack = LEAST_SLACK + 6 * plan.network.latency.max;
        Self::of(setup, plan.setup.tuning(), slack, names.collect())
    }

    /// As they were before the first event.
    pub fn blank(&self) -> Self {
        Self::of(
            self.setup.clone(),
            self.tuning.clone(),
            self.slack,
            self.names.clone(),
        )
    }

    fn of(setup: Setup, tuning: Tuning, slack: Duration, names: Vec<NodeId>) -> Self {
        Self {
            setup,
            started_wall_ms: 0,
            tuning,
            slack,
            now: Duration::ZERO,
            index: 0,
            has_rested: false,
            machines: Machines::default(),
            authority: Tables::default(),
            local: names.iter().map(|_| Tables::default()).collect(),
            files: names.iter().map(|_| Files::default()).collect(),
            names,
            chat: Chat::default(),
            sends: Sends::default(),
            clients: Clients::default(),
            tenures: Vec::new(),
            drains: Vec::new(),
            damaged_records: BTreeMap::new(),
            erased: BTreeMap::new(),
            emptied: BTreeMap::new(),
        }
    }

    pub fn empty_disk(&mut self, node: Node, at: Index) {
        self.emptied.insert(node, at);
        self.local[usize::from(node.0)] = Tables::default();
        self.files[usize::from(node.0)] = Files::default();
    }

    /// The paths whose latest change a power loss could undo.
    pub fn unsynced_files(&self, node: Node) -> Vec<Arc<str>> {
        let mut paths = Vec::new();
        for (session, files) in &self.files[usize::from(node.0)].0 {
            for (delivery, file) in files {
                if file.at() != file.durable.as_ref().map(|it| it.when.at) {
                    paths.push(Receipt::path(session, delivery).into());
                }
            }
        }
        paths
    }

    pub fn kinds_stored(&self) -> u64 {
        let tables = [&self.authority].into_iter().chain(&self.local);
        let receipts = self.files.iter().map(|files| {
            let files = files.0.values().flat_map(BTreeMap::values);
            BTreeSet::from_iter(files.map(|it| shape(&it.receipt().map(|it| it.state))))
        });
        let kinds = tables.map(Tables::kinds).chain(receipts);
        kinds.fold(0, |hash, kinds| kinds.into_iter().fold(mix(hash, 0), mix))
    }

    pub fn moment(&self) -> Moment {
        Moment {
            at: self.index,
            time: self.now,
        }
    }

    /// Whether the latest event began a tenure.
    pub fn has_new_leader(&self) -> bool {
        (self.tenures.last()).is_some_and(|it| it.began.at == self.index)
    }

    pub fn learn(&mut self, index: Index, entry: &Entry) -> Happened {
        (self.index, self.now) = (index, entry.at);
        let now = self.moment();
        match &entry.event {
            Event::Commit(commit) => return self.commit(commit),
            Event::File {
                node, path, change, ..
            } => {
                let files = &mut self.files[usize::from(node.0)];
                let Some(file) = files.apply(*node, path, change, now) else {
                    return Happened::Nothing;
                };
                self.clients.file(&file, index);
                return Happened::File(Box::new(file));
            }
            Event::Window { .. } => {
                self.machines.learn(&entry.event, now);
                return Happened::Nothing;
            }
            Event::Recovery { .. } | Event::Operation { after: true, .. } => {
                return Happened::Nothing;
            }
            Event::CallWritten { at } => self.chat.next_written = Some(*at),
            Event::Telegram(event) => {
                self.chat.learn(event, now);
                self.sends.telegram(event, &self.chat, now);
            }
            event => {
                self.machines.learn(event, now);
                self.clients.learn(event, &self.machines, now);
            }
        }
        Happened::Other
    }

    fn commit(&mut self, commit: &Commit) -> Happened {
        let now = self.moment();
        let tables = match commit.store {
            Store::Shared => &mut self.authority,
            Store::Local(node) => &mut self.local[usize::from(node.0)],
        };
        // The questions of a deleted session are judged as they were asked.
        let is_erasure = commit.changes.iter().any(|change| {
            matches!(&change.row, Row::Identity(new) if tables.identity.values().any(|old| old.deletions < new.deletions))
        });
        let is_erased = |row: &Row| {
            is_erasure && matches!(row, Row::Decision(_) | Row::Resolution(_) | Row::Note(_))
        };
        for change in commit.changes.iter().filter(|_| is_erasure) {
            if let Row::Decision(it) = &change.row {
                self.erased.entry(it.decision.clone()).or_insert(now.at);
            }
        }
        let mut changes = Cow::from(&commit.changes[..]);
        if is_erasure || !self.erased.is_empty() {
            changes.to_mut().retain(|it| !is_erased(&it.row));
            for change in changes.to_mut() {
                if let Row::Decision(new) = &mut change.row
                    && self.erased.contains_key(&new.decision)
                    && let Some(asked) = tables.decisions.get(&new.decision)
                {
                    let new = Arc::make_mut(new);
                    (new.request, new.parts) = (asked.request.clone(), asked.parts.clone());
                }
            }
        }
        let changed = tables.apply(changes.iter(), now);
        let Some(by) = commit.by else {
            for damaged in changed.topics.iter().filter_map(|topic| topic.new.as_ref()) {
                for record in self.authority.topics.values() {
                    if record.place() == damaged.place() {
                        self.damaged_records.insert(record.record.clone(), now.at);
                    }
                }
            }
            return Happened::Nothing;
        };
        self.started_wall_ms = commit.wall_ms - now.time.as_millis() as i64;
        let tx = Box::new(Tx {
            by,
            wall_ms: commit.wall_ms,
            leader: self.leader().copied(),
            rows: commit.changes.iter().map(|c| c.row.clone()).collect(),
            changed,
        });
        self.follow_lease(&tx);
        self.follow_drains(&tx);
        self.chat.commit(&tx);
        self.sends.commit(&tx, &self.authority, now);
        self.clients.commit(&tx, now.at);
        Happened::Commit(tx)
    }

    fn follow_drains(&mut self, tx: &Tx) {
        let now = self.moment();
        for (old, new) in updated(&tx.nodes).filter(|(old, new)| old.state != new.state) {
            if new.state == NodeState::Relocating {
                self.drains.push(Drain {
                    boot: tx.by,
                    began: now,
                    ended: None,
                });
            } else if old.state == NodeState::Relocating
                && let Some(drain) = self.drains.iter_mut().rfind(|it| it.boot == tx.by)
            {
                drain.ended = Some(now);
            }
        }
    }

    fn follow_lease(&mut self, tx: &Tx) {
        let now = self.moment();
        for (old, new) in written(&tx.lease) {
            let acquired = old.is_none_or(|old| is_acquisition(old, new));
            if let Some(last) = self.tenures.last_mut().filter(|_| acquired || new.released) {
                last.ended.get_or_insert(now);
            }
            if acquired {
                self.tenures.push(Tenure {
                    boot: tx.by,
                    epoch: new.epoch,
                    began: now,
                    ended: None,
                });
            }
        }
    }
}

/// Whether a write of the lease begins a tenure, rather than renewing or releasing one.
pub(super) fn is_acquisition(old: &Lease, new: &Lease) -> bool {
    (&old.run, old.epoch, &old.secret) != (&new.run, new.epoch, &new.secret)
        || old.released && !new.released
}
