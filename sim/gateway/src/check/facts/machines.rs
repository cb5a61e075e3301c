//! Processes' lives, and which faults were in force when.

use std::ops::RangeInclusive;

use crate::check::prelude::*;
use crate::ledger::{Fault, FaultId, Party};

const TRUE_RATE_PPM: u32 = 1_000_000;
/// Healthy clocks drift a little too.
const HEALTHY_DRIFT: f64 = 0.001;

pub(in crate::check) struct Life {
    pub boot: Boot,
    pub asked_to_stop: Option<Moment>,
    pub ended: Option<Moment>,
    pub killed: bool,
    /// Whether it got past its start-up, and into a window.
    pub has_worked: bool,
    pub store_failures: Vec<(Store, Moment)>,
}

struct Disturbance {
    fault: Fault,
    began: Moment,
    ended: Option<Duration>,
}

/// Something that a node depends on, and that a fault can hold up.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::check) enum Path {
    Telegram,
    Authority,
    /// Another node that is paused while it holds the authority's write lock.
    AuthorityLock,
    Disk,
    /// Other nodes, and clients.
    Peers,
}

#[derive(Default)]
pub(in crate::check) struct Machines {
    /// By boot number.
    pub lives: BTreeMap<u32, Life>,
    pub healed: Option<Duration>,
    /// When a node last started again.
    pub last_return: Option<Duration>,
    /// The latest death, refused connection, or start or end of a fault.
    last_trouble: Option<Duration>,
    faults: BTreeMap<FaultId, Disturbance>,
    /// The slowest and the fastest that each disturbed clock has ever run, in millionths.
    rates: BTreeMap<Node, (u32, u32)>,
}

impl Machines {
    pub fn learn(&mut self, event: &Event, now: Moment) {
        match event {
            Event::Booted(boot) => {
                let life = Life {
                    boot: *boot,
                    asked_to_stop: None,
                    ended: None,
                    killed: false,
                    has_worked: false,
                    store_failures: Vec::new(),
                };
                if self.lives.values().any(|it| it.boot.node == boot.node) {
                    self.last_return = Some(now.time);
                }
                self.lives.insert(boot.number, life);
            }
            Event::ShutdownAsked(boot) => self.change(*boot, now, |life| {
                life.asked_to_stop.get_or_insert(now);
            }),
            Event::Killed { boot, .. } => self.change(*boot, now, |life| {
                life.killed |= life.ended.is_none();
                life.ended.get_or_insert(now);
            }),
            Event::Exited { boot, .. } => self.change(*boot, now, |life| {
                life.ended.get_or_insert(now);
            }),
            Event::StoreFailed { boot, store, .. } => {
                self.change(*boot, now, |life| life.store_failures.push((*store, now)));
            }
            Event::FaultBegan { id, fault } => {
                if let Fault::Clock { node, rate_ppm, .. } = *fault {
                    let (slowest, fastest) = self.rates(node);
                    self.rates
                        .insert(node, (slowest.min(rate_ppm), fastest.max(rate_ppm)));
                }
                let instant = fault.is_instant();
                let disturbance = Disturbance {
                    fault: fault.clone(),
                    began: now,
                    ended: instant.then_some(now.time),
                };
                self.faults.insert(*id, disturbance);
                self.last_trouble = Some(now.time);
            }
            Event::FaultEnded(id) => {
                if let Some(disturbance) = self.faults.get_mut(id) {
                    disturbance.ended.get_or_insert(now.time);
                }
                self.last_trouble = Some(now.time);
            }
            Event::ConnectionRefused { .. } => self.last_trouble = Some(now.time),
            Event::Window { boot, .. } => drop(
                self.lives
                    .entry(boot.number)
                    .and_modify(|life| life.has_worked = true),
            ),

            Event::Healed => self.healed = Some(now.time),
            _ => {}
        }
    }

    fn change(&mut self, boot: Boot, now: Moment, change: impl FnOnce(&mut Life)) {
        self.last_trouble = Some(now.time);
        if let Some(life) = self.lives.get_mut(&boot.number) {
            change(life);
        }
    }

    pub fn life(&self, boot: Boot) -> Option<&Life> {
        self.lives.get(&boot.number)
    }

    pub fn death(&self, boot: Boot) -> Option<Moment> {
        self.life(boot)?.ended
    }

