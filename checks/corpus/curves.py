"""Nonlinear curves, and mixtures."""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from case import Array, Case, Rng, case, half_normal, normal, observe, rounded
from jax.nn import sigmoid
from numpyro import factor, sample
from scipy.special import expit


def curve(t: Array, y: Array, priors: str, formula: str, mean: Callable[[], Array], **start: float) -> Case:
    source = f"data t; {priors} s ~ HalfNormal(10); observe y ~ Normal({formula}, s);"
    return Case(source, {"t": t, "y": y}, lambda: observe(dist.Normal(mean(), half_normal("s", 10)), y), start=start)


def uniform(name: str, low: float, high: float) -> Array:
    return sample(name, dist.Uniform(low, high))


@case
def saturation(rng: Rng) -> Case:
    t = np.repeat([0.02, 0.06, 0.11, 0.22, 0.56, 1.1], 2)
    y = rounded(rng.normal(200 * t / (0.2 + t), 10))
    priors = "top ~ HalfNormal(500); half ~ HalfNormal(2);"
    return curve(
        t, y, priors, "top * t / (half + t)", lambda: half_normal("top", 500) * t / (half_normal("half", 2) + t)
    )


@case
def logistic_growth(rng: Rng) -> Case:
    t = np.arange(1900.0, 1960.0)
    y = rounded(rng.normal(80 * expit((t - 1938) / 5), 4))

    def mean() -> Array:
        return normal("top", 0, 500) * sigmoid((t - normal("mid", 1900, 200)) / half_normal("w", 30))

    priors = "top ~ Normal(0, 500); mid ~ Normal(1900, 200); w ~ HalfNormal(30);"
    return curve(t, y, priors, "top * sigmoid((t - mid) / w)", mean, top=80, mid=1938, w=5, s=4)


@case
def sinusoid(rng: Rng) -> Case:
    t = rounded(np.sort(rng.uniform(0, 60, 90)))
    y = rounded(rng.normal(1 + 1.5 * np.sin(2.3 * t + 1), 0.8))

    def mean() -> Array:
        angle = uniform("k", 0, 4) * t
        return normal("m", 0, 5) + normal("a", 0, 5) * jnp.sin(angle) + normal("b", 0, 5) * jnp.cos(angle)

    priors = "k ~ Uniform(0, 4); m ~ Normal(0, 5); a ~ Normal(0, 5); b ~ Normal(0, 5);"
    return curve(t, y, priors, "m + a * sin(k * t) + b * cos(k * t)", mean, k=2.3, m=1, a=0.8, b=1.3, s=0.8)


@case
def narrow_peak(rng: Rng) -> Case:
    t = np.arange(150.0)
    y = rounded(rng.normal(3 * np.exp(-(((t - 121) / 3) ** 2) / 2), 0.4))

    def mean() -> Array:
        return half_normal("top", 5) * jnp.exp(-(((t - uniform("c", 0, 150)) / uniform("w", 1, 30)) ** 2) / 2)

    priors = "top ~ HalfNormal(5); c ~ Uniform(0, 150); w ~ Uniform(1, 30);"
    return curve(t, y, priors, "top * exp(-pow((t - c) / w, 2) / 2)", mean, top=3, c=121, w=3, s=0.4)


@case
def two_decays(rng: Rng) -> Case:
    t = rounded(np.geomspace(0.05, 10, 30))
    y = rounded(rng.normal(6 * np.exp(-2.5 * t) + 3 * np.exp(-0.3 * t), 0.25))

    def mean() -> Array:
        slow = half_normal("slow", 1)
        fast = slow + half_normal("gap", 5)
        return half_normal("a", 10) * jnp.exp(-fast * t) + half_normal("b", 10) * jnp.exp(-slow * t)

    priors = "a ~ HalfNormal(10); b ~ HalfNormal(10); slow ~ HalfNormal(1); gap ~ HalfNormal(5);"
    return curve(t, y, priors, "a * exp(-(slow + gap) * t) + b * exp(-slow * t)", mean)


@case
def asymptote(rng: Rng) -> Case:
    t = rounded(rng.uniform(1, 30, 27))
    y = rounded(rng.normal(2.65 - 0.97 * 0.87**t, 0.1))

    def mean() -> Array:
        return normal("a", 0, 10) - normal("b", 0, 10) * uniform("r", 0.5, 1) ** t

    priors = "a ~ Normal(0, 10); b ~ Normal(0, 10); r ~ Uniform(0.5, 1);"
    return curve(t, y, priors, "a - b * pow(r, t)", mean, a=2.65, b=0.97, r=0.87, s=0.1)


