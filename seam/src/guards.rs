//! Guards for a system that names them in an enum, and hands them about as a value.

use std::marker::PhantomData;

/// Which safeguards are in force. Outside a build with the harness, it is empty and all are.
#[derive(Clone, Copy, Debug)]
pub struct Guards<G> {
    #[cfg(feature = "simulation")]
    without: Option<G>,
    kind: PhantomData<G>,
}

impl<G> Default for Guards<G> {
    fn default() -> Self {
        Self {
            #[cfg(feature = "simulation")]
            without: None,
            kind: PhantomData,
        }
    }
}

#[cfg(feature = "simulation")]
impl<G: PartialEq> Guards<G> {
    pub fn without(without: Option<G>) -> Self {
        Self {
            without,
            kind: PhantomData,
        }
    }

    pub fn on(self, guard: G) -> bool {
        self.without != Some(guard)
    }
}

#[cfg(not(feature = "simulation"))]
impl<G> Guards<G> {
    pub fn on(self, _: G) -> bool {
        true
    }
}
