//! What a warning or an error says: its values, and the text that is made from them.

use std::fmt::{self, Debug, Display, Formatter};

/// Some values with their text. It dereferences to that text, and prints and serialises as it.
#[derive(Clone)]
pub struct Message<T> {
    values: Box<T>,
    text: String,
}

impl<T> Message<T> {
    /// What the text was made from.
    pub fn values(&self) -> &T {
        &self.values
    }

    /// The text.
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl<T: Display> From<T> for Message<T> {
    fn from(values: T) -> Self {
        Self { text: values.to_string(), values: values.into() }
    }
}

impl<T> std::ops::Deref for Message<T> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl<T> std::borrow::Borrow<str> for Message<T> {
    fn borrow(&self) -> &str {
        &self.text
    }
}

impl<T> PartialEq for Message<T> {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl<T> Eq for Message<T> {}

impl<T> std::hash::Hash for Message<T> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}

impl<T> Display for Message<T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Display::fmt(&self.text, f)
    }
}

impl<T> Debug for Message<T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Debug::fmt(&self.text, f)
    }
}

impl<T> serde::Serialize for Message<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}
