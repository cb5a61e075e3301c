//! The probe: records where a process stands, and lets steps act on it there.

use pinfall_gateway::env::{Edge, Guards, LocalBoxFuture, Op, Probe, Recovery, Window};

use super::Seam;
use crate::ledger::{Event, StoreFailure};
use crate::scenario::Point;
use crate::world::process::NextWrite;

impl Seam {
    /// Returns once the process may go on: after a pause, and never after a kill.
    pub(super) async fn stand_at(&self, point: Point) {
        self.process.running().await;
        self.visit(point);
        self.process.running().await;
    }

    /// Stands before a write, and says how a step has made it fail, if one has.
    pub(super) async fn stand_before_write(&self, op: Op) -> Option<StoreFailure> {
        self.process.running().await;
        self.process.next_write.set(NextWrite::Proceeds);
        self.visit(Point::Before(op));
        let fate = self.process.next_write.take();
        self.process.running().await;
        match fate {
            NextWrite::Fails(failure) => Some(failure),
            NextWrite::NotAtOne | NextWrite::Proceeds => None,
        }
    }

    fn visit(&self, point: Point) {
        let boot = self.process.boot;
        let operation = |op: Op, after| Event::Operation {
            boot,
            name: op.into(),
            after,
        };
        self.world.record(match point {
            Point::Window(window) => Event::Window {
                boot,
                name: window.into(),
            },
            Point::Before(op) => operation(op, false),
            Point::After(op) => operation(op, true),
        });
        self.world.visit(boot.node, point);
        let mut coverage = self.world.coverage.borrow_mut();
        coverage.count(point, self.process.is_dead());
    }
}

impl Probe for Seam {
    fn window(&self, window: Window) -> LocalBoxFuture<'_, ()> {
        Box::pin(self.stand_at(Point::Window(window)))
    }

    fn call(&self, op: Op, edge: Edge) -> LocalBoxFuture<'_, ()> {
        Box::pin(async move {
            let (point, calling) = match edge {
                Edge::Before => (Point::Before(op), Some(op)),
                Edge::After => (Point::After(op), None),
            };
            self.stand_at(point).await;
            self.process.calling.set(calling);
        })
    }

    fn recovered(&self, branch: Recovery) {
        if self.process.is_dead() {
            return;
        }
        let (boot, name) = (self.process.boot, branch.into());
        self.world.record(Event::Recovery { boot, name });
        let mut coverage = self.world.coverage.borrow_mut();
        *coverage.recoveries.entry(name).or_default() += 1;
    }

    fn guards(&self) -> Guards {
        Guards {
            without: self.world.without,
        }
    }
}
