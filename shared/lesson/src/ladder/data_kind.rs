//! Names for the data that a case runs on, in a form that cannot be mistyped.

/// The kinds of data, other than plain noise, that an operation's cases run on. [`data_kinds!`](crate::data_kinds)
/// declares them, and [`Run::kind`](crate::Run::kind) says which one a case has.
pub trait DataKind: Copy + 'static {
    /// Each of them.
    const ALL: &[Self];

    /// What it is called in a case's name.
    fn name(self) -> &'static str;
}

/// Declares an enum of [`DataKind`]s.
///
/// ```
/// lesson::data_kinds!(Keys { Sorted = "sorted", AllEqual = "all equal" });
///
/// let case: lesson::Case<1> = ([1000], Keys::Sorted).into();
/// assert_eq!(case, ([1000], "sorted").into());
/// ```
#[macro_export]
macro_rules! data_kinds {
    ($(#[$about:meta])* $visibility:vis $kinds:ident { $($(#[$doc:meta])* $kind:ident = $name:expr),+ $(,)? }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        $visibility enum $kinds { $($(#[$doc])* #[doc = ""] $kind),+ }

        impl $crate::DataKind for $kinds {
            const ALL: &[Self] = &[$(Self::$kind),+];

            fn name(self) -> &'static str {
                match self { $(Self::$kind => $name),+ }
            }
        }
    };
}
