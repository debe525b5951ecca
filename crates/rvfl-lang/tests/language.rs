//! What the checker accepts, and what it says about the rest.

use proptest::prelude::*;
use rvfl_lang::{Program, Registry, Tokens};

fn check_text(text: &str, origin: &str) -> Result<Program, String> {
    rvfl_lang::check_text(text, origin, &Registry::default())
}

const VALID: [&str; 11] = [
    "data type, r#let, w = \"Water (kg)\"; data ~ Normal(0, 1_0.); factor ~ Flat(); let exp = exp(data); observe y ~ Normal(exp * type + w, 1e-3);",
    "/// A doc comment.\n//! Another.\n/* a /* nested */ one */ data x; a ~ Normal(mean = -1, sd = 2,); observe log(y) ~ Normal(a * x, precision = 4);",
    "data age; let h = rvfl([x, age], nodes = 5 * 2, tune = false); w[h, classes] ~ Normal(0, 1); b[classes] ~ Flat(); observe y ~ Categorical(logit = dot(h, w) + b);",
    "let h = scn(x, draw = Mixture(0.5, Levy(1.1), Weibull(2, 1)), variant = 2, rule = published); let g = classic_rvfl(x, scope = auto, activation = relu, draw = Cauchy(0, 1)); a ~ Flat();",
    "data g, u; s ~ HalfNormal(1); z[g] ~ Normal(0, 1); let a = u + s * z; observe y ~ Censored(Normal(a[g] + (2 < u), 1), upper = u);",
    "data sex; a ~ Normal(0, 1); factor -(a * a); observe y ~ Bernoulli(logit = a * (sex == \"male\"), event = \"case\");",
    "data g, u; s ~ HalfStudentT(3, 1); r ~ LKJ(3, 2); (a[g], b[g], c[g]) ~ MultiNormal([0, 0, u], [s, 1, s], r); let gap = a[\"F2\"] - mean(a); observe y ~ Binomial(u, logit = a[g] + b[g] * u + c[g]);",
    "data g, k, u; let t = terms([g, labels(k, reference = 2), log(u), g * u], bias = false); b[t] ~ Flat(); a[g, k] ~ Normal(0, 1); cuts[thresholds] ~ Normal(0, 5); observe y ~ OrderedLogistic(dot(t, b) + a[g, k], cuts, order = [\"Low\", \"High\"]);",
    "data g, u, status; let h = smooth(u, period = 12); s[h] ~ HalfNormal(1); w[h, g] ~ Normal(0, s); k ~ Truncated(Normal(1, 1), lower = 0); observe y ~ Censored(Weibull(k, exp(dot(h, w[g]))), right = status == 1);",
    "data dose, mass, length; fn hill(dose, top, half) { let share = dose / (half + dose); top * share } a ~ Flat(); let f = hill(dose, a, max(a, 1)); let helps = mean(f) < 0; observe log(mass) ~ Normal(f, 1); observe length ~ Hurdle(normal_cdf(a), Gamma(2, mean = exp(f)));",
    "data fn, thresholds, terms; fn2 ~ Normal(0, 1); a[thresholds] ~ Normal(0, 1); let mean = fn * fn2 + terms; observe y ~ Normal(mean + a[thresholds], 1);",
];

#[test]
fn valid_models_pass_and_survive_being_written_out() {
    for source in VALID {
        let program = check_text(source, "test").unwrap();
        let written = Tokens::new(source.parse().unwrap()).unwrap().text_around_splices().concat();
        assert_eq!(format!("{:?}", check_text(&written, "test").unwrap()), format!("{program:?}"));
    }
}

