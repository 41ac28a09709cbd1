use std::fmt;
use std::sync::Arc;

/// The result of a Sikl call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call or a command failed. Its text names what was asked and what is allowed.
#[derive(Clone, thiserror::Error)]
#[error("{}", .0.message)]
pub struct Error(Arc<Details>);

/// Behind one pointer, so that the results on a launch's path fit registers.
struct Details {
    kind: ErrorKind,
    message: String,
}

/// The kinds of [`Error`] that a program may want to tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The device that was asked for is not there.
    NoDevice,
    /// An argument is wrong, or beyond the device's limits. Nothing was submitted.
    InvalidInput,
    /// An allocation does not fit.
    OutOfMemory,
    /// A kernel or a host task panicked.
    Panic,
    /// The [checking device](crate::Device::checker) found a race, a misused group call or a read of
    /// memory that nothing wrote.
    Hazard,
    /// The program carries no code for a kernel that this device can run.
    NoKernel,
    /// The GPU's driver, the operating system or another library failed.
    Backend,
}

impl Error {
    /// What kind of error this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// An [`ErrorKind::InvalidInput`], for a library of kernels that checks its own arguments.
    pub fn invalid_input(message: impl fmt::Display) -> Self {
        Error::new(ErrorKind::InvalidInput, message)
    }

    /// Whether the program's own code is at fault, so that the device and its memory are intact.
    pub(crate) fn is_programs_fault(&self) -> bool {
        matches!(self.0.kind, ErrorKind::Panic | ErrorKind::Hazard)
    }

    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Error(Arc::new(Details { kind, message: message.to_string() }))
    }

    /// The same error, with `context` in front.
    pub(crate) fn context(&self, context: impl fmt::Display) -> Self {
        Error::new(self.0.kind, format_args!("{context}: {self}"))
    }

    /// The same error, followed by another that would otherwise be lost.
    pub(crate) fn and(self, other: &Error) -> Self {
        match self.0.message.contains(&*other.0.message) {
            true => self,
            false => Error::new(self.0.kind, format_args!("{self}; also: {other}")),
        }
    }

    /// All of `errors` as one, if there are any.
    pub(crate) fn all(errors: impl IntoIterator<Item = Error>) -> Result<()> {
        errors.into_iter().reduce(|first, second| first.and(&second)).map_or(Ok(()), Err)
    }

    /// The outcome of two steps, of which the second ran whether or not the first failed.
    pub(crate) fn after<R>(first: Result<R>, second: Result<()>) -> Result<R> {
        match (first, second) {
            (Ok(_), Err(error)) => Err(error),
            (Err(first), Err(second)) => Err(first.and(&second)),
            (result, Ok(())) => result,
        }
    }

    pub(crate) fn out_of_memory(asked: usize, place: &str, available: usize) -> Self {
        error!(OutOfMemory, "cannot allocate {asked} bytes on {place}: {available} are available")
    }

    /// The one wording of a kernel's panic, whichever device it ran on.
    /// `id` is empty if a reduction's or a scatter's operator panicked on the totals of several work-items.
    pub(crate) fn kernel_panic(
        file: &str,
        line: u32,
        id: &[usize],
        message: impl fmt::Display,
    ) -> Self {
        let during = match id {
            [] => "while combining a reduction's totals".into(),
            _ => format!("in work-item {id:?}"),
        };
        error!(Panic, "kernel panicked at {file}:{line} {during}: {message}")
    }
}

// `unwrap` and a `main` that returns an error print this form, so it is the readable one too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.0.kind)
    }
}

/// Makes an [`Error`] of the named kind from format arguments.
macro_rules! error {
    ($kind:ident, $($text:tt)*) => {
        $crate::Error::new($crate::ErrorKind::$kind, format_args!($($text)*))
    };
}
pub(crate) use error;

/// Returns an [`ErrorKind::InvalidInput`] error unless the condition holds.
macro_rules! require {
    ($condition:expr, $($text:tt)*) => {
        if !$condition {
            return Err($crate::error::error!(InvalidInput, $($text)*));
        }
    };
}
pub(crate) use require;
