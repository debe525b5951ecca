"""The rarer likelihoods, and the priors on vectors."""

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from case import Array, Case, Rng, case, half_normal, labels, normal, observe, rounded
from jax.scipy.special import gammaln, logsumexp
from jax.scipy.stats import norm
from numpyro import deterministic, factor, sample
from scipy.stats import beta, skewnorm


@case
def skew_normal(rng: Rng) -> Case:
    x = rounded(rng.normal(size=200))
    y = rounded(skewnorm.rvs(3, 1 + 0.5 * x, 1.5, random_state=rng))

    def model() -> None:
        scale = half_normal("s", 3)
        z = (y - normal("a", 0, 5) - normal("b", 0, 5) * x) / scale
        factor("y", (norm.logpdf(z) + norm.logcdf(normal("shape", 0, 4) * z) - jnp.log(scale)).sum())

    source = """data x; a ~ Normal(0, 5); b ~ Normal(0, 5); s ~ HalfNormal(3); shape ~ Normal(0, 4);
        observe y ~ SkewNormal(a + b * x, s, shape);"""
    return Case(source, {"x": x, "y": y}, model)


@case
def tweedie(rng: Rng) -> Case:
    x = rounded(rng.normal(size=120))
    y = rounded(rng.gamma(rng.poisson(np.exp(0.3 + 0.3 * x)), 0.8 * np.exp(0.3 * x)))
    claims = np.arange(1, 31)[:, None]

    def model() -> None:
        mean, dispersion = jnp.exp(normal("a", 0, 3) + normal("b", 0, 3) * x), half_normal("dispersion", 3)
        power = sample("power", dist.Uniform(1.2, 1.8))
        # A Poisson number of Gamma amounts.
        rate, scale = mean ** (2 - power) / (dispersion * (2 - power)), dispersion * (power - 1) * mean ** (power - 1)
        amounts = dist.Gamma(claims * (2 - power) / (power - 1), 1 / scale).log_prob(np.where(y > 0, y, 1))
        positive = logsumexp(claims * jnp.log(rate) - gammaln(claims + 1.0) + amounts, axis=0)
        factor("y", (jnp.where(y > 0, positive, 0) - rate).sum())

    source = """data x; a ~ Normal(0, 3); b ~ Normal(0, 3); dispersion ~ HalfNormal(3); power ~ Uniform(1.2, 1.8);
        observe y ~ Tweedie(exp(a + b * x), dispersion, power);"""
    return Case(source, {"x": x, "y": y}, model)


@case
def ordered_mixture(rng: Rng) -> Case:
    y = rounded(rng.normal(rng.choice([-4, 0, 3], 200, p=[0.2, 0.3, 0.5]), 0.7))

    def model() -> None:
        shares = sample("p", dist.Dirichlet(np.full(3, 2.0)))
        centres = sample("mu", dist.ImproperUniform(dist.constraints.ordered_vector, (), (3,)))
        factor("_prior", norm.logpdf(centres, 0, 5).sum())
        observe(dist.MixtureSameFamily(dist.Categorical(shares), dist.Normal(centres, half_normal("s", 1))), y)

    source = """p[3] ~ Dirichlet(2); mu[3] ~ Ordered(Normal(0, 5)); s ~ HalfNormal(1);
        observe y ~ Mixture(p, Normal(mu, s));"""
    return Case(source, {"y": y}, model, start={"mu": np.array([-4.0, 0.0, 3.0]), "s": 0.7})


@case
def shared_total(rng: Rng) -> Case:
    kind = np.arange(24) % 4
    y = rng.poisson(20 * np.array([0.1, 0.2, 0.3, 0.4])[kind])

    def model() -> None:
        observe(dist.Poisson(half_normal("total", 30) * sample("p", dist.Dirichlet(np.ones(4)))[kind]), y)

    source = "data kind; total ~ HalfNormal(30); p[kind] ~ Dirichlet(1); observe y ~ Poisson(total * p[kind]);"
    return Case(source, {"kind": labels(kind), "y": y}, model)


