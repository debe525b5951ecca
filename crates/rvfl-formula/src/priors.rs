//! The priors that a user gives in place of the defaults.

use indexmap::{IndexMap, IndexSet};
use rvfl_core::{Result, fail};
use rvfl_lang::did_you_mean;

#[derive(Debug, Clone, Default)]
pub struct Priors {
    /// By the name of a parameter, or of a class of them such as `sd`.
    given: IndexMap<String, String>,
    /// The names that have been asked for.
    asked: IndexSet<String>,
}

impl Priors {
    /// From texts such as `sigma ~ HalfNormal(50)`.
    pub fn new(texts: &[&str]) -> Result<Self> {
        let mut given = IndexMap::new();
        for text in texts {
            let parts = text
                .trim()
                .trim_end_matches(';')
                .rsplit_once('~')
                .filter(|(_, law)| !law.contains(';') && law.contains('('));
            let Some((name, law)) = parts else {
                fail!(
                    Usage,
                    "a prior is a name and a distribution, as in `sigma ~ HalfNormal(50)`, but one is `{text}`"
                )
            };
            let name = match name.trim().replace('"', "") {
                name if name == "Intercept" => "b[Intercept]".into(),
                name => name,
            };
            if given.insert(name.clone(), law.trim().to_owned()).is_some() {
                fail!(Usage, "`{name}` is given two priors");
            }
        }
        Ok(Self { given, asked: IndexSet::new() })
    }

    pub fn exactly(&mut self, name: &str) -> Option<String> {
        self.asked.insert(name.into());
        self.given.get(name).cloned()
    }

    /// That of the parameter, or else of its class, which is its name up to the first underscore.
    pub fn of(&mut self, name: &str) -> Option<String> {
        let of_class = name.split_once('_').and_then(|(class, _)| self.exactly(class));
        self.exactly(name).or(of_class)
    }

    pub fn check_all_used(&self) -> Result<()> {
        match self.given.keys().find(|name| !self.asked.contains(*name)) {
            None => Ok(()),
            Some(name) => {
                let known = || self.asked.iter().map(String::as_str);
                fail!(
                    Usage,
                    "the formula has no parameter `{name}`{}\nit has {}",
                    did_you_mean(name, known()),
                    known().collect::<Vec<_>>().join(", ")
                )
            }
        }
    }
}
