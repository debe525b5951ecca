"""Processes in time and space under likelihoods that are not Gaussian, and models that read their own past."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from case import Array, Case, Rng, case, half_normal, labels, normal, observe, rounded
from numpyro import deterministic, sample
from scipy.signal import lfilter
from scipy.special import expit


def centred_walk(name: str, sd: Array, count: int, order: int = 1) -> Array:
    path = sd * normal(f"_{name}", 0, 1, count - order)
    if order == 2:
        # Flat, to within what the data can tell.
        path = jnp.cumsum(jnp.append(normal(f"_{name}_slope", 0, 10), path))
    path = jnp.cumsum(jnp.append(0, path))
    return deterministic(name, path - path.mean())


def by_covariance(name: str, covariance: Array) -> Array:
    return deterministic(name, jnp.linalg.cholesky(covariance) @ normal(f"_{name}", 0, 1, len(covariance)))


@case
def counted_walk(rng: Rng) -> Case:
    t = np.arange(60)
    y = rng.poisson(np.exp(2 + np.cumsum(rng.normal(0, 0.15, 60))))

    def model() -> None:
        observe(dist.Poisson(jnp.exp(normal("m", 0, 5) + centred_walk("a", half_normal("drift", 0.5), 60))), y)

    source = """data t; m ~ Normal(0, 5); drift ~ HalfNormal(0.5); a[t] ~ RandomWalk(drift);
        observe y ~ Poisson(log_rate = m + a[t]);"""
    return Case(source, {"t": t, "y": y}, model)


@case
def binomial_trend(rng: Rng) -> Case:
    t = np.arange(30)
    y = rng.binomial(12, expit(np.sin(t / 5)))

    def model() -> None:
        logits = normal("m", 0, 3) + centred_walk("a", half_normal("bend", 0.2), 30, order=2)
        observe(dist.Binomial(12, logits=logits), y)

    source = """data t; m ~ Normal(0, 3); bend ~ HalfNormal(0.2); a[t] ~ RandomWalk(bend, order = 2);
        observe y ~ Binomial(12, logit = m + a[t]);"""
    return Case(source, {"t": t, "y": y}, model, dense_mass=True)


@case
def stochastic_volatility(rng: Rng) -> Case:
    t = np.arange(150)
    y = rounded(rng.normal(0, np.exp(lfilter([1], [1, -0.9], rng.normal(0, 0.3, 150)))))

    def model() -> None:
        rho, sd = sample("rho", dist.Beta(8, 2)), half_normal("sd", 1)
        steps = normal("_h", 0, 1, 150) * jnp.where(t == 0, 1, jnp.sqrt(1 - rho**2))
        h = deterministic("h", sd * jax.lax.scan(lambda last, step: (rho * last + step,) * 2, 0.0, steps)[1])
        observe(dist.Normal(0, jnp.exp(normal("m", 0, 2) + h)), y)

    source = """data t; m ~ Normal(0, 2); rho ~ Beta(8, 2); sd ~ HalfNormal(1); h[t] ~ AR1(rho, sd);
        observe y ~ Normal(0, exp(m + h[t]));"""
    return Case(source, {"t": t, "y": y}, model)


@case
def counted_seasons(rng: Rng) -> Case:
    t = np.arange(48)
    y = rng.poisson(np.exp(3 + np.array([0.5, -0.2, 0.1, -0.4])[t % 4] * (1 + t / 48)))

    def model() -> None:
        def advance(last: Array, total: Array) -> tuple[Array, Array]:
            return jnp.append(last[1:], total - last.sum()), total - last.sum()

        first = normal("_first", 0, 30, 3)
        later = jax.lax.scan(advance, first, half_normal("change", 0.2) * normal("_s", 0, 1, 45))[1]
        observe(dist.Poisson(jnp.exp(normal("m", 0, 5) + deterministic("s", jnp.append(first, later)))), y)

    source = """data t; m ~ Normal(0, 5); change ~ HalfNormal(0.2); s[t] ~ Seasonal(4, change);
        observe y ~ Poisson(log_rate = m + s[t]);"""
    return Case(source, {"t": t, "y": y}, model)


@case
def bym2(rng: Rng) -> Case:
    side = 6
    cells = np.arange(side * side).reshape(side, side)
    first = np.append(cells[:, :-1], cells[:-1])
    second = np.append(cells[:, 1:], cells[1:])
    differences = np.eye(cells.size)[first] - np.eye(cells.size)[second]
    precisions, vectors = np.linalg.eigh(differences.T @ differences)
    root = vectors[:, 1:] / np.sqrt(precisions[1:])
    root /= np.exp(0.5 * np.log((root**2).sum(axis=1)).mean())
    expected = rounded(rng.uniform(5, 30, cells.size))
    y = rng.poisson(expected * np.exp(0.5 * root @ rng.normal(size=cells.size - 1) + rng.normal(0, 0.2, cells.size)))

    def model() -> None:
        sd, share = half_normal("sd", 1), sample("share", dist.Beta(1, 1))
        u, v = deterministic("u", root @ normal("_u", 0, 1, cells.size - 1)), normal("v", 0, 1, cells.size)
        risk = normal("m", 0, 2) + sd * (jnp.sqrt(share) * u + jnp.sqrt(1 - share) * v)
        observe(dist.Poisson(expected * jnp.exp(risk)), y)

    source = """data area, expected; table borders; m ~ Normal(0, 2); sd ~ HalfNormal(1); share ~ Beta(1, 1);
        u[area] ~ ICAR(borders, 1, scaled = true); v[area] ~ Normal(0, 1);
        observe y ~ Poisson(expected * exp(m + sd * (sqrt(share) * u[area] + sqrt(1 - share) * v[area])));"""
    borders = {"first": labels(first), "second": labels(second)}
    return Case(
        source, {"area": labels(cells.ravel()), "expected": expected, "y": y}, model, tables={"borders": borders}
    )


@case
def kindred_species(rng: Rng) -> Case:
    depths = rng.uniform(size=15)
    kinship = rounded(0.8 * np.exp(-4 * np.abs(depths[:, None] - depths)) + 0.2 * np.eye(15))
    species = np.repeat(np.arange(15), 8)
    y = rng.binomial(1, expit(rng.multivariate_normal(np.zeros(15), 1.5 * kinship)[species]))

    def model() -> None:
        u = by_covariance("u", half_normal("sd", 2) ** 2 * kinship)
        observe(dist.Bernoulli(logits=normal("m", 0, 2) + u[species]), y)

    source = """data species; table kinship; m ~ Normal(0, 2); sd ~ HalfNormal(2);
        u[species] ~ KnownCovariance(kinship, sd); observe y ~ Bernoulli(logit = m + u[species]);"""
    matrix = {"species": labels(range(15))} | dict(zip(labels(range(15)), kinship, strict=True))
    return Case(source, {"species": labels(species), "y": y}, model, tables={"kinship": matrix})


@case
def counted_process(rng: Rng) -> Case:
    t, new = rounded(np.sort(rng.uniform(0, 10, 20))), np.linspace(0.5, 9.5, 4)
    y = rng.poisson(np.exp(1.5 + np.sin(t)))
    distances = np.abs(np.append(t, new)[:, None] - np.append(t, new))

    def model() -> None:
        scaled = np.sqrt(3) * distances / sample("length", dist.LogNormal(0.7, 0.4))
        covariance = half_normal("sd", 1) ** 2 * ((1 + scaled) * jnp.exp(-scaled) + 1e-8 * np.eye(24))
        log_rates = normal("m", 0, 2) + by_covariance("_process", covariance)
        deterministic("f", log_rates[20:])
        observe(dist.Poisson(jnp.exp(log_rates[:20])), y)

    source = """data t; let h = gp(t); m ~ Normal(0, 2); sd ~ HalfNormal(1); length ~ LogNormal(0.7, 0.4);
        w[h] ~ Matern(sd, length, 1.5); let f = m + dot(h, w); observe y ~ Poisson(log_rate = f);"""
    return Case(source, {"t": t, "y": y}, model, held_out={"t": new})


@case
def arma(rng: Rng) -> Case:
    y = rounded(1 + lfilter([1, 0.4], [1, -0.7], rng.normal(0, 0.5, 200)))

    def model() -> None:
        m, phi, theta = normal("m", 0, 5), sample("phi", dist.Uniform(-1, 1)), sample("theta", dist.Uniform(-1, 1))

        def advance(last: tuple[Array, Array], value: Array) -> tuple[tuple[Array, Array], Array]:
            expected = m + phi * (last[0] - m) + theta * last[1]
            return (value, value - expected), expected

        observe(dist.Normal(jax.lax.scan(advance, (m, 0.0), y)[1], half_normal("s", 2)), y)

    source = """time t; m ~ Normal(0, 5); phi ~ Uniform(-1, 1); theta ~ Uniform(-1, 1); s ~ HalfNormal(2);
        let expected = m + phi * (lag(y, first = m) - m) + theta * lag(y - expected, first = 0);
        observe y ~ Normal(expected, s);"""
    return Case(source, {"t": np.arange(200), "y": y}, model)


@case
def garch(rng: Rng) -> Case:
    y, variance = np.zeros(500), 0.25
    for day in range(500):
        variance = 0.05 + 0.25 * y[day - 1] ** 2 + 0.6 * variance
        y[day] = rounded(rng.normal(0, np.sqrt(variance)))

    def model() -> None:
        mu, omega = normal("mu", 0, 1), half_normal("omega", 1)
        alpha = sample("alpha", dist.Uniform(0, 1))
        beta = sample("beta", dist.Uniform(0, 1 - alpha))
        shocks = omega + alpha * (jnp.append(mu, y[:-1]) - mu) ** 2
        observe(dist.Normal(mu, jnp.sqrt(jax.lax.scan(lambda last, new: (new + beta * last,) * 2, 0.25, shocks)[1])), y)

    source = """time day; mu ~ Normal(0, 1); omega ~ HalfNormal(1); alpha ~ Uniform(0, 1); beta ~ Uniform(0, 1 - alpha);
        let variance = omega + alpha * pow(lag(y, first = mu) - mu, 2) + beta * lag(variance, first = 0.25);
        observe y ~ Normal(mu, sqrt(variance));"""
    return Case(source, {"day": np.arange(500), "y": y}, model)
