//! Packets in flight: seeded latency and held links.
//!
//! turmoil-net drops a segment that arrives out of order. So each direction of a connection is a
//! queue, and what gets scheduled is a turn for that queue, not a particular packet. Different
//! connections overtake each other freely.

use std::cmp::Reverse;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, VecDeque};
use std::ops::RangeInclusive;
use std::time::Duration;

use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use turmoil_net::{Packet, Transport};

use crate::engine::Host;

/// One direction of one connection.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Flow {
    ports: (u16, u16),
    from: Host,
    to: Host,
}

pub(super) struct Wires {
    latency_ms: RangeInclusive<u64>,
    pub rng: ChaCha8Rng,
    queues: BTreeMap<Flow, VecDeque<Packet>>,
    /// One entry, here or in `stalled`, for each queued packet. The number breaks ties.
    turns: BinaryHeap<Reverse<(Duration, u32, Flow)>>,
    stalled: Vec<Flow>,
    held: BTreeSet<(Host, Host)>,
    unplugged: BTreeSet<Host>,
}

impl Wires {
    pub fn new(latency: RangeInclusive<Duration>, rng: ChaCha8Rng) -> Self {
        Self {
            latency_ms: latency.start().as_millis() as u64..=latency.end().as_millis() as u64,
            rng,
            queues: BTreeMap::new(),
            turns: BinaryHeap::new(),
            stalled: Vec::new(),
            held: BTreeSet::new(),
            unplugged: BTreeSet::new(),
        }
    }

    /// Takes a packet, or hands it back to be delivered at once if it is a bare acknowledgement:
    /// no program can see when those arrive, and they are half of all packets.
    pub fn send(&mut self, packet: Packet, now: Duration) -> Option<Packet> {
        let Transport::Tcp(segment) = &packet.payload else {
            unreachable!("engines offer only TCP");
        };
        let flow = Flow {
            ports: (segment.src_port, segment.dst_port),
            from: Host::at(packet.src),
            to: Host::at(packet.dst),
        };
        if self.unplugged.contains(&flow.from) {
            return None;
        }
        let flags = segment.flags;
        let bare = segment.payload.is_empty() && !(flags.syn || flags.fin || flags.rst);
        if bare && self.is_open(flow) {
            return Some(packet);
        }
        self.queues.entry(flow).or_default().push_back(packet);
        self.schedule(flow, now);
        None
    }

    pub fn next_arrival(&self) -> Option<Duration> {
        self.turns.peek().map(|Reverse((at, ..))| *at)
    }

    /// The next packet that has reached its host by `now`.
    pub fn arrive(&mut self, now: Duration) -> Option<Packet> {
        while self.next_arrival()? <= now {
            let Reverse((.., flow)) = self.turns.pop()?;
            if !self.is_open(flow) {
                self.stalled.push(flow);
            } else if let Entry::Occupied(mut queue) = self.queues.entry(flow) {
                let packet = queue.get_mut().pop_front();
                if queue.get().is_empty() {
                    queue.remove();
                }
                return packet;
            }
        }
        None
    }

    pub fn hold(&mut self, from: Host, to: Host) {
        self.held.insert((from, to));
    }

    pub fn release(&mut self, from: Host, to: Host, now: Duration) {
        self.held.remove(&(from, to));
        self.resume(now);
    }

    /// Discards what `host` sends from now on, and holds what is sent to it.
    pub fn unplug(&mut self, host: Host) {
        self.unplugged.insert(host);
    }

    pub fn plug(&mut self, host: Host, now: Duration) {
        self.unplugged.remove(&host);
        self.resume(now);
    }

    fn resume(&mut self, now: Duration) {
        for flow in std::mem::take(&mut self.stalled) {
            if self.is_open(flow) {
                self.schedule(flow, now);
            } else {
                self.stalled.push(flow);
            }
        }
    }

    fn is_open(&self, flow: Flow) -> bool {
        !self.held.contains(&(flow.from, flow.to)) && !self.unplugged.contains(&flow.to)
    }

    fn schedule(&mut self, flow: Flow, now: Duration) {
        let latency = Duration::from_millis(self.rng.random_range(self.latency_ms.clone()));
        self.turns
            .push(Reverse((now + latency, self.rng.random(), flow)));
    }
}
