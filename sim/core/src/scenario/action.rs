//! What a step does.

use std::time::Duration;

use super::{Drawn, FaultStep, Node, OwnAction, Span};
use crate::ledger::StepId;

/// A general fault, or one of the system's own actions.
#[derive(Clone, Debug, PartialEq)]
pub enum Action<A, D = Duration> {
    Fault(FaultStep<D>),
    Own(A),
}

impl<A, D> Action<A, D> {
    pub fn own(&self) -> Option<&A> {
        match self {
            Self::Own(action) => Some(action),
            Self::Fault(_) => None,
        }
    }

    pub fn fault(&self) -> Option<&FaultStep<D>> {
        match self {
            Self::Fault(fault) => Some(fault),
            Self::Own(_) => None,
        }
    }
}

impl<A> From<FaultStep> for Action<A> {
    fn from(fault: FaultStep) -> Self {
        Self::Fault(fault)
    }
}

impl<A: OwnAction> Action<A> {
    /// Its key in a scenario file.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Fault(fault) => fault.into(),
            Self::Own(action) => action.name(),
        }
    }

    /// Whether it is something going wrong, rather than work for the system.
    pub fn is_fault(&self) -> bool {
        self.own().is_none_or(A::is_fault)
    }

    pub fn nodes_mut(&mut self) -> Vec<&mut Node> {
        match self {
            Self::Fault(fault) => fault.nodes_mut(),
            Self::Own(action) => action.nodes_mut(),
        }
    }

    pub(super) fn draw(
        written: Action<A::Written, Span>,
        time: &mut dyn FnMut(Span) -> Duration,
        step: &mut dyn FnMut(String) -> StepId,
    ) -> Self {
        match written {
            Action::Fault(fault) => Self::Fault(fault.map(time)),
            Action::Own(action) => Self::Own(A::draw(action, time, step)),
        }
    }

    /// As [`Drawn::edit`].
    pub fn edit(
        self,
        time: &mut dyn FnMut(Duration) -> Duration,
        step: &mut dyn FnMut(StepId) -> StepId,
    ) -> Self {
        match self {
            Self::Fault(fault) => Self::Fault(fault.map(time)),
            Self::Own(action) => Self::Own(Drawn::edit(action, time, step)),
        }
    }
}
