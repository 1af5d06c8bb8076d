// The types of generated code, and the plain functions on them.

#[derive(Debug)]
pub struct Noisy {
    serial: u32,
    value: u32,
}

pub fn noisy(value: u32) -> Noisy {
    let made = Noisy {
        serial: serial(),
        value,
    };
    made.note("new");
    made
}

/// A value for a constant or a static, which cannot draw a serial number.
pub const fn fixed(value: u32) -> Noisy {
    Noisy { serial: 999, value }
}

impl Drop for Noisy {
    fn drop(&mut self) {
        self.note(dropping());
    }
}

fn dropping() -> &'static str {
    if std::thread::panicking() {
        "unwind"
    } else {
        "drop"
    }
}

impl Noisy {
    fn note(&self, event: &str) -> u32 {
        log(format_args!("{event} #{} = {}", self.serial, self.value));
        self.value
    }

    pub fn peek(&self) -> u32 {
        self.note("peek")
    }

    pub fn is_odd(&self) -> bool {
        self.peek() % 2 == 1
    }

    pub fn exceeds(&self, other: &Noisy) -> bool {
        self.peek() > other.peek()
    }

    pub fn itself(&self) -> &Noisy {
        self.peek();
        self
    }

    pub fn fork(&self, amount: u32) -> Noisy {
        noisy(self.peek() ^ amount)
    }

    pub fn guard(&self) -> Guard<'_> {
        self.note("guard");
        Guard(self)
    }

    pub fn bump(&mut self, amount: u32) {
        self.value = (self.note("bump") + amount % 100 + 1) % 1000;
    }

    pub fn bumped(&mut self, amount: u32) -> &mut Noisy {
        self.bump(amount);
        self
    }

    pub fn step(mut self, amount: u32) -> Noisy {
        self.bump(amount);
        self
    }

    pub fn finish(self) -> u32 {
        self.note("finish")
    }

    pub fn join(self, b: Noisy) -> Pair {
        Pair {
            n: self.peek(),
            a: self,
            b,
        }
    }

    pub fn look<R>(&self, with: impl FnOnce(&Noisy) -> R) -> R {
        with(self)
    }

    pub fn edit<R>(&mut self, with: impl FnOnce(&mut Noisy) -> R) -> R {
        with(self)
    }

    pub fn convert<R>(self, with: impl FnOnce(Noisy) -> R) -> R {
        with(self)
    }

    #[suspend]
    pub fn slow_peek(&self) -> u32 {
        pause().suspend;
        self.peek()
    }

    #[suspend]
    pub fn slow_itself(&self) -> &Noisy {
        pause().suspend;
        self
    }

    #[suspend]
    pub fn slow_bump(&mut self, amount: u32) {
        pause().suspend;
        self.bump(amount);
    }

    #[suspend]
    pub fn slow_step(self, amount: u32) -> Noisy {
        pause().suspend;
        self.step(amount)
    }

    #[suspend]
    pub fn slow_convert<R, F: FnOnce(Noisy) -> R>(self, with: F) -> R {
        pause().suspend;
        with(self)
    }
}

impl Clone for Noisy {
    fn clone(&self) -> Noisy {
        noisy(self.note("clone"))
    }
}

impl PartialEq for Noisy {
    fn eq(&self, other: &Noisy) -> bool {
        self.note("left") % 2 == other.note("right") % 2
    }
}

impl std::ops::Add for Noisy {
    type Output = Noisy;
    fn add(self, other: Noisy) -> Noisy {
        noisy(self.note("left") ^ other.note("right"))
    }
}

impl std::ops::AddAssign<u32> for Noisy {
    fn add_assign(&mut self, amount: u32) {
        self.value = self.note("add") + amount % 100;
    }
}

#[derive(Debug)]
pub struct Guard<'a>(&'a Noisy);

impl std::ops::Deref for Guard<'_> {
    type Target = Noisy;
    fn deref(&self) -> &Noisy {
        self.0.note("deref");
        self.0
    }
}

impl Drop for Guard<'_> {
    fn drop(&mut self) {
        log(format_args!("{} {self:?}", dropping()));
    }
}

/// Its methods have the names of those of `Noisy`, and other receivers.
#[derive(Debug)]
pub struct Pair {
    pub a: Noisy,
    pub b: Noisy,
    pub n: u32,
}

impl Pair {
    pub fn peek(self) -> u32 {
        self.b.note("peek pair") ^ self.n
    }

    pub fn finish(&self) -> u32 {
        self.a.note("finish pair") ^ self.n
    }

    pub fn step(&mut self, amount: u32) -> Noisy {
        std::mem::replace(&mut self.a, noisy(amount))
    }
}

#[derive(Debug)]
pub enum Shape {
    Empty,
    One(Noisy),
    Two(Noisy, Noisy),
    Named { a: Noisy, n: u32 },
}

#[derive(Debug)]
pub struct Token;

impl Drop for Token {
    fn drop(&mut self) {
        log(format_args!("{} token", dropping()));
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Tally(pub u32);

impl Tally {
    pub fn raise(&mut self, amount: u32) {
        self.0 += amount % 100 + 1;
    }

    pub fn total(self, amount: u32) -> u32 {
        self.0 ^ amount
    }
}

#[repr(C, packed)]
pub struct Packed {
    pub tag: u8,
    pub n: u32,
    pub a: Noisy,
    pub b: Noisy,
}

pub fn packed(n: u32) -> Packed {
    let (a, b) = (noisy(n), noisy(n + 1));
    Packed { tag: 1, n, a, b }
}

impl std::fmt::Debug for Packed {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let fields = (self.tag, self.n, self.a.value, self.b.value);
        write!(out, "Packed{fields:?}")
    }
}

pub struct Stream(Noisy);

pub fn stream(source: Noisy) -> Stream {
    Stream(source)
}

impl Iterator for Stream {
    type Item = Noisy;
    fn next(&mut self) -> Option<Noisy> {
        again().then(|| noisy(self.0.note("next")))
    }
}

pub fn show(value: &dyn std::fmt::Debug) {
    log(format_args!("show {value:?}"));
}

pub fn flip() -> bool {
    roll(2) == 0
}

pub fn index(number: u32) -> usize {
    log(format_args!("index {number}"));
    number as usize % 2
}

pub fn gather(first: Noisy, second: &Noisy, third: Noisy) -> u32 {
    first.note("first") ^ second.note("second") ^ third.note("third")
}

pub fn offer<T>(value: T) -> Option<T> {
    again().then_some(value)
}

pub fn check<T>(value: T) -> Result<T, Noisy> {
    if roll(6) > 0 {
        Ok(value)
    } else {
        Err(noisy(0))
    }
}
