"""Hierarchies, with few groups and with many."""

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from case import Case, Rng, case, half_normal, labels, non_centred, normal, observe, rounded
from jax.nn import sigmoid
from numpyro import deterministic, sample
from scipy.special import expit

EFFECTS = "m ~ Normal(0, 5); tau ~ HalfNormal(2); u[g] ~ Normal(0, tau);"


@case
def meta_analysis(rng: Rng) -> Case:
    error = rounded(rng.uniform(8, 18, 10))
    y = rounded(rng.normal(rng.normal(5, 4, 10), error))

    def model() -> None:
        effects = non_centred("theta", normal("mu", 0, 10), sample("tau", dist.HalfCauchy(5)), 10)
        observe(dist.Normal(effects, error), y)

    source = """data g, error; mu ~ Normal(0, 10); tau ~ HalfCauchy(5); theta[g] ~ Normal(mu, tau);
        observe y ~ Normal(theta[g], error);"""
    return Case(source, {"g": labels(range(10)), "error": error, "y": y}, model)


def intercepts(rng: Rng, sizes: list[int], sd: float) -> Case:
    count = len(sizes)
    g = np.repeat(np.arange(count), sizes)
    y = rounded(rng.normal(2 + rng.normal(0, sd, count)[g]))

    def model() -> None:
        effects = non_centred("u", 0, half_normal("tau", 2), count)
        observe(dist.Normal(normal("m", 0, 5) + effects[g], half_normal("s", 2)), y)

    source = f"data g; {EFFECTS} s ~ HalfNormal(2); observe y ~ Normal(m + u[g], s);"
    return Case(source, {"g": labels(g), "y": y}, model)


@case
def four_groups(rng: Rng) -> Case:
    return intercepts(rng, [4, 6, 8, 12], 0.8)


@case
def many_groups(rng: Rng) -> Case:
    return intercepts(rng, list(rng.integers(1, 9, 120)), 0.6)


@case
def equal_groups(rng: Rng) -> Case:
    return intercepts(rng, [6] * 30, 0.05)


@case
def conjugate_groups(rng: Rng) -> Case:
    g = np.repeat(np.arange(7), 6)
    y = rounded(rng.normal(2 + rng.normal(0, 0.4, 7)[g]))

    def model() -> None:
        effects = non_centred("u", 0, sample("p", dist.Gamma(0.01, 0.01)) ** -0.5, 7)
        observe(dist.Normal(normal("m", 0, 10) + effects[g], sample("q", dist.Gamma(0.01, 0.01)) ** -0.5), y)

    source = """data g; m ~ Normal(0, 10); p ~ Gamma(0.01, 0.01); q ~ Gamma(0.01, 0.01);
        u[g] ~ Normal(0, precision = p); observe y ~ Normal(m + u[g], precision = q);"""
    return Case(source, {"g": labels(g), "y": y}, model, start={"p": 1, "q": 1})


def two_groupings(rng: Rng, first: list[int], second: list[int]) -> Case:
    g, k = np.array(first), np.array(second)
    y = rounded(rng.normal(2 + rng.normal(0, 0.6, g.max() + 1)[g] + rng.normal(0, 1, k.max() + 1)[k], 0.7))

    def model() -> None:
        u = non_centred("u", 0, half_normal("tau", 2), g.max() + 1)
        v = non_centred("v", 0, half_normal("omega", 2), k.max() + 1)
        observe(dist.Normal(normal("m", 0, 5) + u[g] + v[k], half_normal("s", 2)), y)

    source = f"""data g, k; {EFFECTS} omega ~ HalfNormal(2); v[k] ~ Normal(0, omega); s ~ HalfNormal(2);
        observe y ~ Normal(m + u[g] + v[k], s);"""
    return Case(source, {"g": labels(g), "k": labels(k), "y": y}, model)


