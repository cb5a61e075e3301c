//! The probe: named places in the gateway where a harness can stop it, or take a safeguard away.

use super::{Edge, LocalBoxFuture, Op, Recovery};
use crate::sql::words;

/// Does nothing in production.
pub trait Probe {
    /// Stands between the two effects that `window` names.
    #[track_caller]
    fn window(&self, window: Window) -> LocalBoxFuture<'_, ()>;
    /// Stands on each side of an outward call. Stores see their own operations.
    fn call(&self, op: Op, edge: Edge) -> LocalBoxFuture<'_, ()>;
    fn recovered(&self, branch: Recovery);
    fn guards(&self) -> Guards;
}

/// Which safeguards are in force. It is a value so that transaction bodies can carry it.
pub type Guards = pinfall_seam::Guards<Guard>;

/// A gap between two effects that no transaction spans.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
pub enum Window {
    #[strum(serialize = "bus.elected-not-serving")]
    BusElectedNotServing,
    #[strum(serialize = "bus.registered-not-acked")]
    BusRegisteredNotAcked,
    #[strum(serialize = "bus.journaled-not-confirmed")]
    BusJournaledNotConfirmed,
    #[strum(serialize = "bus.confirmed-not-forwarded")]
    BusConfirmedNotForwarded,
    #[strum(serialize = "bus.issued-not-sent")]
    BusIssuedNotSent,
    #[strum(serialize = "bus.sent-not-recorded")]
    BusSentNotRecorded,
    #[strum(serialize = "bus.recorded-not-replied")]
    BusRecordedNotReplied,
    #[strum(serialize = "bus.gated-not-rebound")]
    BusGatedNotRebound,
    #[strum(serialize = "bus.rebound-not-applied")]
    BusReboundNotApplied,
    #[strum(serialize = "bus.applied-not-released")]
    BusAppliedNotReleased,
    #[strum(serialize = "bus.fetched-not-stored")]
    BusFetchedNotStored,
    #[strum(serialize = "bus.stored-not-offered")]
    BusStoredNotOffered,
    #[strum(serialize = "bus.progress-ended-not-recorded")]
    BusProgressEndedNotRecorded,
    #[strum(serialize = "mailbox.pinned-not-admitted")]
    MailboxPinnedNotAdmitted,
    #[strum(serialize = "mailbox.admitted-not-linked")]
    MailboxAdmittedNotLinked,
    #[strum(serialize = "mailbox.linked-not-acked")]
    MailboxLinkedNotAcked,
    #[strum(serialize = "mailbox.rejected-not-recorded")]
    MailboxRejectedNotRecorded,
    #[strum(serialize = "mailbox.ticket-pinned-not-admitted")]
    MailboxTicketPinnedNotAdmitted,
    #[strum(serialize = "mailbox.refused-not-answered")]
    MailboxRefusedNotAnswered,
    #[strum(serialize = "mailbox.started-not-finished")]
    MailboxStartedNotFinished,
    #[strum(serialize = "mailbox.finished-not-published")]
    MailboxFinishedNotPublished,
    #[strum(serialize = "mailbox.retry-marked-not-admitted")]
    MailboxRetryMarkedNotAdmitted,
    #[strum(serialize = "mailbox.retry-admitted-not-linked")]
    MailboxRetryAdmittedNotLinked,
    #[strum(serialize = "mailbox.published-not-enqueued")]
    MailboxPublishedNotEnqueued,
    #[strum(serialize = "mailbox.retired-not-removed")]
    MailboxRetiredNotRemoved,
    #[strum(serialize = "mailbox.stop-marked-not-acked")]
    MailboxStopMarkedNotAcked,
    #[strum(serialize = "mailbox.stopped-not-recorded")]
    MailboxStoppedNotRecorded,
    #[strum(serialize = "outbox.claimed-not-sent")]
    OutboxClaimedNotSent,
    #[strum(serialize = "outbox.sent-not-recorded")]
    OutboxSentNotRecorded,
    #[strum(serialize = "registry.claimed-not-created")]
    RegistryClaimedNotCreated,
    #[strum(serialize = "registry.created-not-recorded")]
    RegistryCreatedNotRecorded,
    #[strum(serialize = "registry.recorded-not-acked")]
    RegistryRecordedNotAcked,
    #[strum(serialize = "registry.recorded-not-headed")]
    RegistryRecordedNotHeaded,
    #[strum(serialize = "registry.header-not-recorded")]
    RegistryHeaderNotRecorded,
    #[strum(serialize = "registry.header-not-pinned")]
    RegistryHeaderNotPinned,
    #[strum(serialize = "registry.pinned-not-recorded")]
    RegistryPinnedNotRecorded,
    #[strum(serialize = "registry.renamed-not-recorded")]
    RegistryRenamedNotRecorded,
    #[strum(serialize = "registry.user-name-not-reasserted")]
    RegistryUserNameNotReasserted,
    #[strum(serialize = "registry.fenced-not-closed")]
    RegistryFencedNotClosed,
    #[strum(serialize = "registry.closed-not-settled")]
    RegistryClosedNotSettled,
    #[strum(serialize = "decision.parked-not-created")]
    DecisionParkedNotCreated,
    #[strum(serialize = "decision.created-not-acked")]
    DecisionCreatedNotAcked,
    #[strum(serialize = "decision.queued-not-notified")]
    DecisionQueuedNotNotified,
    #[strum(serialize = "decision.intent-not-sent")]
    DecisionIntentNotSent,
    #[strum(serialize = "decision.sent-not-recorded")]
    DecisionSentNotRecorded,
    #[strum(serialize = "decision.between-parts")]
    DecisionBetweenParts,
    #[strum(serialize = "decision.prompt-not-bound")]
    DecisionPromptNotBound,
    #[strum(serialize = "decision.journaled-not-resolved")]
    DecisionJournaledNotResolved,
    #[strum(serialize = "decision.resolved-not-consumed")]
    DecisionResolvedNotConsumed,
    #[strum(serialize = "decision.resolved-not-handed")]
    DecisionResolvedNotHanded,
    #[strum(serialize = "decision.handed-not-acked")]
    DecisionHandedNotAcked,
    #[strum(serialize = "decision.resolved-not-settled")]
    DecisionResolvedNotSettled,
    #[strum(serialize = "decision.cleared-not-shown")]
    DecisionClearedNotShown,
    #[strum(serialize = "decision.settled-not-recorded")]
    DecisionSettledNotRecorded,
    #[strum(serialize = "decision.withdrawn-not-recorded")]
    DecisionWithdrawnNotRecorded,
    #[strum(serialize = "relocation.opened-not-sealed")]
    RelocationOpenedNotSealed,
    #[strum(serialize = "relocation.sealed-not-staged")]
    RelocationSealedNotStaged,
    #[strum(serialize = "relocation.held-not-acked")]
    RelocationHeldNotAcked,
    #[strum(serialize = "relocation.cutover-not-received")]
    RelocationCutoverNotReceived,
    #[strum(serialize = "relocation.staged-not-committed")]
    RelocationStagedNotCommitted,
    #[strum(serialize = "relocation.committed-not-installed")]
    RelocationCommittedNotInstalled,
    #[strum(serialize = "relocation.rows-not-receipts")]
    RelocationRowsNotReceipts,
    #[strum(serialize = "relocation.installed-not-activated")]
    RelocationInstalledNotActivated,
    #[strum(serialize = "relocation.committed-not-rerouted")]
    RelocationCommittedNotRerouted,
    #[strum(serialize = "relocation.activated-not-purged")]
    RelocationActivatedNotPurged,
    #[strum(serialize = "relocation.aborted-not-unsealed")]
    RelocationAbortedNotUnsealed,
}

