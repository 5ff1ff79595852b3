//! Each way of writing an impl that a toolset must leave working.

pub mod spelling {
    use funccall::{State, tool, toolset};

    #[derive(Clone, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
    pub struct Shelf {
        pub label: String,
    }

    #[toolset(auth(signed_in))]
    impl Shelf {
        #![allow(non_snake_case)]

        const MOST: u8 = 9;

        /// Raw names.
        #[tool(auth = "shelf:{name}")]
        async fn r#move(&self, r#type: String) -> String {
            format!("{type} to {}", self.label)
        }

        /// `Self` in every place.
        #[tool(check = Self::differs(self, other))]
        #[allow(clippy::needless_arbitrary_self_type)]
        fn merge(
            self: &Self,
            State(same): State<Self>,
            other: Self,
            #[serde(default = "Self::usual")]
            #[schemars(range(max = Self::MOST))]
            copies: u8,
        ) -> Vec<Self> {
            let Self { label } = other;
            vec![Self { label: label + &same.label }; copies.min(Self::MOST).into()]
        }

        fn usual() -> u8 {
            2
        }

        fn differs(&self, other: &Self) -> Result<(), funccall::ToolError> {
            if self.label == other.label {
                return Err(funccall::ToolError::forbidden("That is the same shelf."));
            }
            Ok(())
        }

        /// A result that borrows from `self`.
        #[tool]
        #[must_use]
        #[inline]
        pub async fn label(&self) -> &str {
            &self.label
        }

        /// No `self`, and `const`.
        #[tool]
        const fn most() -> u8 {
            Self::MOST
        }

        /// Names that generated code also uses, and a lint that the impl allows.
        #[tool(budget("100/day", cost = this + value))]
        #[deprecated = "count instead"]
        #[expect(unused_variables)]
        fn Sum(&self, mut this: u8, value: u8, context: u8, #[cfg(false)] gone: Missing) -> u8 {
            this += value;
            this
        }

        /// Left out, with its mistake.
        #[cfg(false)]
        #[tool(no_such_option)]
        fn mistaken(&self) {}

        /// Left out.
        #[tool]
        #[cfg(false)]
        fn absent(&self, gone: Missing) {}

        /// A tool under a condition that holds.
        #[cfg_attr(true, tool(auth = "shelf:{name}"), inline)]
        fn present(&self) {}

        /// Not a tool, under one that does not.
        #[cfg_attr(false, tool)]
        pub fn plain(&self, #[secret] pin: u8) -> u8 {
            pin
        }
    }

    macro_rules! getters {
        ($ty:ty, $check:expr, $($method:item)*) => {
            #[toolset(prefix = "second", auth(signed_in), check = $check)]
            impl $ty { $($method)* }
        };
    }

    getters! {
        Shelf,
        self.is_labelled(),
        fn is_labelled(&self) -> Result<(), funccall::ToolError> {
            Ok(())
        }
        /// A second toolset on the type, which a macro wrote.
        #[tool]
        fn length(&self) -> usize {
            self.label.len()
        }
    }
}

pub mod objects {
    use funccall::{Caller, ToolError};

    pub trait Mail: Send + Sync {
        fn deliver(&self, to: &str) -> String;
        fn allows(&self, caller: &Caller) -> Result<(), ToolError>;
    }

    #[funccall::toolset(prefix = "mail", auth(signed_in), check = self.allows(caller))]
    impl dyn Mail {
        /// Send a mail.
        #[tool]
        async fn send(&self, caller: &Caller, to: &str) -> String {
            self.deliver(to)
        }
    }

    pub struct Repo<T>(pub T);

    #[funccall::toolset]
    impl Repo<u8> {
        /// One instance of a generic type.
        #[funccall::tool(auth(signed_in))]
        async fn stored(&self) -> u8 {
            self.0
        }
    }
}

pub mod traits {
    pub mod api {
        #[async_trait::async_trait]
        pub trait Boxed {
            async fn double(&self, number: u8) -> u16;
        }

        pub trait Native<T> {
            type Output;
            fn triple(&self, number: T) -> impl Future<Output = Self::Output> + Send;
            fn is_small(&self, number: &T) -> Result<(), funccall::ToolError>;
        }
    }

    #[derive(Clone)]
    pub struct Maths;

    #[funccall::toolset(auth(signed_in))]
    #[async_trait::async_trait]
    impl api::Boxed for Maths {
        /// Double a number.
        #[tool(direct, timeout = "1s", budget("999/day", cost = number))]
        async fn double(
            &self,
            /// Any byte.
            number: u8,
        ) -> u16 {
            u16::from(number) * 2
        }
    }

    #[funccall::toolset(auth(signed_in))]
    impl api::Native<u8> for Maths {
        type Output = u16;

        /// Triple a number.
        #[tool(direct, check = self.is_small(number))]
        async fn triple(&self, number: u8) -> Self::Output {
            u16::from(number) * 3
        }

        fn is_small(&self, number: &u8) -> Result<(), funccall::ToolError> {
            if *number < 10 { Ok(()) } else { Err(funccall::ToolError::forbidden("Too large.")) }
        }
    }
}

pub mod open {
    /// A fn that other crates call too.
    #[funccall::tool(auth, direct)]
    pub fn square(number: u8) -> u16 {
        u16::from(number).pow(2)
    }

    #[derive(Clone)]
    pub struct Clock(pub u8);

    #[funccall::toolset(auth)]
    impl Clock {
        /// A method that other crates call too.
        #[tool(direct)]
        pub fn hour(&self) -> u8 {
            self.0
        }
    }
}
