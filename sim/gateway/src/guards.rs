//! What each of the gateway's guards is for.

use pinfall_gateway::env::Guard;

use crate::invariant::{Invariant, PeopleInvariant};

/// The invariant that is meant to catch a guard's removal, and what goes wrong without it.
pub(crate) fn purpose(guard: Guard) -> (&'static str, &'static str) {
    use {Guard::*, Invariant::*, PeopleInvariant::*};
    match guard {
        LeaseCompareAndSwap => (SingleWriter.into(), "two nodes can take the same epoch"),
        EpochFencedWrite => (SingleWriter.into(), "a deposed leader goes on writing"),
        JournalBeforeConfirm => (
            NoLostUpdate.into(),
            "updates are confirmed before they are stored",
        ),
        ForgetUsedOffset => (
            NoLostUpdate.into(),
            "a stale offset deletes updates with restarted ids",
        ),
        DurableUpdateDedupe => (
            NoDoubleAdmission.into(),
            "a redelivered update counts as a new one",
        ),
        ExactReceiptRequired => (
            NoLostUpdate.into(),
            "an offer that timed out counts as taken",
        ),
        IssueChecksBinding => (
            RightRecipient.into(),
            "a reply goes to a topic that its session got later",
        ),
        IssueBeforeSend => (
            NoDuplicateSend.into(),
            "a send starts before it is on record",
        ),
        NoResendOnUnknown => (
            NoDuplicateSend.into(),
            "a send in doubt is made again, unmarked",
        ),
        ResendInDoubt => (AnsweredOrTold.into(), "a send in doubt is never made again"),
        ResendWhenRightsReturn => (
            AnsweredOrTold.into(),
            "output is dropped while the bot lacks rights",
        ),
        SkipBlankParts => (
            ReplyAccounted.into(),
            "a part that is only white space is sent",
        ),
        RepliesInTurnOrder => (
            ChunksInOrder.into(),
            "a reply overtakes one whose receipt is late",
        ),
        SettleFailedSync => (
            NoLostPins.into(),
            "a commit that failed comes back without its receipt",
        ),
        RetiredStillBars => (
            NoDoubleAdmission.into(),
            "a retired delivery is admitted again",
        ),
        EndOldAgent => (RunsOnce.into(), "a dead node's agent works beside the next"),
        JoinPaste => (RunsOnce.into(), "each part of a paste is a turn"),
        RefuseAttachments => (RunsOnce.into(), "a caption runs without its file"),
        JoinAlbum => (RunsOnce.into(), "each photo of an album is a turn"),
        CheckFileSize => (RunsOnce.into(), "the agent gets half a file"),
        StopWhatWasMeant => (NoticesAreTrue.into(), "a late /stop ends a later turn"),
        StopEndsAgent => (NoticesAreTrue.into(), "a stopped turn runs on"),
        InterruptLiveQuestion => (
            RunsOnce.into(),
            "an answer goes to an agent that did not ask",
        ),
        CarryConversation => (StateCarried.into(), "a move leaves the conversation behind"),
        KeepCodeWhole => (
            ReplyAccounted.into(),
            "a reply is cut inside a block of code",
        ),
        SpeakAfterClose => (AnsweredOrTold.into(), "a closed session says nothing more"),
        TellUnrouted => (
            AnsweredOrTold.into(),
            "a message that reaches no session gets no word",
        ),
        TellInGeneral => (
            AnsweredOrTold.into(),
            "a notice for a closed topic is given up",
        ),
        TellWaiting => (NoSilentWait.into(), "messages wait without a word"),
        ReadPastFullJournal => (NoSilentWait.into(), "one stuck session silences all others"),
        NoteWrites => (
            AnswersStable.into(),
            "a node starts on a disk that lacks what it has promised",
        ),
        EditIsNoTurn => (RunsOnce.into(), "an edit runs the prompt again"),
        EditReplacesText => (RunsOnce.into(), "a waiting turn runs on its old text"),
        WaitKeepsItsEnd => (NoSilentWait.into(), "a restart begins a flood wait again"),
        RecoveryCounterFence => (
            StoppedStaysStopped.into(),
            "an old timer reconnects a stopped node",
        ),
        PinBeforeAdmit => (
            NoLostPins.into(),
            "a message is admitted before its receipt exists",
        ),
        DedupeByDeliveryId => (
            NoDoubleAdmission.into(),
            "a repeated delivery is admitted again",
        ),
        CheckCommitBeforeWithdraw => (NoLostPins.into(), "an admitted message's pin is withdrawn"),
        AckAfterCustody => (CustodyKept.into(), "a pin alone is acknowledged"),
        RejectPayloadConflict => (
            AnswersStable.into(),
            "a reused id gets another message's answer",
        ),
        NeverRerunUnknown => (NoDoubleAdmission.into(), "an interrupted turn runs again"),
        DerivedRetryKey => (
            NoDoubleAdmission.into(),
            "each try at the retry admits another",
        ),
        SettleTombstone => (
            RefusedNeverRuns.into(),
            "a delivery declared unsent can still arrive",
        ),
        LocalFence => (SingleOwner.into(), "a sealed session goes on working"),
        DerivedRequestId => (
            NoDuplicateSend.into(),
            "a recovered reply is sent under a new id",
        ),
        ClaimBeforeCreate => (
            NoUntrackedTopic.into(),
            "a topic is created with no stored claim",
        ),
        KeepAmbiguousClaim => (
            OneTopicPerSession.into(),
            "a creation in doubt is made again",
        ),
        CreateEpochCheck => (
            NoStaleAuthority.into(),
            "a late topic brings a closed session back",
        ),
        RevisionCompare => (NoStaleAuthority.into(), "a stale write undoes an archiving"),
        SilenceIsNotDetach => (StableBinding.into(), "a silent node's sessions enter grace"),
        HeaderConfirmBeforeMark => (
            HeaderPinned.into(),
            "a header is marked pinned before it is",
        ),
        ResumeHeaderWork => (HeaderPinned.into(), "a new leader drops unfinished headers"),
        ReassertUserTitle => (UserTitleWins.into(), "a late edit replaces a user's title"),
        DecisionBlocksArchive => (SafeClose.into(), "a topic is closed with a question open"),
        SettleOnlyDefinite => (
            ArchiveConverges.into(),
            "a server error counts as a closed topic",
        ),
        CollisionQuarantine => (
            SafeRouting.into(),
            "a topic that two records claim still routes",
        ),
        DecisionPartsInOrder => (
            CompleteBeforeButtons.into(),
            "buttons go out after a lost part",
        ),
        DecisionResolutionInsertOnly => (OneOutcome.into(), "a second answer replaces the first"),
        DecisionAuthoriseAnswer => (LegitimateAnswer.into(), "a stranger can answer"),
        DecisionHandoffDedupe => (
            OneOutcome.into(),
            "an outcome offered twice continues twice",
        ),
        DecisionLateAnswerConsumed => (JournalProgress.into(), "a late press stays in the journal"),
        DecisionRouteFirst => (AnswersAreNotTurns.into(), "a typed answer starts a turn"),
        DecisionTakeoverSweep => (
            NoStrandedDecision.into(),
            "a queued question is never posted",
        ),
        CommitRequiresOpen => (OneSettlement.into(), "an aborted move can still commit"),
        AbortBeforeUnseal => (SingleOwner.into(), "the source resumes on a mere timeout"),
        ReconcileBeforeDispatch => (
            SingleOwner.into(),
            "a restarted source serves a moved session",
        ),
        SyncHoldBeforeAck => (
            CustodyKept.into(),
            "a held delivery is acknowledged unsynced",
        ),
        CommitRequiresCutover => (CustodyKept.into(), "a move commits without its hold"),
        CarryDedupKeys => (
            NoDoubleAdmission.into(),
            "a move forgets finished deliveries",
        ),
        CarryPins => (NoLostPins.into(), "a move leaves the receipts behind"),
        BacklogBeforeNew => (FifoOrder.into(), "new mail overtakes the hold"),
        PurgeOwnGeneration => (
            StateCarried.into(),
            "a late purge erases a session that came back",
        ),
        RecordFailureFirst => (HonestDrain.into(), "a drain omits its last failed move"),
    }
}
