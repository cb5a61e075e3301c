//! `one-settlement`, for time: a move's deadline is set once, and the move commits within it.

use crate::check::prelude::*;

#[derive(Default)]
pub(super) struct Deadlines {
    /// When each process first stored a manifest of a move. It has been timing the deadline since
    /// then at the latest. One that inherits all its staging from an earlier process is not timed.
    staged: BTreeMap<(MoveId, Boot), Moment>,
}

impl Checker for Deadlines {
    fn commit(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        for manifest in inserted(&tx.staging) {
            self.staged
                .entry((manifest.id.clone(), tx.by))
                .or_insert(facts.moment());
        }
        for (old, new) in updated(&tx.moves).filter(|(old, _)| old.deadline.is_some()) {
            require!(
                out,
                OneSettlement,
                old.deadline == new.deadline,
                [old.at],
                "the deadline of {}'s move was changed",
                new.session
            );
        }
        for step in became(&tx.moves, |step| step.phase == Phase::Committed) {
            self.committed_in_time(facts, out, tx.by, step);
        }
    }
}

impl Deadlines {
    fn committed_in_time(&self, facts: &Facts, out: &mut Findings, target: Boot, step: &Move) {
        let session = &step.session;
        require!(
            out,
            OneSettlement,
            step.deadline.is_some(),
            [],
            "{session}'s move committed without a deadline"
        );
        let staged = self.staged.get(&(step.id.clone(), target));
        let (Some(millis), Some(staged)) = (step.deadline, staged) else {
            return;
        };
        let (allowed, took) = (
            Duration::from_millis(millis.unsigned_abs()),
            facts.now - staged.time,
        );
        // The target reads its clock before the transaction, which a fault can then hold up.
        let held_up = || {
            let paths = [Path::Authority, Path::AuthorityLock];
            facts
                .machines
                .hit(target, &paths, staged.time..=facts.now)
                .is_some()
        };
        require!(
            out,
            OneSettlement,
            took <= facts.machines.at_most(target.node, allowed) + facts.slack || held_up(),
            [staged.at],
            "{session}'s move committed {took:?} after it was staged, past its deadline of {allowed:?}"
        );
    }
}