@case
def nested(rng: Rng) -> Case:
    inner = np.repeat(np.arange(32), rng.integers(1, 5, 32))
    return two_groupings(rng, list(inner // 4), list(inner))


@case
def crossed(rng: Rng) -> Case:
    return two_groupings(rng, list(rng.permutation(200) % 6), list(np.arange(200) % 25))


@case
def correlated_slopes(rng: Rng) -> Case:
    g, t = np.repeat(np.arange(15), 8), np.tile(np.arange(8.0), 15)
    effects = rng.multivariate_normal([0, 0], [[1, 0.12], [0.12, 0.09]], 15)
    y = rounded(rng.normal(2 + effects[g, 0] + (0.5 + effects[g, 1]) * t))

    def model() -> None:
        rho = sample("rho", dist.Uniform(-1, 1))
        first, second = normal("_first", 0, 1, 15), normal("_second", 0, 1, 15)
        u = deterministic("u", half_normal("tau", 2) * first)
        v = deterministic("v", half_normal("omega", 1) * (rho * first + jnp.sqrt(1 - rho**2) * second))
        observe(dist.Normal(normal("m", 0, 5) + u[g] + (normal("b", 0, 5) + v[g]) * t, half_normal("s", 2)), y)

    source = """data g, t; m ~ Normal(0, 5); b ~ Normal(0, 5); tau ~ HalfNormal(2); omega ~ HalfNormal(1);
        s ~ HalfNormal(2); rho ~ LKJ(2, 1); (u[g], v[g]) ~ MultiNormal([0, 0], [tau, omega], rho);
        observe y ~ Normal(m + u[g] + (b + v[g]) * t, s);"""
    return Case(source, {"g": labels(g), "t": t, "y": y}, model)


@case
def binomial_groups(rng: Rng) -> Case:
    trials = rng.integers(20, 250, 12)
    y = rng.binomial(trials, expit(rng.normal(-2.5, 0.4, 12)))

    def model() -> None:
        observe(dist.Binomial(trials, logits=normal("m", 0, 5) + non_centred("u", 0, half_normal("tau", 2), 12)), y)

    source = f"data g, n; {EFFECTS} observe y ~ Binomial(n, logit = m + u[g]);"
    return Case(source, {"g": labels(range(12)), "n": trials, "y": y}, model)


@case
def binary_groups(rng: Rng) -> Case:
    g, t = np.repeat(np.arange(80), 5), rounded(rng.normal(size=400))
    y = rng.binomial(1, expit(rng.normal(-0.5, 1.5, 80)[g] + t))

    def model() -> None:
        effects = non_centred("u", 0, half_normal("tau", 2), 80)
        observe(dist.Bernoulli(logits=normal("m", 0, 5) + normal("b", 0, 5) * t + effects[g]), y)

    source = f"data g, t; {EFFECTS} b ~ Normal(0, 5); observe y ~ Bernoulli(logit = m + b * t + u[g]);"
    return Case(source, {"g": labels(g), "t": t, "y": y}, model)


@case
def count_groups(rng: Rng) -> Case:
    g, t = np.repeat(np.arange(50), 4), rounded(rng.normal(size=200))
    y = rng.poisson(np.exp(rng.normal(1, 0.6, 50)[g] + 0.3 * t))

    def model() -> None:
        effects = non_centred("u", 0, half_normal("tau", 2), 50)
        observe(dist.Poisson(jnp.exp(normal("m", 0, 5) + normal("b", 0, 5) * t + effects[g])), y)

    source = f"data g, t; {EFFECTS} b ~ Normal(0, 5); observe y ~ Poisson(log_rate = m + b * t + u[g]);"
    return Case(source, {"g": labels(g), "t": t, "y": y}, model)


@case
def growth_by_group(rng: Rng) -> Case:
    g, t = np.repeat(np.arange(6), 7), np.tile(np.linspace(1, 16, 7), 6)
    y = rounded(rng.normal(rng.normal(19, 3, 6)[g] * expit((t - 7) / 3.5), 0.8))

    def model() -> None:
        top = normal("top", normal("m", 20, 10), half_normal("tau", 5), 6)
        share = sigmoid((t - normal("mid", 8, 5)) / half_normal("w", 5))
        observe(dist.Normal(top[g] * share, half_normal("s", 2)), y)

    source = """data g, t; m ~ Normal(20, 10); tau ~ HalfNormal(5); top[g] ~ Normal(m, tau); mid ~ Normal(8, 5);
        w ~ HalfNormal(5); s ~ HalfNormal(2); observe y ~ Normal(top[g] * sigmoid((t - mid) / w), s);"""
    return Case(source, {"g": labels(g), "t": t, "y": y}, model)
