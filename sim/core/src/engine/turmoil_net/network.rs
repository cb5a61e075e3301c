//! Moves packets between turmoil-net's kernels and the [`Wires`], and injects resets.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::rc::{Rc, Weak};
use std::time::Duration;

use bytes::Bytes;
use turmoil_net::{EnterGuard, HostId, KernelConfig, Net, Packet, TcpFlags, TcpSegment, Transport};

use super::wires::Wires;
use crate::engine::timers::Timers;
use crate::engine::{Host, Topology};

/// turmoil-net reopens a full window only after one very large read, so never let it fill.
const RECEIVE_BUFFER_BYTES: usize = 1 << 30;

pub(super) struct Network {
    timers: Rc<Timers>,
    /// Owned by the run, so that a leaked socket cannot keep the thread from starting another.
    kernels: Weak<EnterGuard>,
    hosts: Vec<HostId>,
    wires: RefCell<Wires>,
    /// The resets that each powered-off host owes its peers.
    owed_resets: RefCell<BTreeMap<Host, Vec<Packet>>>,
    outgoing: RefCell<Vec<Packet>>,
    /// Whether a kernel may have something to send. Asking them takes a look at every socket.
    stirred: Cell<bool>,
}

impl Network {
    pub fn new(topology: Topology, timers: Rc<Timers>) -> (Self, Rc<EnterGuard>) {
        // Retransmission counts pumps, not time. No packet is ever lost, so none is needed.
        let config = KernelConfig::default()
            .retx_threshold(u32::MAX)
            .recv_buf_cap(RECEIVE_BUFFER_BYTES);
        let mut net = Net::with_config(config);
        let hosts = (0..topology.hosts).map(|host| net.add_host(Host(host).ip()));
        let hosts = hosts.collect();
        let kernels = Rc::new(net.enter());
        let network = Self {
            timers,
            hosts,
            kernels: Rc::downgrade(&kernels),
            wires: RefCell::new(Wires::new(topology.latency, topology.rng)),
            owed_resets: RefCell::default(),
            outgoing: RefCell::default(),
            stirred: Cell::default(),
        };
        (network, kernels)
    }

    pub fn reseed(&self, rng: rand_chacha::ChaCha8Rng) {
        self.wires.borrow_mut().rng = rng;
    }

    fn kernels(&self) -> Rc<EnterGuard> {
        self.kernels.upgrade().expect("the run is not over")
    }

    fn now(&self) -> Duration {
        self.timers.now()
    }

    /// Directs the socket calls that follow to `host`'s kernel.
    pub fn enter(&self, host: Host) {
        turmoil_net::set_current(self.hosts[usize::from(host.0)]);
    }

    /// Says that a kernel may have something to send.
    pub fn stir(&self) {
        self.stirred.set(true);
    }

    /// Puts what the kernels have to send on the wires. False if they certainly had nothing.
    pub fn collect_packets(&self) -> bool {
        if !self.stirred.take() {
            return false;
        }
        let (kernels, now) = (self.kernels(), self.now());
        let (mut wires, mut outgoing) = (self.wires.borrow_mut(), self.outgoing.borrow_mut());
        kernels.egress_all(&mut outgoing);
        for packet in outgoing.drain(..) {
            if let Some(acknowledgement) = wires.send(packet, now) {
                kernels.deliver(acknowledgement);
                self.stir();
            }
        }
        true
    }

    pub fn next_arrival(&self) -> Option<Duration> {
        self.wires.borrow().next_arrival()
    }

    /// Hands the kernels the packets that are due.
    pub fn deliver_packets(&self) {
        while let Some(packet) = self.wires.borrow_mut().arrive(self.now()) {
            self.kernels().deliver(packet);
            self.stir();
        }
    }

    pub fn hold(&self, from: Host, to: Host) {
        self.wires.borrow_mut().hold(from, to);
    }

    pub fn release(&self, from: Host, to: Host) {
        let now = self.now();
        self.wires.borrow_mut().release(from, to, now);
    }

    pub fn reset(&self, host: Host) {
        let resets = self.abort_connections(host);
        self.send_resets(resets);
    }

    pub fn power_off(&self, host: Host) {
        let resets = self.abort_connections(host);
        let mut owed = self.owed_resets.borrow_mut();
        owed.entry(host).or_default().extend(resets);
        self.wires.borrow_mut().unplug(host);
    }

    pub fn power_on(&self, host: Host) {
        self.wires.borrow_mut().plug(host, self.now());
        let owed = self.owed_resets.borrow_mut().remove(&host);
        self.send_resets(owed.unwrap_or_default());
    }

    /// Ends the host's side of each connection, and returns the packets that would tell the peers.
    fn abort_connections(&self, host: Host) -> Vec<Packet> {
        // What was written before this instant is already on its way.
        while self.collect_packets() {}
        self.stir();
        let mut resets = Vec::new();
        for socket in turmoil_net::netstat(host.ip()).entries {
            if let Some(peer) = socket.peer {
                self.kernels().deliver(reset_packet(peer, socket.local));
                resets.push(reset_packet(socket.local, peer));
            }
        }
        resets
    }

    fn send_resets(&self, resets: Vec<Packet>) {
        let mut wires = self.wires.borrow_mut();
        for reset in resets {
            wires.send(reset, self.now());
        }
    }
}

fn reset_packet(from: SocketAddr, to: SocketAddr) -> Packet {
    Packet {
        src: from.ip(),
        dst: to.ip(),
        ttl: 64,
        payload: Transport::Tcp(TcpSegment {
            src_port: from.port(),
            dst_port: to.port(),
            seq: 0,
            ack: 0,
            flags: TcpFlags {
                rst: true,
                ..TcpFlags::default()
            },
            window: 0,
            payload: Bytes::new(),
        }),
    }
}
