//! The probe: records where a process stands, and lets steps act on it there.

use pinfall_gateway::env::{Edge, Guards, LocalBoxFuture, Op, Probe, Recovery, Window};
use std::panic::Location;

use super::Seam;
use crate::ledger::{Source, StoreFailure};
use crate::scenario::Point;

impl Seam {
    /// Returns once the process may go on: after a pause, and never after a kill.
    pub(super) async fn stand_at(&self, point: Point, source: Option<Source>) {
        self.process.running().await;
        self.world.stand_at(&self.process, point, source);
        self.process.running().await;
    }

    /// Stands before a write, and says how a step has made it fail, if one has.
    pub(super) async fn stand_before_write(&self, op: Op, source: Source) -> Option<StoreFailure> {
        self.process.running().await;
        let failure = self
            .world
            .stand_before_write(&self.process, op.into(), source);
        self.process.running().await;
        failure
    }
}

impl Probe for Seam {
    fn window(&self, window: Window) -> LocalBoxFuture<'_, ()> {
        Box::pin(self.stand_at(Point::Window(window.into()), Some(Location::caller())))
    }

    fn call(&self, op: Op, edge: Edge) -> LocalBoxFuture<'_, ()> {
        Box::pin(async move {
            let (point, calling) = match edge {
                Edge::Before => (Point::Before(op.into()), Some(op)),
                Edge::After => (Point::After(op.into()), None),
            };
            self.stand_at(point, None).await;
            self.world.stores(self.node()).calling.set(calling);
        })
    }

    fn recovered(&self, branch: Recovery) {
        self.world.recovered(&self.process, branch.into());
    }

    fn guards(&self) -> Guards {
        Guards::without(self.world.own.without)
    }
}
