//! The results of a campaign.

use std::fmt;
use std::path::PathBuf;

use crate::verdict::Verdict;

/// A case that was saved.
#[derive(Debug)]
pub struct Finding {
    pub verdict: Verdict,
    /// How many cases it stands for: one if it is wrong, or else all with its error message.
    pub count: usize,
    pub file: PathBuf,
}

/// How many cases had each [`Verdict`], and the cases that were saved.
#[derive(Debug, Default)]
pub struct Report {
    pub same: usize,
    pub clean: usize,
    pub endless: usize,
    pub rejected: usize,
    /// The rejected mutants whose errors under test are about ownership.
    pub rejected_for_ownership: usize,
    pub refused: usize,
    pub wrong: usize,
    pub invalid: usize,
    /// The trials of the cases that were the same or clean.
    pub trials: usize,
    pub findings: Vec<Finding>,
}

impl Report {
    pub(crate) fn count(&mut self, verdict: &Verdict) {
        if let Verdict::Same { trials } | Verdict::Clean { trials } = verdict {
            self.trials += trials;
        }
        if let Verdict::Rejected { ownership: true } = verdict {
            self.rejected_for_ownership += 1;
        }
        *match verdict {
            Verdict::Same { .. } => &mut self.same,
            Verdict::Clean { .. } => &mut self.clean,
            Verdict::Endless => &mut self.endless,
            Verdict::Rejected { .. } => &mut self.rejected,
            Verdict::Invalid(_) => &mut self.invalid,
            Verdict::Refused(_) => &mut self.refused,
            Verdict::Wrong { .. } => &mut self.wrong,
        } += 1;
    }

    /// The share of the valid cases that was refused.
    pub fn refused_percent(&self) -> f64 {
        let valid = self.same + self.clean + self.endless + self.refused + self.wrong;
        100.0 * self.refused as f64 / valid.max(1) as f64
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Finding {
            verdict,
            count,
            file,
        } in &self.findings
        {
            writeln!(out, "{count:6}  {verdict}\n        {}", file.display())?;
        }
        let (trials, refused, share) = (self.trials, self.refused, self.refused_percent());
        let refusals = format!("{refused} refused ({share:.1}%)");
        if self.rejected > 0 {
            let (all, ownership) = (self.rejected, self.rejected_for_ownership);
            write!(out, "{all} rejected ({ownership} of them for ownership)")?;
        } else if self.clean + self.endless > 0 {
            let (clean, endless) = (self.clean, self.endless);
            write!(
                out,
                "{clean} compiled and ran clean in {trials} trials, {endless} endless, {refusals}"
            )?;
        } else {
            write!(out, "{} same in {trials} trials, {refusals}", self.same)?;
        }
        write!(out, ", {} WRONG, {} invalid", self.wrong, self.invalid)
    }
}