@case
def broken_stick(rng: Rng) -> Case:
    t = rounded(rng.uniform(0, 10, 70))
    y = rounded(rng.normal(1 + 0.2 * t + 1.5 * np.maximum(t - 7, 0), 0.5))

    def mean() -> Array:
        bend = normal("c", 0, 5) * jnp.maximum(t - uniform("knot", 0, 10), 0)
        return normal("a", 0, 5) + normal("b", 0, 5) * t + bend

    priors = "a ~ Normal(0, 5); b ~ Normal(0, 5); c ~ Normal(0, 5); knot ~ Uniform(0, 10);"
    return curve(t, y, priors, "a + b * t + c * max(t - knot, 0)", mean, a=1, b=0.2, c=1.5, knot=7, s=0.5)


@case
def two_modes(rng: Rng) -> Case:
    """The sign of `a` is barely identified."""
    t = rounded(rng.normal(size=30))
    y = rounded(rng.normal(4 + 0.01 * t, 1))

    def model() -> None:
        a = normal("a", 0, 3)
        observe(dist.Normal(a * a + 0.02 * a * t, half_normal("s", 2)), y)

    source = "data t; a ~ Normal(0, 3); s ~ HalfNormal(2); observe y ~ Normal(a * a + 0.02 * a * t, s);"
    return Case(source, {"t": t, "y": y}, model, grid={"a": (-3, 3), "s": (0.3, 3)})


def mix(share: Array, first: Array, second: Array) -> None:
    factor("_rows", jnp.logaddexp(jnp.log(share) + first, jnp.log1p(-share) + second).sum())


def two_normals(rng: Rng, gap: float) -> Case:
    y = rounded(np.where(rng.random(150) < 0.35, rng.normal(0, 0.7, 150), rng.normal(gap, 1, 150)))

    def model() -> None:
        low = normal("m", 0, 3)
        first = dist.Normal(low, sample("s1", dist.LogNormal(0, 0.5)))
        second = dist.Normal(low + half_normal("gap", 5), sample("s2", dist.LogNormal(0, 0.5)))
        mix(sample("p", dist.Beta(3, 3)), first.log_prob(y), second.log_prob(y))

    source = """m ~ Normal(0, 3); gap ~ HalfNormal(5); s1 ~ LogNormal(0, 0.5); s2 ~ LogNormal(0, 0.5); p ~ Beta(3, 3);
        observe y ~ Mixture(p, Normal(m, s1), Normal(m + gap, s2));"""
    return Case(source, {"y": y}, model, start={"m": 0, "gap": gap, "s1": 0.7, "s2": 1, "p": 0.35})


@case
def separate_normals(rng: Rng) -> Case:
    return two_normals(rng, 5)


@case
def overlapping_normals(rng: Rng) -> Case:
    return two_normals(rng, 2.2)


@case
def contaminated(rng: Rng) -> Case:
    t = rounded(rng.normal(size=80))
    y = rounded(rng.normal(1 + 2 * t, np.where(rng.random(80) < 0.15, 6, 0.5)))

    def model() -> None:
        mean = normal("a", 0, 5) + normal("b", 0, 5) * t
        wide, narrow = dist.Normal(mean, 6), dist.Normal(mean, half_normal("s", 1))
        mix(sample("p", dist.Beta(1, 5)), wide.log_prob(y), narrow.log_prob(y))

    source = """data t; a ~ Normal(0, 5); b ~ Normal(0, 5); s ~ HalfNormal(1); p ~ Beta(1, 5);
        observe y ~ Mixture(p, Normal(a + b * t, 6), Normal(a + b * t, s));"""
    return Case(source, {"t": t, "y": y}, model)


@case
def two_poissons(rng: Rng) -> Case:
    y = rng.poisson(np.where(rng.random(120) < 0.6, 1.5, 7))

    def model() -> None:
        low = half_normal("low", 5)
        high = low + half_normal("gap", 10)
        mix(sample("p", dist.Beta(2, 2)), dist.Poisson(low).log_prob(y), dist.Poisson(high).log_prob(y))

    source = """low ~ HalfNormal(5); gap ~ HalfNormal(10); p ~ Beta(2, 2);
        observe y ~ Mixture(p, Poisson(low), Poisson(low + gap));"""
    return Case(source, {"y": y}, model)
