/// Enough for any uniform request, and a few tens of milliseconds on a hard one.
pub const DEFAULT_STEPS: u64 = 1_000_000;

pub struct Budget(pub u64);

pub struct OutOfSteps;

impl Budget {
    pub fn spend(&mut self, steps: usize) -> Result<(), OutOfSteps> {
        self.0 = self.0.checked_sub(steps as u64).ok_or(OutOfSteps)?;
        Ok(())
    }
}
