//! The ledger of a [`System`]'s run.

use std::{fmt::Debug, hash::Hash};

use super::System;
use crate::ledger::{Evidence, General, Index, Ledger, Node, masked};

/// Everything that happened in a run.
pub type History<S> = Ledger<Event<<S as System>::Event>>;

/// One thing that happened.
#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Event<E> {
    General(General),
    /// Recorded by a node, or else by a client.
    Own {
        node: Option<Node>,
        event: E,
    },
}

impl<E> From<General> for Event<E> {
    fn from(event: General) -> Self {
        Self::General(event)
    }
}

impl<E: Clone + Debug + PartialEq + Hash + Send + Sync + 'static> Ledger<Event<E>> {
    /// The events that the system recorded, oldest first, with their positions.
    pub fn own(&self) -> impl DoubleEndedIterator<Item = (Index, &E)> + Clone {
        self.entries()
            .iter()
            .enumerate()
            .filter_map(|(index, entry)| match &entry.event {
                Event::Own { event, .. } => Some((index, event)),
                Event::General(_) => None,
            })
    }
}

impl<E: Clone + Debug + PartialEq + Hash + Send + Sync + 'static> Evidence for Event<E> {
    fn general(&self) -> Option<General> {
        match self {
            Self::General(event) => Some(event.clone()),
            Self::Own { .. } => None,
        }
    }

    fn describe(ledger: &Ledger<Self>, index: Index) -> String {
        let Self::Own { node, event } = &ledger.entries()[index].event else {
            return ledger.describe(index);
        };
        let who = node.map_or("a client", |node| ledger.name(node));
        format!("{who}: {}", masked(&format!("{event:?}")))
    }

    fn is_routine(_: &Ledger<Self>, _: Index) -> bool {
        false
    }
}