    /// Whether the node's machine or disk has ever been lost.
    pub fn has_lost(&self, node: Node) -> bool {
        let mut faults = self.faults.values();
        faults.any(|it| matches!(it.fault, Fault::Lost { node: lost, .. } if lost == node))
    }

    /// Whether there has been a fault whose effects do not pass by themselves.
    pub fn has_scars(&self) -> bool {
        self.faults.values().any(|it| {
            matches!(
                it.fault,
                Fault::Clock { .. } | Fault::Damage { .. } | Fault::Lost { .. }
            )
        })
    }

    /// Whether a node is down after such a loss.
    pub fn lacks_a_node(&self) -> bool {
        let mut faults = self.faults.values();
        faults
            .any(|it| matches!(it.fault, Fault::Lost { node, .. } if self.running(node).is_none()))
    }

    pub fn died_since(&self, node: Node, time: Duration) -> bool {
        let mut lives = self.lives.values().filter(|life| life.boot.node == node);
        lives.any(|life| life.ended.is_some_and(|ended| ended.time >= time))
    }

    pub fn running(&self, node: Node) -> Option<Boot> {
        let last = self.lives.values().rfind(|life| life.boot.node == node)?;
        last.ended.is_none().then_some(last.boot)
    }

    /// The boot behind a call to Telegram.
    pub fn caller(&self, caller: telegram::Caller) -> Option<Boot> {
        match caller {
            telegram::Caller::Client(number) => Some(self.lives.get(&number)?.boot),
            telegram::Caller::Rival => None,
        }
    }

    /// A fault that lay on one of the boot's `paths` at some time in `period`.
    pub fn hit(
        &self,
        boot: Boot,
        paths: &[Path],
        period: RangeInclusive<Duration>,
    ) -> Option<Index> {
        let lasting = self.faults.values().find(|disturbance| {
            disturbance.began.time <= *period.end()
                && disturbance.ended.is_none_or(|end| end >= *period.start())
                && paths
                    .iter()
                    .any(|path| lies_on(&disturbance.fault, boot.node, *path))
        });
        lasting.map(|disturbance| disturbance.began.at).or_else(|| {
            let failures = &self.life(boot)?.store_failures;
            let failure = failures.iter().find(|(store, failed)| {
                let path = match store {
                    Store::Shared => Path::Authority,
                    Store::Local(_) => Path::Disk,
                };
                paths.contains(&path) && period.contains(&failed.time)
            });
            failure.map(|(_, failed)| failed.at)
        })
    }

    pub fn troubled_since(&self, since: Duration) -> bool {
        self.last_trouble >= Some(since) || self.faults.values().any(|fault| fault.ended.is_none())
    }

    /// The least true time in which the node's clock can have measured `span`, ending now.
    pub fn at_least(&self, node: Node, span: Duration) -> Duration {
        let (_, fastest) = self.rates(node);
        span.div_f64(f64::from(fastest) / 1e6 + HEALTHY_DRIFT)
    }

    /// The most true time that the node's clock can have taken to measure `span`.
    pub fn at_most(&self, node: Node, span: Duration) -> Duration {
        let (slowest, _) = self.rates(node);
        span.mul_f64(1e6 / f64::from(slowest.max(1)) + HEALTHY_DRIFT)
    }

    fn rates(&self, node: Node) -> (u32, u32) {
        let rates = self.rates.get(&node).copied();
        rates.unwrap_or((TRUE_RATE_PPM, TRUE_RATE_PPM))
    }
}

fn lies_on(fault: &Fault, node: Node, path: Path) -> bool {
    match fault {
        Fault::Pause(paused) => *paused == node || path == Path::AuthorityLock,
        Fault::Reset(reset) => *reset == node && matches!(path, Path::Telegram | Path::Peers),
        Fault::Partition { from, to, .. } => {
            let far_end = |party: &Party| match party {
                Party::Service => path == Path::Telegram,
                Party::SharedStore => path == Path::Authority,
                Party::Node(_) => path == Path::Peers,
            };
            let cuts = |ours: &[Party], theirs: &[Party]| {
                ours.contains(&Party::Node(node)) && theirs.iter().any(far_end)
            };
            cuts(from, to) || cuts(to, from)
        }
        Fault::Disk { store, .. } => match store {
            Store::Shared => path == Path::Authority,
            Store::Local(local) => *local == node && path == Path::Disk,
        },
        Fault::Clock { .. } | Fault::Damage { .. } | Fault::Lost { .. } => false,
    }
}
