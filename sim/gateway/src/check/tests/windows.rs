//! A test for each window: the real gateway crashes in it, and at that instant the stores and
//! Telegram show its first effect and lack its second.

use std::sync::LazyLock;

use pinfall_gateway::env::Window;

use super::gaps::Crash;
use super::*;
use crate::scenario::{FaultStep, Point, Scenario};
use crate::{Gateway, world::Options};
use pinfall_core::world::Hosted;

const SEEDS: u64 = 10;

static SCENARIOS: LazyLock<Vec<Scenario>> = LazyLock::new(|| Scenario::find("windows").unwrap());

/// Whether the gap was open, for each crash in `window`, seed by seed.
fn crashes_in(window: Window) -> impl Iterator<Item = (String, bool)> {
    let aims = move |scenario: &&Scenario| {
        scenario.plan(0).steps.iter().any(|step| {
            let point = step.trigger.watch.as_ref().map(|watch| watch.point);
            matches!(step.action.fault(), Some(FaultStep::Crash(_)))
                && point == Some(Point::Window(window.into()))
        })
    };
    let runs = (0..SEEDS).flat_map(move |seed| {
        SCENARIOS
            .iter()
            .filter(aims)
            .map(move |scenario| (scenario, seed))
    });
    runs.flat_map(move |(scenario, seed)| {
        let plan = scenario.plan(seed);
        let ledger = Gateway::run(&plan, seed, &Options::default()).ledger;
        let mut facts = Facts::new(Stage::new().setup, &plan);
        let (mut standing, mut crashes) = (None, Vec::new());
        for (index, entry) in ledger.entries().iter().enumerate() {
            facts.learn(index, entry);
            match entry.event {
                Event::Window { boot, name } if name == <&str>::from(window) => {
                    standing = Some((boot, entry.at))
                }
                Event::Window { .. } => standing = None,
                Event::Killed { boot, .. } if standing == Some((boot, entry.at)) => {
                    let crash = Crash {
                        facts: &facts,
                        earlier: &ledger.entries()[..index],
                        boot,
                    };
                    crashes.push((
                        format!("{} --seed {seed}", scenario.name()),
                        crash.left_open(window),
                    ));
                }
                _ => {}
            }
        }
        crashes
    })
}

/// Some second effects have another way to happen, such as a service message or a sweep, and that
/// may win the race under some seeds. A window in the wrong place shows its gap under none.
fn a_crash_leaves_the_gap_open(window: Window) {
    let mut closed = Vec::new();
    for (run, open) in crashes_in(window) {
        if open {
            return;
        }
        closed.push(run);
    }
    panic!("no crash in {window} showed its gap; these crashed there: {closed:?}");
}

macro_rules! windows {
    ($($test:ident: $window:ident,)+) => {
        $(#[test]
        fn $test() {
            a_crash_leaves_the_gap_open(Window::$window);
        })+

        /// Fails to compile when a window has no test.
        const _: fn(Window) = |window| match window { $(Window::$window)|+ => {} };
    };
}

