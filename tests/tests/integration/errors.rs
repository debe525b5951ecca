//! Bad input names its cause and its place.

use crate::support::*;
use rvfl::{Data, Model};

#[test]
fn a_table_that_does_not_suit_the_model_is_explained() {
    let data =
        table(["t", "gap", "y"], &[[1.0, 1.0, 2.0], [-1.0, f64::NAN, -0.5], [3.0, 1.0, 4.0]])
            .text_column("g", ["a", "a", "b"])
            .unwrap();
    let cases = [
        ("data tt; observe y ~ Normal(m * tt, 1);", &["no column `tt`"][..]),
        ("data gap; observe y ~ Normal(m * gap, 1);", &["`gap`", "row 2"]),
        ("data g; observe y ~ Normal(m * g, 1);", &["`g` must hold numbers", "row 1"]),
        ("data t; observe y ~ Normal(m * log(t), 1);", &["`t`", "NaN", "row 2"]),
        ("data t; observe y ~ Normal(m, t);", &["positive", "row 2"]),
        ("data t; observe y ~ Laplace(m, t);", &["`observe y ~ Laplace(m, t)`", "row 2"]),
        ("observe log(y) ~ Normal(m, 1);", &["positive", "-0.5", "row 2"]),
        ("observe y ~ Poisson(log_rate = m);", &["whole number", "row 2"]),
        ("observe y ~ Bernoulli(logit = m);", &["two classes", "has 3"]),
        ("data y = \"t\"; observe y ~ Normal(m, 1);", &["names `t` as its target"]),
        (
            "data g, t; a[g] ~ Normal(m * t, 1); observe y ~ Normal(a[g], 1);",
            &["constant within", "row 1", "row 2"],
        ),
        ("a ~ Flat(); b ~ Flat(); observe y ~ Normal(a + b, 1);", &["do not determine `b`"]),
        ("a ~ Flat(); b ~ Flat(); observe y ~ Laplace(a + b, 1);", &["improper"]),
        ("factor log(-1 - m * m);", &["`factor log(-1 - m * m)`"]),
    ];
    for (rest, expected) in cases {
        let message = Model::parse(&format!("m ~ Normal(0, 1); {rest}"))
            .unwrap()
            .fit(&data)
            .unwrap_err()
            .to_string();
        assert!(expected.iter().all(|part| message.contains(part)), "{rest}: {message}");
    }
}

#[test]
fn malformed_tables_are_refused_as_they_are_built() {
    assert!(
        Data::new().column("a", [1.0, f64::INFINITY]).unwrap_err().to_string().contains("row 2")
    );
    assert!(
        Data::new()
            .column("a", [1.0])
            .unwrap()
            .column("b", [1.0, 2.0])
            .unwrap_err()
            .to_string()
            .contains("2 values")
    );
    assert!(Data::from_rows(["a", "b"], [vec![1.0]]).unwrap_err().to_string().contains("row 1"));
    let weighted = table(["w", "y"], &[[1.0, 1.0], [-2.0, 1.0]]).weights("w").unwrap();
    assert!(
        Model::parse("m ~ Flat(); observe y ~ Normal(m, 1);")
            .unwrap()
            .fit(&weighted)
            .unwrap_err()
            .to_string()
            .contains("-2 in row 2")
    );
}

#[test]
fn a_row_factor_rules_out_scores() {
    let data = surface(10, 0);
    let fit = fit("data a; m ~ Normal(0, 1); factor -abs(m * a); observe y ~ Normal(m, 1);", &data);
    assert!(
        [fit.score(&data, 0.9).unwrap_err(), fit.leave_one_out(&data).unwrap_err()]
            .iter()
            .all(|error| error.to_string().contains("`factor`"))
    );
}

#[test]
#[ignore = "slow"]
fn tiny_and_degenerate_tables_never_give_nan() {
    let tables = [
        &[[1.0, 2.0]][..],
        &[[1.0, 2.0], [1.0, 3.0]],
        &[[0.0, 5.0], [1.0, 5.0], [2.0, 5.0]],
        &[[0.0, 0.0], [1.0, 1.0], [2.0, 2.0], [3.0, 3.0]],
        &[[1e300, 1.0], [-1e300, 2.0]],
    ];
    for (name, rows) in
        Model::presets().into_iter().flat_map(|name| tables.map(|rows| (name, rows)))
    {
        let data = table(["t", "y"], rows);
        // NUTS takes seconds over a degenerate posterior, so it may take over on only one of the tables.
        let is_held = rows.len() != 3
            && !["auto", "gaussian", "sparse", "ridge", "lasso", "scn"].contains(&name);
        let options = if is_held {
            rvfl::Options::new().engine(rvfl::Engine::Advi)
        } else {
            rvfl::Options::new()
        };
        match Model::preset(name)
            .unwrap()
            .fit_with(&data, &options)
            .and_then(|fit| Ok((fit.summary(), fit.score(&data, 0.9)?)))
        {
            Ok(found) => assert!(!format!("{found:?}").contains("NaN"), "{name} on {rows:?}"),
            Err(error) => assert!(error.to_string().len() > 30, "{name} on {rows:?}: {error}"),
        }
    }
}