@case
def interval_censored(rng: Rng) -> Case:
    x = rounded(rng.normal(size=80))
    low = np.floor(rng.normal(2 + x, 0.8))

    def model() -> None:
        noisy = dist.Normal(normal("a", 0, 5) + normal("b", 0, 5) * x, half_normal("s", 2))
        factor("y", jnp.log(noisy.cdf(low + 1) - noisy.cdf(low)).sum())

    source = """data x, low, high; a ~ Normal(0, 5); b ~ Normal(0, 5); s ~ HalfNormal(2);
        observe y ~ Censored(Normal(a + b * x, s), interval = (low, high));"""
    return Case(source, {"x": x, "low": low, "high": low + 1, "y": low}, model, start={"a": 2, "b": 1, "s": 1})


@case
def shared_noise(rng: Rng) -> Case:
    both = rounded(rng.multivariate_normal([1, -1], [[1, 1.2], [1.2, 4]], 60))

    def model() -> None:
        means, sds = [normal(name, 0, 5) for name in "ab"], jnp.array([half_normal(name, 3) for name in "st"])
        rho = sample("rho", dist.Uniform(-1, 1))
        observe(dist.MultivariateNormal(jnp.array(means), jnp.array([[1, rho], [rho, 1]]) * jnp.outer(sds, sds)), both)

    source = """data u, v; a ~ Normal(0, 5); b ~ Normal(0, 5); s ~ HalfNormal(3); t ~ HalfNormal(3);
        rho ~ Uniform(-1, 1); observe (u, v) ~ MultiNormal([a, b], [s, t], rho);"""
    return Case(source, {"u": both[:, 0], "v": both[:, 1]}, model)


@case
def proportional_hazards(rng: Rng) -> Case:
    x = rounded(rng.normal(size=150))
    lives, ends = 10 * rng.weibull(1.5, 150) * np.exp(-0.5 * x), rng.uniform(5, 30, 150)
    y, failed = rounded(np.minimum(lives, ends)), (lives < ends).astype(int)
    # A Bernstein polynomial is a mixture of Beta densities, here in a log of the time.
    span, parts = np.log1p(y.max() / y.mean()), np.arange(1, 9)
    position = np.minimum(np.log1p(y / y.mean()) / span, 1)[:, None]
    hazards = beta.pdf(position, parts, 9 - parts) / (span * (y.mean() + y))[:, None]
    cumulative = beta.cdf(position, parts, 9 - parts)

    def model() -> None:
        risk = jnp.exp(sample("log_baseline", dist.ImproperUniform(dist.constraints.real, (), ())))
        risk *= jnp.exp(normal("b", 0, 2) * x)
        weights = jnp.exp(jnp.append(0, jnp.cumsum(normal("baseline_shape", 0, 0.6, 7))))
        shares = weights / weights.sum()
        factor("y", (failed * jnp.log(risk * (hazards @ shares)) - risk * (cumulative @ shares)).sum())

    source = "data x, failed; b ~ Normal(0, 2); observe y ~ Cox(b * x, right = failed == 0);"
    return Case(source, {"x": x, "failed": failed, "y": y}, model, start={"log_baseline": 1.0})


@case
def monotone_curve(rng: Rng) -> Case:
    dose, new = rounded(rng.uniform(0, 10, 100)), np.linspace(0.5, 9.5, 7)
    y = rounded(rng.normal(np.tanh(dose - 4), 0.3))

    def ramps(doses: Array) -> Array:
        steps = 11 * (doses[:, None] - dose.min()) / np.ptp(dose) - np.arange(12)
        return np.asarray(norm.cdf(steps / 0.6)) / 3

    seen, unseen = (ramps(doses) - ramps(dose).mean(axis=0) for doses in (dose, new))

    def model() -> None:
        level, rises = normal("a", 0, 2), 0.5 * jnp.logaddexp(0, 2 * normal("w", 0, 1, 12))
        deterministic("f", level + unseen @ rises)
        observe(dist.Normal(level + seen @ rises, half_normal("s", 1)), y)

    source = """data dose; let h = smooth(dose, increasing = true); a ~ Normal(0, 2); w[h] ~ Normal(0, 1);
        s ~ HalfNormal(1); let f = a + dot(h, w); observe y ~ Normal(f, s);"""
    return Case(source, {"dose": dose, "y": y}, model, held_out={"dose": new})
