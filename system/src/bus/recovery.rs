//! When to try to rejoin the bus: a pure state machine.
//!
//! It allows one running attempt and one armed retry. Stop and connect advance a counter, which
//! makes older timers and results inert.

use crate::env::{Guard, Guards};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Counter(u64);

#[derive(Clone, Copy, Debug)]
pub(super) enum Event {
    /// The node neither leads nor follows any longer.
    Lost,
    Joined(Counter),
    Failed(Counter),
    TimerFired(Counter),
    Stop,
    Connect,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Effect {
    Attempt(Counter),
    ArmRetry(Counter),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Idle,
    Attempting,
    Armed,
    Stopped,
}

#[derive(Default)]
pub(super) struct Machine {
    counter: Counter,
    phase: Phase,
}

impl Machine {
    pub fn is_current(&self, counter: Counter) -> bool {
        counter == self.counter
    }

    pub fn is_stopped(&self) -> bool {
        self.phase == Phase::Stopped
    }

    pub fn handle(&mut self, event: Event, guards: Guards) -> Option<Effect> {
        self.phase = match (event, self.phase) {
            (Event::Stop, _) => {
                self.counter.0 += 1;
                Phase::Stopped
            }
            (Event::Connect, Phase::Stopped) => {
                self.counter.0 += 1;
                Phase::Attempting
            }
            (Event::Lost, Phase::Idle) => Phase::Attempting,
            (Event::Joined(counter), Phase::Attempting) if self.is_current(counter) => Phase::Idle,
            (Event::Failed(counter), Phase::Attempting) if self.is_current(counter) => Phase::Armed,
            (Event::TimerFired(counter), Phase::Armed) if self.is_current(counter) => {
                Phase::Attempting
            }
            (Event::TimerFired(_), Phase::Stopped) if !guards.on(Guard::RecoveryCounterFence) => {
                Phase::Attempting
            }
            _ => return None,
        };
        match self.phase {
            Phase::Attempting => Some(Effect::Attempt(self.counter)),
            Phase::Armed => Some(Effect::ArmRetry(self.counter)),
            Phase::Idle | Phase::Stopped => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn effects(events: &[Event]) -> Vec<Effect> {
        let mut machine = Machine::default();
        events
            .iter()
            .filter_map(|event| machine.handle(*event, Guards::default()))
            .collect()
    }

    #[test]
    fn one_attempt_runs_however_often_the_leader_is_lost() {
        let first = Counter(0);
        assert_eq!(
            effects(&[Event::Lost, Event::Lost, Event::Failed(first), Event::Lost]),
            [Effect::Attempt(first), Effect::ArmRetry(first)]
        );
    }

    #[test]
    fn timers_and_results_from_before_a_stop_are_inert() {
        let (old, new) = (Counter(0), Counter(2));
        let story = [
            Event::Lost,
            Event::Failed(old),
            Event::Stop,
            Event::TimerFired(old),
            Event::Lost,
            Event::Connect,
            Event::Failed(old),
            Event::TimerFired(old),
        ];
        assert_eq!(
            effects(&story),
            [
                Effect::Attempt(old),
                Effect::ArmRetry(old),
                Effect::Attempt(new)
            ]
        );
    }
}
