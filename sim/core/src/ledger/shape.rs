//! What kind of thing an event is, whatever its names, numbers and texts.

use std::hash::{Hash, Hasher};

/// A hash of the enum variants and flags in `value`. A list counts for what kinds of item it has,
/// not for how many.
pub fn shape(value: &impl Hash) -> u64 {
    let mut shape = Shape::default();
    value.hash(&mut shape);
    shape.finish()
}

/// A quick hash of two numbers, in that order.
pub fn mix(one: u64, other: u64) -> u64 {
    let product = (one.rotate_left(23) ^ other)
        .wrapping_add(1)
        .wrapping_mul(0x9e37_79b9_7f4a_7c15);
    product ^ (product >> 29)
}

/// A derived `Hash` writes a variant as an `isize`, and a `bool` as a `u8`.
#[derive(Default)]
struct Shape {
    /// The last few that were written, a byte each.
    recent: u32,
    /// A small set of all such runs, which a repeat leaves as it is.
    runs: [u64; 8],
}

impl Hasher for Shape {
    fn write(&mut self, _: &[u8]) {}

    fn write_u8(&mut self, flag: u8) {
        if flag <= 1 {
            self.write_isize(128 + isize::from(flag));
        }
    }

    fn write_isize(&mut self, variant: isize) {
        self.recent = (self.recent << 8 | (variant as u32 + 1) & 0xff) & 0xff_ffff;
        let bit = mix(0, self.recent.into()) % 512;
        self.runs[bit as usize / 64] |= 1 << (bit % 64);
    }

    fn finish(&self) -> u64 {
        self.runs.into_iter().fold(0, mix)
    }
}

#[cfg(test)]
mod tests {
    use super::shape;
    use crate::ledger::Node;

    #[derive(Hash)]
    enum Event {
        Wrote {
            by: Node,
            text: &'static str,
            synced: bool,
        },
        Read(Vec<Option<u32>>),
    }

    #[test]
    fn only_variants_and_flags_make_a_shape() {
        let wrote = |by, text, synced| {
            shape(&Event::Wrote {
                by: Node(by),
                text,
                synced,
            })
        };
        assert_eq!(wrote(0, "one", true), wrote(1, "other", true));
        assert_ne!(wrote(0, "one", true), wrote(0, "one", false));

        let read = |items: &[Option<u32>]| shape(&Event::Read(items.into()));
        assert_eq!(read(&[Some(1); 4]), read(&[Some(2); 9]));
        assert_ne!(
            read(&[Some(1); 4]),
            read(&[Some(1), Some(1), Some(1), None])
        );
    }
}
