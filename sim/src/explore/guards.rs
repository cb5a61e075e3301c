//! Switches each guard off in turn, to prove that the invariants can see the bug it prevents.

use rayon::iter::{IndexedParallelIterator, IntoParallelRefIterator, ParallelIterator};

use super::{Rig, Seeds, rig::Bench};
use crate::{
    check::{Invariant, Property},
    report::{Catch, Origin, Report},
    scenario::Scenario,
    world::{Guard, Options},
};

pub(crate) struct Hunt {
    pub rig: Rig,
    pub seeds: Seeds,
    pub guards: Vec<Guard>,
    /// Whether only the invariant that is meant to catch a guard counts.
    pub strict: bool,
}

impl Hunt {
    pub fn run(&self, scenarios: &[Scenario]) -> Report {
        self.rig.progress.set_length(self.guards.len() as u64);
        let (report, ()) = self.rig.explore(|bench| {
            self.guards.par_iter().with_max_len(1).for_each(|&guard| {
                let catch = self.chase(bench, guard, scenarios);
                bench.report().guards.insert(guard.to_string(), catch);
                self.rig.progress.inc(1);
            });
        });
        report
    }

    /// Tries the scenarios written for the guard, then all others, and stops at the first catch.
    fn chase(&self, bench: &Bench, guard: Guard, scenarios: &[Scenario]) -> Catch {
        let (expected, _) = purpose(guard);
        let unguarded = Options {
            without: Some(guard),
            ..self.rig.options.clone()
        };
        let (aimed, mut others): (Vec<_>, Vec<_>) = scenarios
            .iter()
            .partition(|scenario| scenario.catches().contains(&guard));
        others.sort_by_key(|scenario| scenario.generates_steps());
        let runs = self.seeds.in_turn(aimed).chain(self.seeds.in_turn(others));

        let mut catch = Catch {
            expected: expected.to_string(),
            ..Catch::default()
        };
        for (scenario, seed) in runs.take_while(|_| !bench.out_of_time()) {
            let plan = scenario.plan(seed);
            let guarded = self.rig.origin(scenario.name(), &plan, seed);
            let origin = Origin {
                options: &unguarded,
                file: None,
                ..guarded
            };
            catch.runs += 1;
            let Ok(run) = bench.run(&origin) else {
                continue;
            };
            let broken =
                run.judgement
                    .violations
                    .iter()
                    .filter_map(|violation| match violation.property {
                        Property::Invariant(invariant) if !self.strict || invariant == expected => {
                            Some(invariant)
                        }
                        _ => None,
                    });
            let Some(invariant) = broken.min_by_key(|invariant| *invariant != expected) else {
                continue;
            };
            // A seed that fails either way shows a real bug, and nothing about the guard.
            let control = bench.judge(&guarded, false);
            if control
                .is_some_and(|run| run.judgement.violations.is_empty() && run.unfinished.is_none())
            {
                catch.caught_by = Some(invariant.to_string());
                catch.scenario = Some(scenario.name().to_owned());
                catch.seed = Some(seed);
                catch.replay = Some(origin.command("replay"));
                break;
            }
        }
        catch
    }
}

