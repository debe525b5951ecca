//! Prints a made-up table of brick firings: `make_kiln 300 0` is `data/kiln.csv`, and
//! `make_kiln 6 1` is `data/kiln-new.csv`.

use rvfl_examples::Simulator;

fn main() {
    let argument = |position, default| {
        std::env::args().nth(position).and_then(|text| text.parse().ok()).unwrap_or(default)
    };
    let mut random = Simulator::new(argument(2, 0));
    println!("temperature,hours,moisture,clay,strength");
    for _ in 0..argument(1, 10) {
        let (temperature, hours, moisture) =
            (random.uniform(850.0, 1250.0), random.uniform(2.0, 24.0), random.uniform(4.0, 16.0));
        let (clay, peak) = if random.chance(0.5) { ("red", 1020.0) } else { ("white", 1120.0) };
        let fired =
            (-((temperature - peak) / 110.0_f64).powi(2)).exp() * (1.0 - (-hours / 5.0).exp());
        let mistake = if random.chance(0.04) { 20.0 * random.normal() } else { 0.0 };
        let strength = 22.0 + 30.0 * fired - 0.4 * moisture + 1.5 * random.normal() + mistake;
        println!("{temperature:.0},{hours:.1},{moisture:.1},{clay},{strength:.1}");
    }
}