words! {
    /// A safeguard whose removal is a known bug, which some invariant must catch.
    pub enum Guard {
        LeaseCompareAndSwap,
        EpochFencedWrite,
        JournalBeforeConfirm,
        ForgetUsedOffset,
        DurableUpdateDedupe,
        ExactReceiptRequired,
        IssueChecksBinding,
        IssueBeforeSend,
        NoResendOnUnknown,
        RecoveryCounterFence,
        PinBeforeAdmit,
        DedupeByDeliveryId,
        CheckCommitBeforeWithdraw,
        AckAfterCustody,
        RejectPayloadConflict,
        NeverRerunUnknown,
        DerivedRetryKey,
        SettleTombstone,
        LocalFence,
        DerivedRequestId,
        ClaimBeforeCreate,
        KeepAmbiguousClaim,
        CreateEpochCheck,
        RevisionCompare,
        SilenceIsNotDetach,
        HeaderConfirmBeforeMark,
        ResumeHeaderWork,
        ReassertUserTitle,
        DecisionBlocksArchive,
        SettleOnlyDefinite,
        CollisionQuarantine,
        DecisionPartsInOrder,
        DecisionResolutionInsertOnly,
        DecisionAuthoriseAnswer,
        DecisionHandoffDedupe,
        DecisionLateAnswerConsumed,
        DecisionRouteFirst,
        DecisionTakeoverSweep,
        CommitRequiresOpen,
        AbortBeforeUnseal,
        ReconcileBeforeDispatch,
        SyncHoldBeforeAck,
        CommitRequiresCutover,
        CarryDedupKeys,
        CarryPins,
        BacklogBeforeNew,
        PurgeOwnGeneration,
        RecordFailureFirst,
        ResendInDoubt,
        ResendWhenRightsReturn,
        SkipBlankParts,
        RepliesInTurnOrder,
        SpeakAfterClose,
        TellUnrouted,
        TellInGeneral,
        TellWaiting,
        ReadPastFullJournal,
        NoteWrites,
        EditIsNoTurn,
        EditReplacesText,
        WaitKeepsItsEnd,
        SettleFailedSync,
        RetiredStillBars,
        EndOldAgent,
        JoinPaste,
        RefuseAttachments,
        JoinAlbum,
        CheckFileSize,
        StopWhatWasMeant,
        StopEndsAgent,
        InterruptLiveQuestion,
        CarryConversation,
        KeepCodeWhole,
    }
}
