macro_rules! model { ($($body:tt)*) => { rvfl_macros::checked_model!((Splicer) $($body)*) }; }

fn main() {
    let _ = model! { sigma ~ HalfNormal(1); a ~ Normal(0, sigam); };
    let _ = model! { a ~ Normall(0, 1); };
    let _ = model! { a ~ Normal(0, precison = 1); };
    let _ = model! { let h = rvfl(x); b[h] ~ Flat(); observe y ~ Normal(b, 1); };
    let _ = model! { a ~ Gamma(0, 1); };
    let _ = model! { fn twice(a) { 2 * b } c ~ Normal(twice(1), 1); };
}
