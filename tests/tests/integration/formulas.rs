//! Formulas: their designs, their priors, and each kind of term.

use crate::support::*;
use proptest::prelude::*;
use rvfl::{CrossValidation, Data, Fit, Model, Options, WarningKind};
use rvfl_examples::Simulator;

fn formula(text: &str, family: &str, data: &Data) -> Fit {
    Model::formula(text, family, &[])
        .unwrap()
        .fit(data)
        .unwrap_or_else(|error| panic!("{text}: {error}"))
}

fn rows<const N: usize>(
    names: [&str; N],
    count: usize,
    seed: u64,
    mut row: impl FnMut(&mut Simulator, usize) -> [f64; N],
) -> Data {
    let mut random = Simulator::new(seed);
    Data::from_rows(names, (0..count).map(|index| row(&mut random, index)).collect::<Vec<_>>())
        .unwrap()
}

fn folder_file(name: &str) -> String {
    format!("{}/cases/designs/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// `designs/write.R` made the matrices.
#[test]
fn designs_are_those_of_r() {
    let data = Data::from_csv(folder_file("table.csv")).unwrap();
    let expected = std::fs::read_to_string(folder_file("matrices.txt")).unwrap();
    let designs: Vec<&str> = expected.trim().split("\n\n").collect();
    assert!(designs.len() >= 40);
    for design in designs {
        let (text, columns) = design.split_once('\n').unwrap();
        let prior = Model::formula(text, "gaussian", &[])
            .unwrap()
            .prior(&data, 2, &Options::new())
            .unwrap_or_else(|error| panic!("{text}: {error}"));
        let found = prior.features("design", &data).unwrap();
        assert_eq!(found[0].len(), columns.lines().count(), "{text}");
        for (column, values) in columns.lines().enumerate() {
            let is_same = |(row, value): (&Vec<f64>, &str)| {
                (row[column] - value.parse::<f64>().unwrap()).abs() < 1e-8
            };
            assert!(found.iter().zip(values.split(' ')).all(is_same), "column {column} of {text}");
        }
    }
}

fn growth(x: impl Fn(f64) -> f64, y: impl Fn(f64) -> f64) -> Data {
    let mut effects = Simulator::new(1);
    let effects: Vec<[f64; 2]> =
        (0..20).map(|_| [2.0 * effects.normal(), 0.5 * effects.normal()]).collect();
    rows(["child", "age", "z", "height"], 160, 0, |random, row| {
        let (age, z, [start, slope]) = ((row / 20) as f64, random.normal(), effects[row % 20]);
        [
            (row % 20) as f64,
            x(age),
            z,
            y(50.0 + start + (3.0 + slope) * age + 0.3 * age * z + random.normal()),
        ]
    })
}

#[test]
fn a_change_of_units_or_of_origin_changes_no_prediction() {
    const TEXT: &str = "height ~ age * z + (age | child)";
    let data = growth(|age| age, |height| height);
    let fit = formula(TEXT, "gaussian", &data);
    assert!(
        fit.warnings().is_empty() && fit.diagnostics().engine == rvfl::Engine::ClosedForm,
        "{}",
        fit.summary()
    );
    for (name, truth) in [
        ("b[Intercept]", 50.0),
        ("b[age]", 3.0),
        ("b[age:z]", 0.3),
        ("sd_child_Intercept", 2.0),
        ("sd_child_age", 0.5),
        ("sigma", 1.0),
    ] {
        recovers(&fit, name, truth);
    }
    let expected = means_and_sds(&fit.predict(&data).unwrap());
    for (scale, shift, of_target) in [(1e3, 0.0, 1.0), (1.0, 1e3, 1.0), (1e-3, 0.0, 1e3)] {
        let moved = growth(|age| scale * age + shift, |height| of_target * height + 1e4);
        let found = means_and_sds(&formula(TEXT, "gaussian", &moved).predict(&moved).unwrap());
        found
            .iter()
            .zip(&expected)
            .for_each(|((found, _), (mean, sd))| near((found - 1e4) / of_target, *mean, 0.05 * sd));
    }
}

#[test]
fn the_printed_text_is_the_model_and_a_prior_replaces_its_default() {
    let data = growth(|age| age, |height| height);
    let model = Model::formula(
        "height ~ age + z + (1 | child)",
        "gaussian",
        &["sigma ~ HalfNormal(0.01)", "b[z] ~ Normal(5, 0.001)"],
    )
    .unwrap();
    let (direct, written) =
        (model.fit(&data).unwrap(), fit(&model.source_for(&data).unwrap(), &data));
    assert_eq!(parameter(&direct, "b[age]"), parameter(&written, "b[age]"));
    near(parameter(&direct, "b[z]").mean, 5.0, 0.05);
    let summary = Fit::from_bytes(&direct.to_bytes()).unwrap().summary().to_string();
    assert!(
        summary.contains("sigma ~ HalfNormal(0.01)") && summary.contains("b[z] ~ Normal(5, 0.001)"),
        "{summary}"
    );

    let heavy =
        Model::formula("height ~ age + z", "gaussian", &["b[z] ~ Laplace(2, 0.001)"]).unwrap();
    near(parameter(&heavy.fit(&data).unwrap(), "b[z]").mean, 2.0, 0.01);
    let error = Model::formula("height ~ age", "gaussian", &["sigm ~ HalfNormal(1)"])
        .unwrap()
        .fit(&data)
        .unwrap_err();
    assert!(error.to_string().contains("did you mean `sigma`"), "{error}");
}

#[test]
fn separation_has_an_answer_that_is_said_to_hang_on_the_prior() {
    let data = rows(["x", "y"], 40, 0, |random, row| {
        [(row % 2) as f64, f64::from(row % 2 == 1 || random.chance(0.5))]
    });
    let fit = formula("y ~ x", "bernoulli", &data);
    assert!((2.0..10.0).contains(&parameter(&fit, "b[x]").mean), "{}", fit.summary());
    assert_eq!(kinds(fit.warnings()), [WarningKind::PriorSensitive]);
}

#[test]
fn each_family_and_addition_recovers_its_weight() {
    let data = rows(
        [
            "x",
            "n",
            "e",
            "normal",
            "amount",
            "count",
            "successes",
            "share",
            "grade",
            "zeros",
            "code",
            "cut",
            "end",
        ],
        400,
        0,
        |random, _| {
            let (x, n, e) = (random.normal(), 12, random.uniform(0.5, 2.0));
            let (normal, amount) =
                (0.5 * x + random.normal(), (0.5 * x).exp() * -random.uniform(0.0, 1.0).ln());
            let successes = (0..n).filter(|_| 0.5 * x + random.logistic() > 0.0).count() as f64;
            let count = random.poisson(e * (1.0 + 0.5 * x).exp());
            let share = 1.0 / (1.0 + (-0.5 * x - 0.2 * random.normal()).exp());
            let grade = (0.5 * x + random.logistic()).clamp(-1.5, 1.4).floor();
            let code = if normal > 1.0 {
                1.0
            } else if normal < -1.0 {
                -1.0
            } else if normal < 0.0 {
                2.0
            } else {
                0.0
            };
            let cut = if code == 2.0 { -1.0 } else { normal.clamp(-1.0, 1.0) };
            [
                x,
                f64::from(n),
                e,
                normal,
                amount,
                count,
                successes,
                share,
                grade,
                count * f64::from(random.chance(0.7)),
                code,
                cut,
                0.0,
            ]
        },
    );
    let cases = [
        ("normal ~ x", "student"),
        ("normal | se(e, sigma = TRUE) ~ x", "gaussian"),
        ("cut | cens(code, end) ~ x", "gaussian"),
        ("bf(normal ~ x, sigma ~ e)", "gaussian"),
        ("bf(normal ~ x, quantile = 0.25)", "asym_laplace"),
        ("log(amount) ~ x", "skew_normal"),
        ("amount ~ x", "Gamma(link = 'log')"),
        ("amount ~ x", "weibull"),
        ("count ~ x + offset(log(e))", "poisson"),
        ("bf(zeros ~ x + offset(log(e)), zi ~ 1)", "zero_inflated_poisson"),
        ("zeros ~ x", "tweedie"),
        ("successes | trials(n) ~ x", "binomial"),
        ("share ~ x", "Beta"),
        ("grade ~ x", "cumulative"),
    ];
    for (text, family) in cases {
        let fit = Fit::from_bytes(&formula(text, family, &data).to_bytes()).unwrap();
        assert!(!fit.diagnostics().has_failed(), "{}", fit.summary());
        recovers(&fit, "b[x]", 0.5);
        assert!(
            fit.predict(&data.select(0..3).unwrap())
                .unwrap()
                .intervals(0.9)
                .unwrap()
                .iter()
                .all(|own| own.lower <= own.upper)
        );
    }
    let positive =
        data.select((0..400).filter(|&row| data.numbers("normal").unwrap()[row] > 0.0)).unwrap();
    recovers(&formula("normal | trunc(lb = 0) ~ x", "gaussian", &positive), "b[x]", 0.5);
}

#[test]
fn curves_follow_their_truth() {
    let truth = |x: f64, z: f64| (2.0 * x).sin() + 0.5 * z;
    let data = rows(["x", "z", "y"], 250, 0, |random, _| {
        let [x, z] = [0; 2].map(|_| random.uniform(-2.0, 2.0));
        [x, z, truth(x, z) + 0.2 * random.normal()]
    });
    let new = Data::from_rows(["x", "z"], [[-1.0, 1.0], [0.7, -0.5]]).unwrap();
    for terms in [
        "s(x) + z",
        "s(x, k = 12) + s(z)",
        "t2(x, z)",
        "gp(x) + z",
        "rvfl(x, z)",
        "poly(x, 7) + scale(z)",
    ] {
        let found = formula(&format!("y ~ {terms}"), "gaussian", &data)
            .predict(&new)
            .unwrap()
            .points()
            .unwrap();
        assert!(
            (found[0] - truth(-1.0, 1.0)).abs().max((found[1] - truth(0.7, -0.5)).abs()) < 0.25,
            "{terms}: {found:?}"
        );
    }
}

#[test]
fn groups_nest_and_share_their_members() {
    let mut random = Simulator::new(1);
    let effects: Vec<f64> = (0..40).map(|_| 2.0 * random.normal()).collect();
    let data = rows(["a", "b", "other", "nested", "shared"], 400, 0, |random, row| {
        let (a, b, other) = (row % 20, row / 20 % 2, random.uniform(0.0, 20.0) as usize);
        [
            a as f64,
            b as f64,
            other as f64,
            effects[a] + 0.5 * effects[(7 * a + 20 * b + 3) % 40] + random.normal(),
            0.5 * (effects[a] + effects[other]) + random.normal(),
        ]
    });
    let nested = formula("nested ~ (1 | a/b)", "gaussian", &data);
    recovers(&nested, "sd_a_Intercept", 2.0);
    recovers(&nested, "sd_a_b_Intercept", 1.0);
    let shared = formula("shared ~ (1 | mm(a, other))", "gaussian", &data);
    recovers(&shared, "sd_mmaother_Intercept", 2.0);
    recovers(&shared, "sigma", 1.0);
}

#[test]
fn a_monotonic_effect_has_a_share_for_each_step() {
    let data = rows(["level", "y"], 400, 0, |random, row| {
        [(row % 4) as f64, [0.0, 2.4, 2.7, 3.0][row % 4] + random.normal()]
    });
    let fit = formula("y ~ mo(level)", "gaussian", &data);
    recovers(&fit, "bsp_molevel", 1.0);
    recovers(&fit, "simo_molevel[0]", 0.8);
}

#[test]
fn residuals_are_autoregressive_within_each_series() {
    let mut last = [0.0; 2];
    let data = rows(["t", "site", "x", "y"], 400, 0, |random, row| {
        last[row % 2] = 0.7 * last[row % 2] + random.normal();
        let x = random.normal();
        [(row / 2) as f64, (row % 2) as f64, x, x + last[row % 2]]
    });
    let fit = formula("y ~ x + ar(t, site)", "gaussian", &data);
    recovers(&fit, "ar_1", 0.7);
    recovers(&fit, "b[x]", 1.0);
}

#[test]
fn neighbours_are_a_table() {
    let borders =
        Data::from_rows(["from", "to"], (1..30).map(|area| [f64::from(area - 1), f64::from(area)]))
            .unwrap();
    let data = rows(["area", "y"], 90, 0, |random, row| {
        [(row % 30) as f64, ((row % 30) as f64 / 5.0).sin() + 0.3 * random.normal()]
    });
    let fit = formula(
        "y ~ car(W, gr = area, type = 'icar')",
        "gaussian",
        &data.with_side_table("W", &borders).unwrap(),
    );
    recovers(&fit, "sigma", 0.3);
}

#[test]
fn targets_share_their_noise_and_are_predicted_apart() {
    let data = rows(["x", "mass", "length"], 300, 0, |random, row| {
        let (x, shared) = (random.normal(), random.normal());
        let length = 2.0 * x + 0.8 * shared + 0.6 * random.normal();
        [x, if row % 5 == 0 && length > 0.0 { f64::NAN } else { x + shared }, length]
    });
    let fit = Fit::from_bytes(&formula("mvbind(mass, length) ~ x", "gaussian", &data).to_bytes())
        .unwrap();
    for (name, truth) in
        [("rescor[0,1]", 0.8), ("b_mass[x]", 1.0), ("b_length[x]", 2.0), ("sigma_length", 1.0)]
    {
        recovers(&fit, name, truth);
    }
    assert_eq!(fit.columns(), ["x"]);
    near(
        means_and_sds(
            &fit.for_target("length").unwrap().predict(&data.select([1]).unwrap()).unwrap(),
        )[0]
        .1,
        1.0,
        0.15,
    );
}

/// The slope is 1. A third of `x` is missing, mostly where `y` is high, and `w` is `x` with an error of sd 0.7.
fn imperfect(count: usize, seed: u64) -> Data {
    rows(["x", "w", "y"], count, seed, |random, _| {
        let x = random.normal();
        let y = x + random.normal();
        [if 2.0 * y + random.logistic() > 1.5 { f64::NAN } else { x }, x + 0.7 * random.normal(), y]
    })
}

/// Each formula with its slope.
const CORRECTIONS: [(&str, &str); 2] =
    [("bf(y ~ mi(x)) + bf(x | mi() ~ 1)", "bsp_y_mix"), ("y ~ me(w, 0.7)", "bsp_mew")];

#[test]
fn missing_and_mismeasured_inputs_are_unknowns() {
    let data = imperfect(300, 0);
    for (text, slope) in CORRECTIONS {
        let fit = Fit::from_bytes(&formula(text, "gaussian", &data).to_bytes()).unwrap();
        assert!(fit.warnings().is_empty(), "{}", fit.summary());
        recovers(&fit, slope, 1.0);
    }
    let fit = formula(CORRECTIONS[0].0, "gaussian", &data).for_target("y_").unwrap();
    let [known, missing] = means_and_sds(
        &fit.predict(&Data::new().column("x", [0.0, f64::NAN]).unwrap()).unwrap(),
    )[..] else {
        panic!()
    };
    near(known.1, 1.0, 0.15);
    near(missing.1, 2_f64.sqrt(), 0.2);
    assert_eq!(kinds(formula("y ~ x", "gaussian", &data).warnings()), [WarningKind::RowsLeftOut]);
}

#[test]
fn a_formula_is_validated_with_its_own_weights_and_odd_headers() {
    let data = rows(["b", "dose (mg)", "n", "x"], 60, 0, |random, row| {
        [random.normal(), row as f64, (1 + row % 3) as f64, 0.1 * row as f64 + random.normal()]
    });
    let model = Model::formula("x | weights(n) ~ b + `dose (mg)`", "gaussian", &[]).unwrap();
    let fit = model.fit(&data).unwrap();
    recovers(&fit, "b[dose (mg)]", 0.1);
    near(parameter(&fit, "b[b]").sd.unwrap(), 120_f64.sqrt().recip(), 0.025);
    assert!(
        CrossValidation::new()
            .folds(3)
            .run(&model, &data, &Options::new())
            .unwrap()
            .mean
            .r2
            .unwrap()
            > 0.6
    );
}

#[test]
fn a_mistake_is_pointed_at() {
    let data = growth(|age| age, |height| height);
    let cases = [
        ("height ~ agee", "did you mean `age`", "agee"),
        ("height ~ ns(age, 3)", "write a spline as `s(x)`", "ns"),
        ("height ~ age + 1 | child", "goes in brackets", "age + 1 | child"),
        ("cbind(height, z) ~ age", "trials(n)", "cbind"),
        ("height ~ s(age):z", "cannot be in an interaction", "s(age)"),
        ("height ~ s(age, df = 3)", "no argument `df`", "df"),
        ("bf(height ~ age, zi ~ z)", "has no argument `zi`", "zi"),
        ("height ~ mi(age)", "needs a model of its own", "mi"),
        ("height | trials(z) ~ age", "does not apply", "trials"),
        ("height ~ d$age", "without its table", "$"),
    ];
    for (text, words, culprit) in cases {
        let error = Model::formula(text, "gaussian", &[])
            .and_then(|model| model.source_for(&data))
            .unwrap_err()
            .to_string();
        let carets =
            format!("| {}{}", " ".repeat(text.find(culprit).unwrap()), "^".repeat(culprit.len()));
        assert!(error.contains(words) && error.ends_with(&carets), "{error}");
    }
    let deep = format!("height ~ {}age{}", "(".repeat(70), ")".repeat(70));
    let wide = format!(
        "height ~ ({})^30",
        (0..30).map(|power| format!("I(age^{power})")).collect::<Vec<_>>().join("+")
    );
    for (text, words) in [(deep, "at most 64 deep"), (wide, "at most 10000 terms")] {
        let error = Model::formula(&text, "gaussian", &[])
            .and_then(|model| model.source_for(&data))
            .unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(0), failure_persistence: None, cases: 400, ..ProptestConfig::default() })]

    #[test]
    fn any_words_give_a_model_or_an_error(words in prop::collection::vec(prop::sample::select(vec![
        "age", "z", "child", "1", "0", "2", "+", "-", "*", ":", "/", "^", "|", "||", "(", ")", ",", "~", ".", "s(", "I(", "poly(", "mo(", "me(", "mm(",
        "factor(", "offset(", "by=", "'é'", "`", "==", "!", "%in%", "1e", "é",
    ]), 0..12)) {
        let data = rows(["age", "z", "child", "y"], 12, 0, |random, row| [row as f64, random.normal(), (row % 3) as f64, random.normal()]);
        if let Ok(source) = Model::formula(&format!("y ~ {}", words.join(" ")), "gaussian", &[]).and_then(|model| model.source_for(&data)) {
            prop_assert!(Model::parse(&source).is_ok());
        }
    }

    #[test]
    fn the_order_of_terms_changes_no_column(terms in Just(vec!["age", "z", "factor(child)", "age:z", "z:factor(child)"]).prop_shuffle()) {
        let data = rows(["age", "z", "child", "y"], 12, 0, |random, row| [row as f64, random.normal(), (row % 3) as f64, random.normal()]);
        let source = Model::formula(&format!("y ~ {}", terms.join(" + ")), "gaussian", &[]).unwrap().source_for(&data).unwrap();
        let prior = source.lines().find(|line| line.starts_with("b[design]")).unwrap();
        prop_assert_eq!(prior.split("], [").last().unwrap().split(',').count(), 8);
    }
}
