//! Copies of the SQLite stores, and what each transaction did to them.

use std::ops::Deref;

use pinfall_core::ledger::shape;

use crate::check::prelude::*;

/// A row, and when it was written.
pub(in crate::check) struct Stored<T> {
    pub row: Arc<T>,
    /// Its insertion.
    pub born: Moment,
    /// Its latest write.
    pub at: Index,
    pub time: Duration,
}

impl<T> Deref for Stored<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.row
    }
}

/// A row before and after a whole transaction.
pub(in crate::check) struct Delta<T> {
    pub old: Option<Stored<T>>,
    pub new: Option<Arc<T>>,
}

pub(in crate::check) type Rows<T> = BTreeMap<<T as Record>::Key, Stored<T>>;

/// A transaction of the gateway's. It dereferences to its changes, table by table.
pub(in crate::check) struct Tx {
    pub by: Boot,
    pub wall_ms: i64,
    /// Who held the lease when it began.
    pub leader: Option<Tenure>,
    /// Every row version that it wrote or deleted.
    pub rows: Vec<Row>,
    pub changed: Changed,
}

impl Deref for Tx {
    type Target = Changed;

    fn deref(&self) -> &Changed {
        &self.changed
    }
}

impl Tx {
    /// Whether it installs a moved session, so that the session's new rows are copies.
    pub fn installs(&self, session: &SessionId) -> bool {
        written(&self.mailboxes).any(|(old, new)| {
            let fresh = |old: &Stored<Mailbox>| {
                old.fence != Fence::Installing || old.generation != new.generation
            };
            new.session == *session && new.fence == Fence::Installing && old.is_none_or(fresh)
        })
    }

    pub fn commits_rebind_of(&self, session: &SessionId) -> bool {
        became(&self.rebinds, |rebind| {
            rebind.state == RebindState::Committed
        })
        .any(|rebind| rebind.session == *session)
    }

    /// The admissions that it made, as opposed to copied.
    pub fn admitted(&self) -> impl Iterator<Item = &Admission> {
        inserted(&self.admissions).filter(|row| !self.installs(&row.session))
    }

    /// The admissions that it moved from one state to another.
    pub fn progressed(&self) -> impl Iterator<Item = (&Stored<Admission>, &Admission)> {
        updated(&self.admissions)
            .filter(|(old, new)| old.state != new.state && !self.installs(&new.session))
    }
}

macro_rules! mirror {
    ($($_store:ident { $($field:ident: $type:ident,)+ })+) => {
        /// One database. Only the tables of its own kind ever have rows.
        #[derive(Default)]
        pub(in crate::check) struct Tables { $($(pub $field: Rows<$type>,)+)+ }

        #[derive(Default)]
        pub(in crate::check) struct Changed { $($(pub $field: Vec<Delta<$type>>,)+)+ }

        impl Tables {
            /// Its rows' states and flags, without their names, numbers and texts.
            pub fn kinds(&self) -> BTreeSet<u64> {
                let mut kinds = BTreeSet::new();
                $($(kinds.extend(self.$field.values().map(|it| shape(&Row::$type(it.row.clone()))));)+)+
                kinds
            }

            pub fn apply<'a>(&mut self, changes: impl Iterator<Item = &'a Change>, now: Moment) -> Changed {
                let mut changed = Changed::default();
                for change in changes {
                    let keep = change.kind != ChangeKind::Delete;
                    match &change.row {
                        $($(Row::$type(row) => {
                            apply(&mut self.$field, &mut changed.$field, row, keep, now)
                        })+)+
                    }
                }
                changed
            }
        }
    };
}
with_tables!(mirror);

fn apply<T: Record>(
    rows: &mut Rows<T>,
    deltas: &mut Vec<Delta<T>>,
    row: &Arc<T>,
    keep: bool,
    now: Moment,
) {
    let key = row.key();
    let old = rows.remove(&key);
    let new = keep.then(|| row.clone());
    let same_row = |delta: &&mut Delta<T>| {
        let version = delta
            .new
            .as_ref()
            .or(delta.old.as_ref().map(|old| &old.row));
        version.is_some_and(|version| version.key() == key)
    };
    let born = match deltas.iter_mut().find(same_row) {
        Some(delta) => {
            delta.new = new;
            delta.old.as_ref().map(|old| old.born)
        }
        None => {
            let born = old.as_ref().map(|old| old.born);
            deltas.push(Delta { old, new });
            born
        }
    };
    if keep {
        let stored = Stored {
            row: row.clone(),
            born: born.unwrap_or(now),
            at: now.at,
            time: now.time,
        };
        rows.insert(key, stored);
    }
}

/// Inserted and updated rows, each with what it replaced.
pub(in crate::check) fn written<T>(
    deltas: &[Delta<T>],
) -> impl Iterator<Item = (Option<&Stored<T>>, &T)> {
    deltas
        .iter()
        .filter_map(|delta| Some((delta.old.as_ref(), delta.new.as_deref()?)))
}

pub(in crate::check) fn inserted<T>(deltas: &[Delta<T>]) -> impl Iterator<Item = &T> {
    written(deltas).filter_map(|(old, new)| old.is_none().then_some(new))
}

pub(in crate::check) fn updated<T>(deltas: &[Delta<T>]) -> impl Iterator<Item = (&Stored<T>, &T)> {
    written(deltas).filter_map(|(old, new)| Some((old?, new)))
}

pub(in crate::check) fn deleted<T>(deltas: &[Delta<T>]) -> impl Iterator<Item = &Stored<T>> {
    deltas
        .iter()
        .filter(|delta| delta.new.is_none())
        .filter_map(|delta| delta.old.as_ref())
}

/// The rows that pass `test` now, and did not before.
pub(in crate::check) fn became<T>(
    deltas: &[Delta<T>],
    test: impl Fn(&T) -> bool,
) -> impl Iterator<Item = &T> {
    written(deltas)
        .filter(move |(old, new)| test(new) && !old.is_some_and(|old| test(old)))
        .map(|(_, new)| new)
}

/// One session's rows of a table that is keyed by session and sequence, in order.
pub(in crate::check) fn of_session<'a, T>(
    rows: &'a BTreeMap<(SessionId, i64), Stored<T>>,
    session: &SessionId,
) -> impl DoubleEndedIterator<Item = &'a Stored<T>> + use<'a, T> {
    rows.range((session.clone(), i64::MIN)..=(session.clone(), i64::MAX))
        .map(|(_, row)| row)
}
