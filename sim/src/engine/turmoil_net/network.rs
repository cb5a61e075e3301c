//! Moves packets between turmoil-net's kernels and the [`Wires`], and injects resets.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::net::SocketAddr;
use std::pin::pin;
use std::rc::{Rc, Weak};
use std::task::{Poll, Waker};
use std::time::Duration;

use bytes::Bytes;
use tokio::time::Instant;
use turmoil_net::{EnterGuard, HostId, KernelConfig, Net, Packet, TcpFlags, TcpSegment, Transport};

use super::wires::Wires;
use crate::engine::{Host, Topology};

/// turmoil-net reopens a full window only after one very large read, so never let it fill.
const RECEIVE_BUFFER_BYTES: usize = 1 << 30;

pub(super) struct Network {
    pub start: Instant,
    /// Owned by the run, so that a leaked socket cannot keep the thread from starting another.
    kernels: Weak<EnterGuard>,
    hosts: Vec<HostId>,
    wires: RefCell<Wires>,
    /// The resets that each powered-off host owes its peers.
    owed_resets: RefCell<BTreeMap<Host, Vec<Packet>>>,
    outgoing: RefCell<Vec<Packet>>,
    idle_pump: Cell<Option<Waker>>,
}

impl Network {
    pub fn new(topology: Topology, start: Instant) -> (Self, Rc<EnterGuard>) {
        // Retransmission counts pumps, not time. No packet is ever lost, so none is needed.
        let config = KernelConfig::default()
            .retx_threshold(u32::MAX)
            .recv_buf_cap(RECEIVE_BUFFER_BYTES);
        let mut net = Net::with_config(config);
        let hosts = (0..topology.hosts).map(|host| net.add_host(Host(host).ip()));
        let hosts = hosts.collect();
        let kernels = Rc::new(net.enter());
        let network = Self {
            start,
            hosts,
            kernels: Rc::downgrade(&kernels),
            wires: RefCell::new(Wires::new(topology.latency, topology.rng)),
            owed_resets: RefCell::default(),
            outgoing: RefCell::default(),
            idle_pump: Cell::default(),
        };
        (network, kernels)
    }

    fn kernels(&self) -> Rc<EnterGuard> {
        self.kernels.upgrade().expect("the run is not over")
    }

    pub fn now(&self) -> Duration {
        self.start.elapsed()
    }

    /// Directs the socket calls that follow to `host`'s kernel.
    pub fn enter(&self, host: Host) {
        turmoil_net::set_current(self.hosts[usize::from(host.0)]);
    }

    /// Says that a kernel may have something to send.
    pub fn wake_pump(&self) {
        if let Some(pump) = self.idle_pump.take() {
            pump.wake();
        }
    }

    pub async fn pump(self: Rc<Self>) {
        let mut timer = pin!(tokio::time::sleep_until(self.start));
        poll_fn(|cx| {
            loop {
                self.move_packets();
                self.idle_pump.set(Some(cx.waker().clone()));
                let Some(next) = self.wires.borrow().next_arrival() else {
                    return Poll::Pending;
                };
                if timer.deadline() != self.start + next {
                    timer.as_mut().reset(self.start + next);
                }
                std::task::ready!(timer.as_mut().poll(cx));
            }
        })
        .await
    }

    fn move_packets(&self) {
        let now = self.now();
        let mut wires = self.wires.borrow_mut();
        let kernels = self.kernels();
        let mut outgoing = self.outgoing.borrow_mut();
        loop {
            while let Some(packet) = wires.arrive(now) {
                kernels.deliver(packet);
            }
            kernels.egress_all(&mut outgoing);
            if outgoing.is_empty() {
                return;
            }
            for packet in outgoing.drain(..) {
                if let Some(instant) = wires.send(packet, now) {
                    kernels.deliver(instant);
                }
            }
        }
    }

    pub fn hold(&self, from: Host, to: Host) {
        self.wires.borrow_mut().hold(from.ip(), to.ip());
    }

    pub fn release(&self, from: Host, to: Host) {
        let now = self.now();
        self.wires.borrow_mut().release(from.ip(), to.ip(), now);
        self.wake_pump();
    }

    pub fn reset(&self, host: Host) {
        let resets = self.abort_connections(host);
        self.send_resets(resets);
    }

    pub fn power_off(&self, host: Host) {
        let resets = self.abort_connections(host);
        let mut owed = self.owed_resets.borrow_mut();
        owed.entry(host).or_default().extend(resets);
        self.wires.borrow_mut().unplug(host.ip());
    }

    pub fn power_on(&self, host: Host) {
        self.wires.borrow_mut().plug(host.ip(), self.now());
        let owed = self.owed_resets.borrow_mut().remove(&host);
        self.send_resets(owed.unwrap_or_default());
    }

    /// Ends the host's side of each connection, and returns the packets that would tell the peers.
    fn abort_connections(&self, host: Host) -> Vec<Packet> {
        // What was written before this instant is already on its way.
        self.move_packets();
        self.wake_pump();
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
        self.wake_pump();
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