/// The invariant that is meant to catch a guard's removal, and what goes wrong without it.
pub(crate) fn purpose(guard: Guard) -> (Invariant, &'static str) {
    use {Guard::*, Invariant::*};
    match guard {
        LeaseCompareAndSwap => (SingleWriter, "two nodes can take the same epoch"),
        EpochFencedWrite => (SingleWriter, "a deposed leader goes on writing"),
        JournalBeforeConfirm => (NoLostUpdate, "updates are confirmed before they are stored"),
        ForgetUsedOffset => (
            NoLostUpdate,
            "a stale offset deletes updates with restarted ids",
        ),
        DurableUpdateDedupe => (
            NoDoubleAdmission,
            "a redelivered update counts as a new one",
        ),
        ExactReceiptRequired => (NoLostUpdate, "an offer that timed out counts as taken"),
        IssueChecksBinding => (
            RightRecipient,
            "a reply goes to a topic that its session got later",
        ),
        IssueBeforeSend => (NoDuplicateSend, "a send starts before it is on record"),
        NoResendOnUnknown => (NoDuplicateSend, "a send in doubt is made again, unmarked"),
        ResendInDoubt => (AnsweredOrTold, "a send in doubt is never made again"),
        ResendWhenRightsReturn => (
            AnsweredOrTold,
            "output is dropped while the bot lacks rights",
        ),
        SkipBlankParts => (ReplyAccounted, "a part that is only white space is sent"),
        RepliesInTurnOrder => (ChunksInOrder, "a reply overtakes one whose receipt is late"),
        SettleFailedSync => (RefusedNeverRuns, "a commit that failed comes back and runs"),
        RetiredStillBars => (NoDoubleAdmission, "a retired delivery is admitted again"),
        EndOldAgent => (RunsOnce, "a dead node's agent works beside the next"),
        JoinPaste => (RunsOnce, "each part of a paste is a turn"),
        RefuseAttachments => (RunsOnce, "a caption runs without its file"),
        SpeakAfterClose => (AnsweredOrTold, "a closed session says nothing more"),
        TellUnrouted => (
            AnsweredOrTold,
            "a message that reaches no session gets no word",
        ),
        TellInGeneral => (AnsweredOrTold, "a notice for a closed topic is given up"),
        TellWaiting => (NoSilentWait, "messages wait without a word"),
        EditIsNoTurn => (RunsOnce, "an edit runs the prompt again"),
        EditReplacesText => (RunsOnce, "a waiting turn runs on its old text"),
        WaitKeepsItsEnd => (NoSilentWait, "a restart begins a flood wait again"),
        RecoveryCounterFence => (
            StoppedStaysStopped,
            "an old timer reconnects a stopped node",
        ),
        PinBeforeAdmit => (
            NoLostPins,
            "a message is admitted before its receipt exists",
        ),
        DedupeByDeliveryId => (NoDoubleAdmission, "a repeated delivery is admitted again"),
        CheckCommitBeforeWithdraw => (NoLostPins, "an admitted message's pin is withdrawn"),
        AckAfterCustody => (CustodyKept, "a pin alone is acknowledged"),
        RejectPayloadConflict => (AnswersStable, "a reused id gets another message's answer"),
        NeverRerunUnknown => (NoDoubleAdmission, "an interrupted turn runs again"),
        DerivedRetryKey => (NoDoubleAdmission, "each try at the retry admits another"),
        SettleTombstone => (
            RefusedNeverRuns,
            "a delivery declared unsent can still arrive",
        ),
        LocalFence => (SingleOwner, "a sealed session goes on working"),
        DerivedRequestId => (NoDuplicateSend, "a recovered reply is sent under a new id"),
        ClaimBeforeCreate => (NoUntrackedTopic, "a topic is created with no stored claim"),
        KeepAmbiguousClaim => (OneTopicPerSession, "a creation in doubt is made again"),
        CreateEpochCheck => (
            NoStaleAuthority,
            "a late topic brings a closed session back",
        ),
        RevisionCompare => (NoStaleAuthority, "a stale write undoes an archiving"),
        SilenceIsNotDetach => (StableBinding, "a silent node's sessions enter grace"),
        HeaderConfirmBeforeMark => (HeaderPinned, "a header is marked pinned before it is"),
        ResumeHeaderWork => (HeaderPinned, "a new leader drops unfinished headers"),
        ReassertUserTitle => (UserTitleWins, "a late edit replaces a user's title"),
        DecisionBlocksArchive => (SafeClose, "a topic is closed with a question open"),
        SettleOnlyDefinite => (ArchiveConverges, "a server error counts as a closed topic"),
        CollisionQuarantine => (SafeRouting, "a topic that two records claim still routes"),
        DecisionPartsInOrder => (CompleteBeforeButtons, "buttons go out after a lost part"),
        DecisionResolutionInsertOnly => (OneOutcome, "a second answer replaces the first"),
        DecisionAuthoriseAnswer => (LegitimateAnswer, "a stranger can answer"),
        DecisionHandoffDedupe => (OneOutcome, "an outcome offered twice continues twice"),
        DecisionLateAnswerConsumed => (JournalProgress, "a late press stays in the journal"),
        DecisionRouteFirst => (AnswersAreNotTurns, "a typed answer starts a turn"),
        DecisionTakeoverSweep => (NoStrandedDecision, "a queued question is never posted"),
        CommitRequiresOpen => (OneSettlement, "an aborted move can still commit"),
        AbortBeforeUnseal => (SingleOwner, "the source resumes on a mere timeout"),
        ReconcileBeforeDispatch => (SingleOwner, "a restarted source serves a moved session"),
        SyncHoldBeforeAck => (CustodyKept, "a held delivery is acknowledged unsynced"),
        CommitRequiresCutover => (CustodyKept, "a move commits without its hold"),
        CarryDedupKeys => (NoDoubleAdmission, "a move forgets finished deliveries"),
        CarryPins => (NoLostPins, "a move leaves the receipts behind"),
        BacklogBeforeNew => (FifoOrder, "new mail overtakes the hold"),
        PurgeOwnGeneration => (StateCarried, "a late purge erases a session that came back"),
        RecordFailureFirst => (HonestDrain, "a drain omits its last failed move"),
    }
}
