//! Runs the Rust snippets of the README and the manual as doctests. The other tests are in `tests/`.

#[cfg(doctest)]
#[doc = concat!(include_str!("../../README.md"), include_str!("../../docs/library.md"))]
struct Snippets;