#[test]
fn errors_name_the_cause_and_point_at_the_token() {
    let cases = [
        ("sigma ~ HalfNormal(1); a ~ Normal(0, sigam);", "sigam", "did you mean `sigma`?"),
        ("a ~ Normall(0, 1);", "Normall", "did you mean `Normal`?"),
        ("a ~ student_t(3, 0, 1);", "student_t", "did you mean `StudentT`?"),
        ("a ~ Normal(0, precison = 1);", "precison", "did you mean `precision`?"),
        ("a ~ Normal(0, 1, precision = 2);", "precision", "given twice"),
        ("a ~ Normal(0);", "Normal", "needs its argument `sd` or `precision`"),
        ("a ~ Uniform(0, 0);", "Uniform", "`low` of `Uniform` must be below `high`"),
        ("a ~ Gamma(0, 1);", "0", "`shape` of `Gamma` must be positive"),
        ("a ~ Normal(0, -1);", "-", "`sd` of `Normal` must be positive"),
        ("a ~ Normal(0, log(0));", "log", "not a finite number"),
        ("a ~ Poisson(1);", "Poisson", "only be a likelihood"),
        ("a ~ Flat(); let b = a ^ 2;", "^", "`pow(base, exponent)`"),
        ("a ~ Flat(); observe y ~ Normal(y, 1);", "y", "may not use the target"),
        ("let h = rvfl(x); b[h] ~ Flat(); observe y ~ Normal(b, 1);", "b", "`dot(h, …)`"),
        (
            "let h = rvfl(x); let g = rvfl(x); b[g] ~ Flat(); let f = dot(h, b);",
            "b",
            "per feature of `h`",
        ),
        ("data g; a[g] ~ Flat(); observe y ~ Normal(a, 1);", "a", "`name[g]`"),
        ("let h = rvfl(x, node = 5);", "node", "did you mean `nodes`?"),
        ("let h = rvfl(x, nodes = 1e9);", "1e9", "from 1 to 10000"),
        ("a ~ Flat(); a ~ Flat();", "a", "already defined"),
        ("y ~ Normal(0, 1);", "y", "`observe y ~ …;`"),
        ("b[classes] ~ Flat();", "b", "needs the likelihood"),
        ("for i in x", "for", "no loops"),
        ("fn f(a) { f(a) } b ~ Normal(f(1), 1);", "f", "itself"),
        ("fn f(a) { a } b ~ Normal(f(1, 2), 1);", "2", "`f`"),
        ("a ~ MvNormal(0, 1);", "MvNormal", "MultiNormal"),
        ("data g; r ~ LKJ(3, 1); (a[g], b[g]) ~ MultiNormal([0, 0], [1, 1], r);", "r", "LKJ(2"),
        ("a ~ Flat(); observe y, z ~ Normal(a, 1);", ",", "`observe`"),
        ("a ~ Flat(); observe y ~ Flat(); observe y ~ Flat();", "Flat", "prior"),
        ("a ~ Flat(); observe y ~ Normal(a < 0, 1);", "<", "`let`"),
        ("data u; a ~ Flat(); observe y ~ Normal(mean(a * u), 1);", "mean", "after the fit"),
        ("a ~ Flat(); let b = a[\"F2\"];", "\"F2\"", "no labelled entries"),
        ("data u; a ~ Flat(); let t = terms([u, a]);", "a", "`data` column"),
        ("data u; let t = terms([u, u]);", "u", "listed twice"),
        ("c[thresholds] ~ HalfNormal(1);", "HalfNormal", "whole line"),
        ("a ~ Flat(); observe y ~ OrderedLogistic(a, a);", "a", "`cuts[thresholds]"),
        ("a ~ Flat(); observe y ~ Censored(Normal(a, 1), right = a);", "a", "condition on columns"),
        ("a ~ Flat(); observe y ~ ZeroInflated(0.5, Normal(a, 1));", "Normal", "`Hurdle`"),
        ("a ~ Normal(0, {width});", "{width}", "in `model!` only"),
        ("a ~ Flat()\nb ~ Flat();", "b", "expected `;`"),
    ];
    for (source, token, message) in cases {
        let error = check_text(source, "test").unwrap_err();
        let [first, _, _, line, carets] = error.lines().collect::<Vec<_>>()[..] else {
            panic!("{error}")
        };
        let marked: String = line
            .chars()
            .zip(carets.chars())
            .filter(|(_, caret)| *caret == '^')
            .map(|(c, _)| c)
            .collect();
        assert!(first.contains(message) && marked == token, "{error}");
    }
}

#[test]
fn size_and_nesting_are_limited_before_they_overflow_anything() {
    let with = |value: String| check_text(&format!("a ~ Flat(); let b = {value};"), "test");
    assert!(
        with(format!("{}a{}", "(".repeat(200_000), ")".repeat(200_000)))
            .unwrap_err()
            .contains("nest at most")
    );
    assert!(with("-".repeat(100_000) + "a").unwrap_err().contains("nest at most"));
    assert!(with("a + ".repeat(300_000) + "a").unwrap_err().contains("bytes"));
    assert!(with("a + ".repeat(50_000) + "a").is_ok());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3_000, rng_seed: proptest::test_runner::RngSeed::Fixed(0), ..ProptestConfig::default() })]

    /// Swaps words between valid models, which reaches far deeper than random text does.
    #[test]
    fn any_text_gives_a_program_or_a_placed_error(model in 0..VALID.len(), edits in prop::collection::vec(any::<[prop::sample::Index; 2]>(), 1..4), stray in "\\PC{0,2}") {
        let words = |text: &'static str| text.split_inclusive([' ', '(', '[', ',', ';']);
        let pool: Vec<&str> = VALID.into_iter().flat_map(words).chain(["", stray.as_str()].repeat(20)).collect();
        let mut text: Vec<&str> = words(VALID[model]).collect();
        edits.iter().for_each(|[place, word]| *place.get_mut(&mut text) = pool[word.index(pool.len())]);
        match check_text(&text.concat(), "test") {
            Ok(program) => prop_assert!(program.nodes.iter().enumerate().all(|(id, node)| node.op.operands().all(|operand| operand < id)), "operands come first"),
            Err(error) => prop_assert!(error.contains("--> test:"), "{}", error),
        }
    }
}
