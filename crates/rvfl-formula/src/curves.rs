//! Terms that are functions with a prior of their own: `s`, `t2`, `gp`, `rvfl` and `car`.

use crate::predictor::{Role, size};
use crate::syntax::{Call, Expr};
use crate::variables::Variable;
use crate::writer::{Writer, plain};
use rvfl_core::stats::Running;
use rvfl_core::{Result, listed, log_normal};
use rvfl_lang::MAX_NODES;

/// brms's kernels, and what follows their length in the language.
const KERNELS: [(&str, &str, &str); 4] = [
    ("exp_quad", "SquaredExponential", ""),
    ("matern52", "Matern", ", 2.5"),
    ("matern32", "Matern", ", 1.5"),
    ("exponential", "Matern", ", 0.5"),
];

impl Writer<'_> {
    /// Returns its term of the predictor.
    pub fn curve(&mut self, call: &Call, role: &Role) -> Result<String> {
        match call.name.as_str() {
            "s" | "t2" => self.smooth(call, role),
            "rvfl" => self.random_features(call, role),
            _ if !role.classes.is_empty() => {
                call.span.fail("this term cannot be in a categorical model")
            }
            "gp" => self.gaussian_process(call, role),
            _ => self.neighbours(call, role),
        }
    }

    /// With a name for the term.
    fn inputs(
        &mut self,
        call: &Call,
        inputs: &[&Expr],
        role: &Role,
    ) -> Result<(Vec<String>, String)> {
        call.required(inputs.first().copied(), "an input")?;
        let texts: Vec<String> =
            inputs.iter().map(|input| self.arithmetic(input)).collect::<Result<_>>()?;
        let name = format!("{}{}{}", role.prefix, call.name, plain(&texts.concat()));
        Ok((texts, name))
    }

    fn range(&self, text: &str) -> Result<Running> {
        let mut running = Running::default();
        self.values(text)?.into_iter().for_each(|value| running.add(value, 1.0));
        Ok(running)
    }

    fn smooth(&mut self, call: &Call, role: &Role) -> Result<String> {
        let (mut inputs, [k, basis, by]) = call.with_options(["k", "bs", "by"])?;
        let kind = basis.map(Expr::word).transpose()?;
        let mut terms = Vec::new();
        let mut group = None;
        match (kind.as_deref(), &inputs[..]) {
            (None | Some("tp" | "ts" | "cr" | "cs" | "ps"), _) | (Some("cc" | "cp"), [_]) => {}
            (Some("re"), [group]) if by.is_none() => return self.group_intercept(group, role),
            (Some("fs"), [_, _]) => {
                let levels = inputs.remove(1);
                terms.push(self.group_intercept(levels, role)?);
                group = Some(self.read(levels)?);
            }
            _ => return basis.map_or(&call.span, |own| &own.span).fail("the bases are \"tp\", \"cr\" and \"ps\", \"cc\" for one input, \"re\" for a group, and \"fs\" for an input and a group"),
        }
        let (texts, name) = self.inputs(call, &inputs, role)?;
        // The constant and the lines are among mgcv's `k`, and not among the wiggles.
        let mut options = String::from_iter(
            k.map(|k| k.count(MAX_NODES))
                .transpose()?
                .map(|k| format!(", nodes = {}", k.saturating_sub(1 + texts.len()).max(1))),
        );
        if matches!(kind.as_deref(), Some("cc" | "cp")) {
            options += &format!(", period = {}", self.range(&texts[0])?.width());
        }
        let (mut factor, mut scale, mut sd_axis) = (String::new(), 1.0, String::new());
        match by.map(|by| self.variable(by).map(|variable| (by, variable))).transpose()? {
            None => {}
            Some((_, Variable::Labels { name, .. })) if group.is_none() => {
                (sd_axis, group) = (format!("[{name}]"), Some(name))
            }
            Some((by, Variable::Numbers(_) | Variable::Logical(_))) => {
                let text = self.operand(by)?;
                let values = self.range(&text)?;
                // A varying coefficient is not centred.
                (factor, scale) =
                    (format!(" * {text}"), values.spread().hypot(values.mean).recip());
                options += ", bias = true";
            }
            Some((by, _)) => {
                return by.span.fail("`by` takes one factor, or one column of numbers");
            }
        }
        let map = self.bind(&name, &format!("smooth([{}]{options})", texts.join(", ")));
        let sd = self.fresh(&format!("sds_{name}"));
        let prior = self.priors.of(&sd).unwrap_or_else(|| role.sd_prior(scale));
        let weights = self.fresh(&format!("w_{name}"));
        let (axis, index) =
            group.map(|group| (format!(", {group}"), format!("[{group}]"))).unwrap_or_default();
        self.statements.push(format!("{sd}{sd_axis} ~ {prior};"));
        self.statements.push(format!("{weights}[{map}{axis}{}] ~ Normal(0, {sd});", role.classes));
        terms.push(format!("dot({map}, {weights}{index}){factor}"));
        Ok(terms.join(" + "))
    }

    fn random_features(&mut self, call: &Call, role: &Role) -> Result<String> {
        let (inputs, [nodes]) = call.with_options(["nodes"])?;
        call.required(inputs.first().copied(), "an input")?;
        let names: Vec<String> =
            inputs.into_iter().map(|input| self.read(input)).collect::<Result<_>>()?;
        let nodes = String::from_iter(
            nodes
                .map(|nodes| nodes.count(MAX_NODES))
                .transpose()?
                .map(|nodes| format!(", nodes = {nodes}")),
        );
        let map = self.bind(
            &format!("{}hidden", role.prefix),
            &format!("rvfl([{}]{nodes}, bias = false)", names.join(", ")),
        );
        // Weights of sd 1 suit a standardised target, and the map's doubt counts on about that.
        let sd = self.parameter(&format!("sdrvfl_{map}"), &log_normal(role.unit, 0.5));
        let weights = self.fresh(&format!("w_{map}"));
        self.statements.push(format!("{weights}[{map}{}] ~ Normal(0, {sd});", role.classes));
        Ok(format!("dot({map}, {weights})"))
    }

    fn gaussian_process(&mut self, call: &Call, role: &Role) -> Result<String> {
        /// The prior median of the length, as a share of the inputs' span. Within two log sds are a fiftieth of it and the whole.
        const LENGTH: f64 = 0.15;
        // `c` only places the walls of brms's basis, and ours places its own.
        let (inputs, [k, kernel, _]) = call.with_options(["k", "cov", "c"])?;
        let (texts, name) = self.inputs(call, &inputs, role)?;
        let word = kernel.map_or(Ok(KERNELS[0].0.into()), Expr::word)?;
        let Some((_, kernel, smoothness)) = KERNELS.iter().find(|(known, ..)| *known == word)
        else {
            return call
                .span
                .fail(format!("`cov` is one of {}", listed(KERNELS.map(|(name, ..)| name))));
        };
        let span = texts
            .iter()
            .try_fold(0.0, |span: f64, text| self.range(text).map(|own| span.hypot(own.width())))?;
        let nodes = k
            .map(|k| k.count(MAX_NODES))
            .transpose()?
            .map(|k| format!(", nodes = {}", k.saturating_pow(texts.len() as u32)));
        let map =
            self.bind(&name, &format!("gp([{}]{})", texts.join(", "), nodes.unwrap_or_default()));
        let sd = self.parameter(&format!("sdgp_{name}"), &role.sd_prior(1.0));
        let length = self.parameter(&format!("lscale_{name}"), &log_normal(LENGTH * span, 1.0));
        let weights = self.fresh(&format!("w_{name}"));
        self.statements.push(format!("{weights}[{map}] ~ {kernel}({sd}, {length}{smoothness});"));
        Ok(format!("dot({map}, {weights})"))
    }

    /// `M` is a table of pairs of neighbours.
    fn neighbours(&mut self, call: &Call, role: &Role) -> Result<String> {
        let [table, group, kind] = call.bind(["M", "gr", "type"])?;
        let table = call.required(table, "the name of a table of neighbours")?;
        let name = table.word()?;
        if name != plain(&name)
            || !name.starts_with(char::is_alphabetic)
            || self.fresh(&name) != name && !self.declarations.contains(&format!("table {name};"))
        {
            return table
                .span
                .fail("the table of neighbours needs a plain name that no column has");
        }
        self.declarations.insert(format!("table {name};"));
        let area = self.read(call.required(group, "the column of the areas, as `gr`")?)?;
        let sd = self.parameter(
            &format!("{}sdcar", role.prefix),
            &format!("HalfStudentT(3, {})", size(role.spread)),
        );
        let [smooth, rough] =
            ["rcar", "ncar"].map(|name| self.fresh(&format!("{}{name}", role.prefix)));
        match kind.map(Expr::word).transpose()?.as_deref() {
            Some("icar" | "esicar") => {
                self.statements.push(format!("{smooth}[{area}] ~ ICAR({name}, {sd});"));
                Ok(format!("{smooth}[{area}]"))
            }
            Some("bym2") => {
                let share = self.parameter(&format!("{}rhocar", role.prefix), "Beta(1, 1)");
                self.statements.push(format!("{smooth}[{area}] ~ ICAR({name}, {sd} * sqrt({share}), scaled = true);"));
                self.statements.push(format!("{rough}[{area}] ~ Normal(0, {sd} * sqrt(1 - {share}));"));
                Ok(format!("{smooth}[{area}] + {rough}[{area}]"))
            }
            _ => kind.map_or(&call.span, |own| &own.span).fail("write `type = \"icar\"` or `type = \"bym2\"`; there is no proper CAR, which is brms's default"),
        }
    }
}
