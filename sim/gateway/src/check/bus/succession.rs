//! `no-needless-wait`, for the lead: it changes hands only for a cause, and then soon.

use crate::check::prelude::*;

#[derive(Default)]
pub(super) struct Succession {
    /// The leader's polls that met one.
    conflicts: usize,
    conflicts_in_a_row: usize,
}

impl Checker for Succession {
    fn commit(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        for (old, new) in
            updated(&tx.nodes).filter(|(old, new)| old.registration != new.registration)
        {
            require!(
                out,
                NoNeedlessWait,
                old.registration == 0 || !facts.is_calm(facts.now),
                [],
                "nothing was wrong, but {} had to join the bus again",
                new.node
            );
        }
        if let Some(tenure) = tx.leader
            && became(&tx.lease, |it| it.released).next().is_some()
        {
            let was_asked = facts.last_switched().is_some()
                || (facts.machines.life(tenure.boot)).is_some_and(|it| it.asked_to_stop.is_some());
            require!(
                out,
                NoNeedlessWait,
                was_asked || self.conflicts >= facts.tuning.conflict_limit,
                [tenure.began.at],
                "{} gave up the lead unasked, after only {} conflicts",
                facts.name(tenure.boot.node),
                self.conflicts
            );
        }
        if let [.., last, _] = facts.tenures[..]
            && facts.has_new_leader()
        {
            *self = Self::default();
            took_over(facts, out, last);
        }
    }

    fn event(&mut self, facts: &Facts, out: &mut Findings, event: &Event) {
        let Some(Tenure { boot, began, .. }) = facts.leader().copied() else {
            return;
        };
        if let Some((call, answer)) = facts.leaders_poll(event) {
            let (in_a_row, is_conflict) =
                (&mut self.conflicts_in_a_row, conflict_in(answer).is_some());
            self.conflicts += usize::from(is_conflict);
            *in_a_row = if is_conflict && call.fault.is_none() {
                *in_a_row + 1
            } else {
                0
            };
            require!(
                out,
                LimitsHold,
                *in_a_row <= facts.tuning.conflict_limit || facts.is_upset(began.time),
                [began.at],
                "{} keeps the lead after {in_a_row} conflicts in a row",
                facts.name(boot.node)
            );
        }
        if matches!(event, Event::Exited { boot: ended, error: None, .. } if *ended == boot) {
            let tuning = &facts.tuning;
            let since =
                (facts.now).saturating_sub(tuning.shutdown_deadline + 2 * tuning.lease_lifetime);
            let paths = [
                Path::Authority,
                Path::AuthorityLock,
                Path::Telegram,
                Path::Disk,
            ];
            let asked = facts.machines.life(boot).and_then(|it| it.asked_to_stop);
            require!(
                out,
                NoNeedlessWait,
                facts
                    .machines
                    .hit(boot, &paths, since..=facts.now)
                    .is_some()
                    || facts.machines.has_scars()
                    || facts.chat.troubled_since(since)
                    || !facts.keeps_up()
                    || asked.is_none_or(
                        |it| it.time + tuning.shutdown_deadline <= facts.now + facts.slack
                    ),
                [asked.map(|it| it.at)],
                "{} shut down, and left the others to wait for its lease",
                facts.name(boot.node)
            );
        }
    }
}

fn took_over(facts: &Facts, out: &mut Findings, last: Tenure) {
    let (tuning, machines) = (&facts.tuning, &facts.machines);
    let name = facts.name(last.boot.node);
    require!(
        out,
        NoNeedlessWait,
        !facts.is_calm(facts.now),
        [last.began.at],
        "nothing was wrong, but {name} lost the lead"
    );
    let mut allowed =
        tuning.lease_lifetime + 2 * (tuning.lease_check + tuning.election_delay + facts.slack);
    if machines.death(last.boot).is_none() {
        // It may have let a call end, and then sat out.
        allowed += 2 * tuning.call_timeout + tuning.lease_lifetime;
    }
    let since = facts.now.saturating_sub(allowed);
    require!(
        out,
        NoNeedlessWait,
        machines.troubled_since(since)
            || machines.last_return.max(facts.last_switched()) >= Some(since)
            || machines.has_scars()
            || facts.chat.troubled_since(since)
            || !facts.keeps_up(),
        [last.began.at, machines.death(last.boot).map(|it| it.at)],
        "nobody took over from {name} for {allowed:?} in which nothing went wrong"
    );
}
