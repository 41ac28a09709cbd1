//! What the builder tells the runtime about one module of a kernel.

use serde::{Deserialize, Serialize};

use crate::{Claim, Step};

/// The entries from which a kernel's forms are made. The device crate's `Variant` says what each
/// assumes, and has them in this order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the device crate has the words")]
pub enum Variant {
    #[default]
    General,
    Narrow,
    Wide,
}

/// A [`Claim`] that owns its steps.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Proof {
    /// The kernel's index arithmetic.
    pub steps: Vec<Step>,
    /// The steps that stand for failures.
    pub failures: Vec<u16>,
}

impl Proof {
    /// What a launch is tested against.
    pub fn claim(&self) -> Claim<'_> {
        Claim { steps: &self.steps, failures: &self.failures }
    }
}

/// How a module is launched, and which launches may take it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Form {
    /// The entry that it was made from. All forms of one entry give the same bits.
    pub variant: Variant,
    /// Set if a thread runs several work-items in step.
    pub batch: Option<Batch>,
    /// Whether it lacks the checks that depend only on the launch.
    pub is_proven: bool,
    /// Whether it joins neighbouring accesses, for which each buffer must start at a multiple of 16 bytes.
    pub is_aligned: bool,
    /// Whether it is the one form of a launch over tiles.
    pub is_tiled: bool,
    /// Whether a work-item may take long.
    pub has_loop: bool,
    /// Whether the neighbours in a row read elements that are far apart.
    pub reads_across_rows: bool,
    /// What a launch must prove to take it.
    pub required: Vec<Proof>,
    /// For each buffer, the size of its elements if every work-item that passes its checks replaces its
    /// own unread. Otherwise 0, or nothing.
    pub overwritten: Vec<usize>,
    /// The checks that it has.
    pub checks: Vec<Check>,
    /// A launch that rules out failure number `n` may turn off switch number `n`.
    pub switches: Proof,
}

/// What a tile kernel keeps in local memory. Any other kernel has zeros.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct TileMemory {
    /// The most bytes that it takes apart from its streams.
    pub held_bytes: usize,
    /// The most that one stage of each open stream takes.
    pub stage_bytes: usize,
    /// Bit `n` is set if it may stage the `n`th of the captures whose tiles it reads.
    pub staged: u32,
}

impl TileMemory {
    /// That of a kernel which stages nothing.
    pub const NONE: Self = TileMemory { held_bytes: 0, stage_bytes: 0, staged: 0 };
}

/// The work-items of one thread of a batched form.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Batch {
    /// How many there are.
    pub size: usize,
    /// Whether it is likely to be faster than a thread for each.
    pub is_promising: bool,
}

/// A place where a form may panic.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Check {
    /// The user's file.
    pub file: String,
    /// The line there.
    pub line: usize,
    /// Whether its outcome depends on what the kernel reads or on floats.
    pub depends_on_data: bool,
    /// The number of its switch.
    pub switch: Option<usize>,
}

/// The line of PTX that turns a switch on, which is what its `register` then says.
pub fn switch_line(register: &str, switch: usize) -> String {
    format!("mov.pred {register}, -1; // check {switch}")
}

/// Undoes [`switch_line`].
pub fn parse_switch(line: &str) -> Option<(&str, usize)> {
    let (register, switch) =
        line.trim().strip_prefix("mov.pred ")?.split_once(", -1; // check ")?;
    Some((register, switch.parse().ok()?))
}

impl Form {
    /// Whether a launch may have it compiled again, with the numbers that its proofs read as constants.
    pub fn is_specialisable(&self) -> bool {
        self.is_proven || self.variant == Variant::Narrow
    }

    /// A name for its file, which no other form of the kernel has.
    pub fn name(&self) -> String {
        let kind = match (self.variant, self.batch) {
            (_, Some(Batch { size, .. })) => &format!("batched{size}"),
            _ if self.is_tiled => "tiles",
            (Variant::General, _) => "general",
            (Variant::Narrow, _) if self.is_proven => "proven",
            (Variant::Narrow, _) => "narrow",
            (Variant::Wide, _) if self.is_proven => "wide-proven",
            (Variant::Wide, _) => "wide",
        };
        format!("{kind}{}", if self.is_aligned { "-aligned" } else { "" })
    }
}
