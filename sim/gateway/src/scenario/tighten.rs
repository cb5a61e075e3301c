//! Settings under which rare things are common.

use pinfall_core::scenario::Draw;

use super::Setup;

/// The values tried for each limit. `tombstones` is left alone: the manual ends its promise there.
const COUNTS: &[(&str, &[i64])] = &[
    ("queue-limit", &[1, 2, 4]),
    ("kept-settled", &[1, 2]),
    ("poll-limit", &[1, 2]),
    ("journal-entries", &[1, 3]),
    ("journal-bytes", &[1000, 10_000]),
    ("reply-parts", &[1, 2]),
    ("conflict-limit", &[1, 2]),
    ("registration-attempts", &[1, 2]),
    ("archive-retries", &[1, 2]),
    ("session-capacity", &[1, 2]),
    ("chunk-bytes", &[512, 4096]),
    ("concurrent-moves", &[1]),
    ("follow-hops", &[1]),
];

const TIMERS: &[(&str, &[&str])] = &[
    ("grace", &["3s", "10s"]),
    ("scan-interval", &["2s", "5s"]),
    ("pin-timeout", &["10s", "30s"]),
    ("claim-overdue", &["10s"]),
    ("turn-wait-bound", &["2s", "10s"]),
    ("move-deadline", &["2s", "8s"]),
    ("drain-deadline", &["10s"]),
    ("follow-duration", &["1s"]),
    ("wait-notice", &["3s"]),
    ("progress-after", &["1s"]),
    ("wait-window", &["2s"]),
    ("archive-time-budget", &["10s"]),
    ("poll-timeout", &["5s"]),
];

pub(crate) fn tighten(setup: &mut Setup, draw: &mut Draw) {
    let (key, value) = if draw.percent(60) {
        // Nearly all work meets the queue.
        let (key, values) = if draw.percent(25) {
            COUNTS[0]
        } else {
            draw.pick(COUNTS)
        };
        (key, draw.pick(values).into())
    } else {
        let (key, values) = draw.pick(TIMERS);
        (key, draw.pick(values).into())
    };
    setup.gateway.insert(key.into(), value);
}

/// The same with two or three nodes, and one or two sessions.
pub(crate) fn cramped(setup: &Setup) -> Vec<Setup> {
    let with = |(nodes, sessions): (usize, usize)| {
        let mut setup = setup.clone();
        let cluster = &mut setup.cluster;
        cluster.nodes.truncate(nodes);
        cluster
            .leader
            .take_if(|leader| !cluster.nodes.contains(leader));
        let names = cluster.sessions.keys().take(sessions).cloned();
        cluster.sessions = names.zip(cluster.nodes.iter().cycle().cloned()).collect();
        setup
    };
    [(2, 1), (2, 2), (3, 1), (3, 2)].map(with).into()
}
