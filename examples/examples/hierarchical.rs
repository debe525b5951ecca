//! Sites share a prior, so small ones borrow strength, and a new site still gets an interval.

use rvfl::{Data, model};
use rvfl_examples::Simulator;

fn main() -> rvfl::Result<()> {
    let mut random = Simulator::new(0);
    let (mut sites, mut yields) = (Vec::new(), Vec::new());
    for site in 1..=10 {
        let level = 50.0 + 6.0 * random.normal();
        sites.extend(std::iter::repeat_n(format!("site {site}"), 2 * site));
        yields.extend((0..2 * site).map(|_| level + 3.0 * random.normal()));
    }
    let model = model! {
        data site, y = "yield";
        overall ~ Normal(50, 30);
        between ~ HalfNormal(10);
        within ~ HalfNormal(10);
        level[site] ~ Normal(overall, between);
        observe y ~ Normal(level[site], within);
    };
    let fit = model.fit(&Data::new().text_column("site", sites)?.column("yield", yields)?)?;
    println!("{}", fit.summary());

    let asked = ["site 10", "a new site"];
    for (site, interval) in
        asked.iter().zip(fit.predict(&Data::new().text_column("site", asked)?)?.intervals(0.9)?)
    {
        println!("{site}: {:.1} to {:.1}", interval.lower, interval.upper);
    }
    Ok(())
}
