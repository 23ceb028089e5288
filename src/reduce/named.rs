//! Enums that mirror those of the C API.

/// Declares an enum from lines of `Variant = id => "name"`, whose ids count up from 0.
macro_rules! named_enum {
    ($(#[$meta:meta])* $visibility:vis enum $type:ident {
        $($(#[$variant_meta:meta])* $variant:ident = $id:literal => $name:literal,)*
    }) => {
        $(#[$meta])*
        $visibility enum $type {
            $($(#[$variant_meta])* $variant = $id,)*
        }

        impl $type {
            /// Every variant, in the order of the ids.
            pub(crate) const ALL: [Self; [$($id),*].len()] = [$(Self::$variant),*];

            /// The name that libucc prints and parses.
            pub(crate) const fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }
        }
    };
}

pub(crate) use named_enum;