windows! {
    bus_elected_not_serving: BusElectedNotServing,
    bus_registered_not_acked: BusRegisteredNotAcked,
    bus_journaled_not_confirmed: BusJournaledNotConfirmed,
    bus_confirmed_not_forwarded: BusConfirmedNotForwarded,
    bus_issued_not_sent: BusIssuedNotSent,
    bus_sent_not_recorded: BusSentNotRecorded,
    bus_recorded_not_replied: BusRecordedNotReplied,
    bus_gated_not_rebound: BusGatedNotRebound,
    bus_rebound_not_applied: BusReboundNotApplied,
    bus_applied_not_released: BusAppliedNotReleased,
    mailbox_pinned_not_admitted: MailboxPinnedNotAdmitted,
    mailbox_admitted_not_linked: MailboxAdmittedNotLinked,
    mailbox_linked_not_acked: MailboxLinkedNotAcked,
    mailbox_rejected_not_recorded: MailboxRejectedNotRecorded,
    mailbox_ticket_pinned_not_admitted: MailboxTicketPinnedNotAdmitted,
    mailbox_refused_not_answered: MailboxRefusedNotAnswered,
    mailbox_started_not_finished: MailboxStartedNotFinished,
    mailbox_finished_not_published: MailboxFinishedNotPublished,
    mailbox_retry_marked_not_admitted: MailboxRetryMarkedNotAdmitted,
    mailbox_retry_admitted_not_linked: MailboxRetryAdmittedNotLinked,
    mailbox_published_not_enqueued: MailboxPublishedNotEnqueued,
    mailbox_retired_not_removed: MailboxRetiredNotRemoved,
    bus_fetched_not_stored: BusFetchedNotStored,
    bus_stored_not_offered: BusStoredNotOffered,
    bus_progress_ended_not_recorded: BusProgressEndedNotRecorded,
    mailbox_stop_marked_not_acked: MailboxStopMarkedNotAcked,
    mailbox_stopped_not_recorded: MailboxStoppedNotRecorded,
    decision_cleared_not_shown: DecisionClearedNotShown,
    decision_withdrawn_not_recorded: DecisionWithdrawnNotRecorded,
    outbox_claimed_not_sent: OutboxClaimedNotSent,
    outbox_sent_not_recorded: OutboxSentNotRecorded,
    registry_claimed_not_created: RegistryClaimedNotCreated,
    registry_created_not_recorded: RegistryCreatedNotRecorded,
    registry_recorded_not_acked: RegistryRecordedNotAcked,
    registry_recorded_not_headed: RegistryRecordedNotHeaded,
    registry_header_not_recorded: RegistryHeaderNotRecorded,
    registry_header_not_pinned: RegistryHeaderNotPinned,
    registry_pinned_not_recorded: RegistryPinnedNotRecorded,
    registry_renamed_not_recorded: RegistryRenamedNotRecorded,
    registry_user_name_not_reasserted: RegistryUserNameNotReasserted,
    registry_fenced_not_closed: RegistryFencedNotClosed,
    registry_closed_not_settled: RegistryClosedNotSettled,
    decision_parked_not_created: DecisionParkedNotCreated,
    decision_created_not_acked: DecisionCreatedNotAcked,
    decision_queued_not_notified: DecisionQueuedNotNotified,
    decision_intent_not_sent: DecisionIntentNotSent,
    decision_sent_not_recorded: DecisionSentNotRecorded,
    decision_between_parts: DecisionBetweenParts,
    decision_prompt_not_bound: DecisionPromptNotBound,
    decision_journaled_not_resolved: DecisionJournaledNotResolved,
    decision_resolved_not_consumed: DecisionResolvedNotConsumed,
    decision_resolved_not_handed: DecisionResolvedNotHanded,
    decision_handed_not_acked: DecisionHandedNotAcked,
    decision_resolved_not_settled: DecisionResolvedNotSettled,
    decision_settled_not_recorded: DecisionSettledNotRecorded,
    relocation_opened_not_sealed: RelocationOpenedNotSealed,
    relocation_sealed_not_staged: RelocationSealedNotStaged,
    relocation_held_not_acked: RelocationHeldNotAcked,
    relocation_cutover_not_received: RelocationCutoverNotReceived,
    relocation_staged_not_committed: RelocationStagedNotCommitted,
    relocation_committed_not_installed: RelocationCommittedNotInstalled,
    relocation_rows_not_receipts: RelocationRowsNotReceipts,
    relocation_installed_not_activated: RelocationInstalledNotActivated,
    relocation_committed_not_rerouted: RelocationCommittedNotRerouted,
    relocation_activated_not_purged: RelocationActivatedNotPurged,
    relocation_aborted_not_unsealed: RelocationAbortedNotUnsealed,
}
