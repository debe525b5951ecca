//! Writes the fixtures that only the library can make, in the current folder: `write-fixtures TRAINING ROWS`.

use rvfl::{Data, Fit, Model, Options};
use rvfl_tests::parts;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let tables = std::env::args().skip(1).map(Data::from_csv).collect::<Result<Vec<_>, _>>()?;
    let [training, rows] = &tables[..] else { return Err("give two tables".into()) };
    let training = training.clone().target("strength")?;

    let line =
        "data hours; a ~ Normal(0, 9); b ~ Normal(0, 1); observe y ~ Normal(a + b * hours, 9);";
    Model::parse(line)?.prior(&training, 200, &Options::new())?.save("prior.fit")?;

    for name in ["levels", "map-scn"] {
        let statistics = Fit::load(format!("{name}.fit"))?.statistics(rows)?;
        std::fs::write(format!("{name}.statistics.json"), serde_json::to_string(&statistics)?)?;
    }

    // The command cannot open this one, so it stands apart, with its medians.
    let text = "data hours; let h = powers(hours); w[h] ~ Normal(0, 1);
        observe standardize(y) ~ Gumbel(dot(h, w), 1);";
    let fit = Model::parse_with(text, &parts())?.fit(&training)?;
    fit.save("own.parts")?;
    std::fs::write("own.parts.json", serde_json::to_string(&fit.predict(rows)?.quantiles(0.5)?)?)?;
    Ok(())
}
