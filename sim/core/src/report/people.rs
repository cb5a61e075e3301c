//! How people fared, summed over runs and in words.

use std::fmt;

use indicatif::HumanCount;

use super::{Count, add_counts};
use crate::judge::Fared;

impl Fared {
    pub(super) fn add(&mut self, more: &Self) {
        self.messages += more.messages;
        self.answered += more.answered;
        self.told += more.told;
        add_counts(&mut self.excused, more.excused.clone());
        self.unserved += more.unserved;
    }
}

impl fmt::Display for Fared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (messages, excused) = (Count(self.messages, "message"), self.excused.values().sum());
        let [answered, told, excused] = [self.answered, self.told, excused].map(HumanCount);
        write!(
            f,
            "{messages}: {answered} answered, {told} told, {excused} excused"
        )?;
        let causes = self.excused.iter();
        let causes = Vec::from_iter(causes.map(|(cause, count)| format!("{count} {cause}")));
        if !causes.is_empty() {
            write!(f, " ({})", causes.join(", "))?;
        }
        if self.unserved > 0 {
            write!(f, "; {} more unserved", HumanCount(self.unserved))?;
        }
        Ok(())
    }
}
