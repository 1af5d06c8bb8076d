// The trait that bounds type parameters and makes trait objects, and the functions that take it.

pub trait Probe: std::fmt::Debug + Unpin {
    fn create(value: u32) -> Self
    where
        Self: Sized;
    fn probe(&self) -> u32;
    fn nudge(&mut self, amount: u32);
    #[suspend]
    fn slow_probe(&self, amount: u32) -> u32 {
        pause().suspend;
        self.probe() ^ amount
    }
    #[suspend]
    fn slow_nudge(&mut self, amount: u32) {
        pause().suspend;
        self.nudge(amount);
    }
}

impl Probe for Noisy {
    fn create(value: u32) -> Self {
        noisy(value)
    }
    fn probe(&self) -> u32 {
        self.peek()
    }
    fn nudge(&mut self, amount: u32) {
        self.bump(amount);
    }
}

impl Probe for Tally {
    fn create(value: u32) -> Self {
        Tally(value)
    }
    fn probe(&self) -> u32 {
        self.0
    }
    fn nudge(&mut self, amount: u32) {
        self.raise(amount);
    }
}

impl Probe for Pair {
    fn create(value: u32) -> Self {
        noisy(value).join(noisy(value + 1))
    }
    fn probe(&self) -> u32 {
        self.finish()
    }
    fn nudge(&mut self, amount: u32) {
        self.b.bump(amount);
    }
}

pub fn measure(object: &dyn Probe, amount: u32) -> u32 {
    object.probe() ^ amount
}

#[suspend]
pub fn slow_measure(object: &dyn Probe, amount: u32) -> u32 {
    object.slow_probe(amount).suspend
}

#[suspend]
pub fn slow_adjust(object: &mut dyn Probe, amount: u32) {
    object.slow_nudge(amount).suspend;
}

#[suspend]
pub fn slow_unbox(object: Box<dyn Probe>, amount: u32) -> u32 {
    object.slow_probe(amount).suspend
}

#[suspend]
pub fn slow_spend(value: impl Probe, amount: u32) -> u32 {
    value.slow_probe(amount).suspend
}

#[suspend]
pub fn slow_count<T: std::fmt::Debug>(items: &[T], amount: u32) -> u32 {
    pause().suspend;
    show(&items);
    items.len() as u32 ^ amount
}
