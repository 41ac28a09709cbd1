//! What the generated crate builds its kernels from.

use core::marker::{PhantomData, Tuple};

use super::{ReadArg, UndecidedArg, WriteArg};

/// The body of a kernel or of a marked closure. The generated crate implements it for one marker
/// type at each place in the source, with that place's generic parameters and bounds.
pub trait Body<Inputs> {
    /// What the closure returns.
    type Output;

    /// Runs the closure.
    fn __run(inputs: Inputs) -> Self::Output;
}

/// Lets the generated crate name a type that is declared inside a function.
pub trait Names {
    /// That type.
    type Type;
}

/// A marked closure. The host's closure captures one `Env` and nothing else, so it has this layout.
#[repr(transparent)]
pub struct Closure<Site, Env>(Env, PhantomData<fn() -> Site>);

impl<Site, Env: Copy> Clone for Closure<Site, Env> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Site, Env: Copy> Copy for Closure<Site, Env> {}

impl<Site: Body<(Env, Inputs)>, Env: Copy, Inputs: Tuple> FnOnce<Inputs> for Closure<Site, Env> {
    type Output = Site::Output;

    extern "rust-call" fn call_once(self, inputs: Inputs) -> Site::Output {
        Site::__run((self.0, inputs))
    }
}

impl<Site: Body<(Env, Inputs)>, Env: Copy, Inputs: Tuple> FnMut<Inputs> for Closure<Site, Env> {
    extern "rust-call" fn call_mut(&mut self, inputs: Inputs) -> Site::Output {
        Site::__run((self.0, inputs))
    }
}

impl<Site: Body<(Env, Inputs)>, Env: Copy, Inputs: Tuple> Fn<Inputs> for Closure<Site, Env> {
    extern "rust-call" fn call(&self, inputs: Inputs) -> Site::Output {
        Site::__run((self.0, inputs))
    }
}

/// Types with no host address anywhere inside. The builder quotes the message.
#[diagnostic::on_unimplemented(message = "{Self}")]
pub auto trait HoldsNoAddress {}

impl<T: ?Sized> !HoldsNoAddress for &T {}
impl<T: ?Sized> !HoldsNoAddress for &mut T {}
impl<T: ?Sized> !HoldsNoAddress for *const T {}
impl<T: ?Sized> !HoldsNoAddress for *mut T {}
impl<T: ?Sized> HoldsNoAddress for PhantomData<T> {}
impl<T: HoldsNoAddress, const D: usize, const OWN: bool, S> HoldsNoAddress
    for ReadArg<T, D, OWN, S>
{
}
impl<T: HoldsNoAddress, const D: usize, const OWN: bool, S> HoldsNoAddress
    for WriteArg<T, D, OWN, S>
{
}
impl<T: HoldsNoAddress, const D: usize, const OWN: bool, M, S> HoldsNoAddress
    for UndecidedArg<T, D, OWN, M, S>
{
}

/// One impl for a number of arguments rules out every `fn` pointer with that many, whatever its
/// lifetimes and ABI.
macro_rules! fn_pointers {
    ($($first:ident $($rest:ident)*)?) => {
        impl<Output, $($first, $($rest),*)?> !HoldsNoAddress for fn($($first, $($rest),*)?) -> Output {}
        $(fn_pointers!($($rest)*);)?
    };
}

fn_pointers!(A B C D E F G H I J K L M N O P Q R S T U V W X Y Z);

/// Compiles only if the capture means the same on the GPU as on the host.
pub const fn holds_no_address<Capture: HoldsNoAddress>() {}
