"""Larger hierarchies: item response, crossed groups, sparse binary rows, positive effects and varying slopes."""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from case import Array, Case, Rng, case, half_normal, labels, non_centred, normal, observe, rounded
from jax.nn import sigmoid
from numpyro import deterministic, sample
from scipy.special import expit


def log_normal(name: str, location: Array, sd: Array, count: int) -> Array:
    return deterministic(name, jnp.exp(location + sd * normal(f"_{name}", 0, 1, count)))


def answers(rng: Rng, pupils: int, items: int, share: float = 1) -> tuple[Array, Array]:
    """The pupil and the item of each answer. Every pupil answers at least one."""
    pupil, item = np.divmod(np.arange(pupils * items), items)
    is_asked = (rng.random(len(pupil)) < share) | (item == pupil % items)
    return pupil[is_asked], item[is_asked]


def rasch(rng: Rng, pupils: int, items: int, share: float) -> Case:
    g, k = answers(rng, pupils, items, share)
    y = rng.binomial(1, expit(rng.normal(0, 1.2, pupils)[g] - rng.normal(0.3, 1, items)[k]))

    def model() -> None:
        skill = non_centred("skill", 0, half_normal("tau", 2), pupils)
        hard = normal("hard", normal("m", 0, 5), half_normal("omega", 2), items)
        observe(dist.Bernoulli(logits=skill[g] - hard[k]), y)

    source = """data g, k; m ~ Normal(0, 5); tau ~ HalfNormal(2); omega ~ HalfNormal(2); skill[g] ~ Normal(0, tau);
        hard[k] ~ Normal(m, omega); observe y ~ Bernoulli(logit = skill[g] - hard[k]);"""
    return Case(source, {"g": labels(g), "k": labels(k), "y": y}, model)


@case
def rasch_complete(rng: Rng) -> Case:
    return rasch(rng, 80, 15, 1)


@case
def rasch_sparse(rng: Rng) -> Case:
    return rasch(rng, 150, 20, 0.3)


def two_parameter(rng: Rng, pupils: int, items: int, guess: float) -> Case:
    g, k = answers(rng, pupils, items)
    logit = rng.lognormal(0, 0.4, items)[k] * (rng.normal(size=pupils)[g] - rng.normal(size=items)[k])
    y = rng.binomial(1, guess + (1 - guess) * expit(logit))

    def model() -> None:
        slope = log_normal("slope", 0, half_normal("tau", 0.5), items)
        known = sigmoid(slope[k] * (normal("skill", 0, 1, pupils)[g] - normal("hard", 0, 1.5, items)[k]))
        observe(dist.Bernoulli(guess + (1 - guess) * known), y)

    known = "sigmoid(slope[k] * (skill[g] - hard[k]))"
    source = f"""data g, k; tau ~ HalfNormal(0.5); slope[k] ~ LogNormal(0, tau); skill[g] ~ Normal(0, 1);
        hard[k] ~ Normal(0, 1.5); observe y ~ Bernoulli({f"{guess} + {1 - guess} * " if guess else ""}{known});"""
    return Case(source, {"g": labels(g), "k": labels(k), "y": y}, model)


@case
def item_slopes(rng: Rng) -> Case:
    return two_parameter(rng, 80, 12, 0)


@case
def item_guessing(rng: Rng) -> Case:
    return two_parameter(rng, 70, 12, 0.25)


def crossed(rng: Rng, counts: list[int], rows: int) -> tuple[dict[str, Array], Array, str, Callable[[], Array]]:
    """The columns, the true predictor, the model's text up to its likelihood, and the same for NumPyro."""
    codes = [rng.permutation(rows) % count for count in counts]
    truth = sum(rng.normal(0, rng.uniform(0.1, 0.7), count)[code] for count, code in zip(counts, codes, strict=True))
    groups = range(len(counts))

    def predictor() -> Array:
        effects = [non_centred(f"u{i}", 0, half_normal(f"tau{i}", 1), counts[i])[codes[i]] for i in groups]
        return normal("m", 0, 2) + sum(effects)

    priors = " ".join(f"data g{i}; tau{i} ~ HalfNormal(1); u{i}[g{i}] ~ Normal(0, tau{i});" for i in groups)
    source = f"m ~ Normal(0, 2); {priors} let eta = m + {' + '.join(f'u{i}[g{i}]' for i in groups)};"
    return {f"g{i}": labels(codes[i]) for i in groups}, truth, source, predictor


@case
def crossed_normal(rng: Rng) -> Case:
    columns, truth, source, predictor = crossed(rng, [3, 4, 4, 6, 8, 20], 400)
    y = rounded(rng.normal(truth))
    source += " s ~ HalfNormal(2); observe y ~ Normal(eta, s);"
    return Case(source, columns | {"y": y}, lambda: observe(dist.Normal(predictor(), half_normal("s", 2)), y))


@case
def crossed_binary(rng: Rng) -> Case:
    columns, truth, source, predictor = crossed(rng, [3, 4, 5, 12], 900)
    y = rng.binomial(1, expit(truth))
    source += " observe y ~ Bernoulli(logit = eta);"
    return Case(source, columns | {"y": y}, lambda: observe(dist.Bernoulli(logits=predictor()), y))


@case
def crossed_counts(rng: Rng) -> Case:
    columns, truth, source, predictor = crossed(rng, [4, 5, 7, 30], 300)
    y = rng.poisson(np.exp(truth))
    source += " observe y ~ Poisson(log_rate = eta);"
    return Case(source, columns | {"y": y}, lambda: observe(dist.Poisson(jnp.exp(predictor())), y))


@case
def crossed_binomial(rng: Rng) -> Case:
    columns, truth, source, predictor = crossed(rng, [3, 4, 6, 9, 40], 250)
    y = rng.binomial(8, expit(truth - 1))
    source += " observe y ~ Binomial(8, logit = eta);"
    return Case(source, columns | {"y": y}, lambda: observe(dist.Binomial(8, logits=predictor()), y))


def few_to_a_level(rng: Rng, count: int, each: int, level: float, sd: float) -> Case:
    g, t = np.repeat(np.arange(count), each), rounded(rng.normal(size=count * each))
    y = rng.binomial(1, expit(rng.normal(level, sd, count)[g] + 0.7 * t))

    def model() -> None:
        effects = non_centred("u", 0, half_normal("tau", 2), count)
        observe(dist.Bernoulli(logits=normal("m", 0, 3) + normal("b", 0, 3) * t + effects[g]), y)

    source = """data g, t; m ~ Normal(0, 3); b ~ Normal(0, 3); tau ~ HalfNormal(2); u[g] ~ Normal(0, tau);
        observe y ~ Bernoulli(logit = m + b * t + u[g]);"""
    return Case(source, {"g": labels(g), "t": t, "y": y}, model)


@case
def binary_pairs(rng: Rng) -> Case:
    return few_to_a_level(rng, 200, 2, 0, 1.2)


@case
def binary_rare(rng: Rng) -> Case:
    return few_to_a_level(rng, 150, 4, -2.5, 1)


@case
def binary_alike(rng: Rng) -> Case:
    return few_to_a_level(rng, 120, 6, -1, 3)


@case
def binary_nested(rng: Rng) -> Case:
    family = np.repeat(np.arange(160), rng.integers(1, 4, 160))
    town = family // 8
    y = rng.binomial(1, expit(rng.normal(0, 1.2, 160)[family] + rng.normal(0.3, 0.8, 20)[town]))

    def model() -> None:
        u, v = non_centred("u", 0, half_normal("tau", 2), 160), non_centred("v", 0, half_normal("omega", 2), 20)
        observe(dist.Bernoulli(logits=normal("m", 0, 3) + u[family] + v[town]), y)

    source = """data g, k; m ~ Normal(0, 3); tau ~ HalfNormal(2); omega ~ HalfNormal(2); u[g] ~ Normal(0, tau);
        v[k] ~ Normal(0, omega); observe y ~ Bernoulli(logit = m + u[g] + v[k]);"""
    return Case(source, {"g": labels(family), "k": labels(town), "y": y}, model)


POSITIVE = "data g; m ~ Normal(0, 2); tau ~ HalfNormal(1); a[g] ~ LogNormal(m, tau);"


def positive_effects(count: int) -> Array:
    return log_normal("a", normal("m", 0, 2), half_normal("tau", 1), count)


@case
def positive_rates(rng: Rng) -> Case:
    t = rounded(rng.uniform(0.5, 6, 60))
    y = rng.poisson(t * rng.lognormal(0, 0.5, 60))
    source = f"data t; {POSITIVE} observe y ~ Poisson(a[g] * t);"
    columns = {"g": labels(range(60)), "t": t, "y": y}
    return Case(source, columns, lambda: observe(dist.Poisson(positive_effects(60) * t), y))


@case
def positive_spreads(rng: Rng) -> Case:
    g = np.repeat(np.arange(40), 6)
    y = rounded(rng.normal(1, rng.lognormal(0, 0.4, 40)[g]))
    source = f"{POSITIVE} c ~ Normal(0, 5); observe y ~ Normal(c, a[g]);"
    columns = {"g": labels(g), "y": y}
    return Case(source, columns, lambda: observe(dist.Normal(normal("c", 0, 5), positive_effects(40)[g]), y))


@case
def positive_decays(rng: Rng) -> Case:
    g, t = np.repeat(np.arange(25), 6), np.tile([0.25, 0.5, 1, 2, 3, 5], 25)
    y = rounded(rng.normal(4 * np.exp(-rng.lognormal(-0.5, 0.4, 25)[g] * t), 0.3))

    def model() -> None:
        observe(dist.Normal(normal("c", 0, 10) * jnp.exp(-positive_effects(25)[g] * t), half_normal("s", 1)), y)

    source = f"data t; {POSITIVE} c ~ Normal(0, 10); s ~ HalfNormal(1); observe y ~ Normal(c * exp(-a[g] * t), s);"
    return Case(source, {"g": labels(g), "t": t, "y": y}, model)


@case
def positive_gamma(rng: Rng) -> Case:
    t = rounded(rng.uniform(1, 30, 40))
    y = rng.poisson(t * rng.gamma(2, 0.3, 40))

    def model() -> None:
        prior = dist.Gamma(sample("k", dist.Exponential(0.3)), sample("r", dist.Exponential(0.2)))
        observe(dist.Poisson(sample("a", prior, sample_shape=(40,)) * t), y)

    source = "data g, t; k ~ Exponential(0.3); r ~ Exponential(0.2); a[g] ~ Gamma(k, r); observe y ~ Poisson(a[g] * t);"
    return Case(source, {"g": labels(range(40)), "t": t, "y": y}, model)


def slopes(rng: Rng, count: int, each: int) -> tuple[dict[str, Array], Array, str, Callable[[], Array]]:
    """As `crossed`, for correlated intercepts and slopes."""
    g, t = np.repeat(np.arange(count), each), rounded(rng.normal(size=count * each))
    effects = rng.multivariate_normal([0.3, 0.5], [[0.64, 0.16], [0.16, 0.25]], count)

    def predictor() -> Array:
        rho = deterministic("rho", 2 * sample("_rho", dist.Beta(2, 2)) - 1)
        first, second = normal("_first", 0, 1, count), normal("_second", 0, 1, count)
        u = deterministic("u", half_normal("tau", 1) * first)
        v = deterministic("v", half_normal("omega", 1) * (rho * first + jnp.sqrt(1 - rho**2) * second))
        return normal("m", 0, 3) + u[g] + (normal("b", 0, 3) + v[g]) * t

    source = """data g, t; m ~ Normal(0, 3); b ~ Normal(0, 3); tau ~ HalfNormal(1); omega ~ HalfNormal(1);
        rho ~ LKJ(2, 2); (u[g], v[g]) ~ MultiNormal([0, 0], [tau, omega], rho); let eta = m + u[g] + (b + v[g]) * t;"""
    return {"g": labels(g), "t": t}, effects[g, 0] + effects[g, 1] * t, source, predictor


@case
def slopes_binary(rng: Rng) -> Case:
    columns, truth, source, predictor = slopes(rng, 50, 14)
    y = rng.binomial(1, expit(truth))
    source += " observe y ~ Bernoulli(logit = eta);"
    return Case(source, columns | {"y": y}, lambda: observe(dist.Bernoulli(logits=predictor()), y))


@case
def slopes_counts(rng: Rng) -> Case:
    columns, truth, source, predictor = slopes(rng, 40, 6)
    y = rng.poisson(np.exp(truth))
    source += " observe y ~ Poisson(log_rate = eta);"
    return Case(source, columns | {"y": y}, lambda: observe(dist.Poisson(jnp.exp(predictor())), y))


@case
def slopes_robust(rng: Rng) -> Case:
    columns, truth, source, predictor = slopes(rng, 30, 8)
    y = rounded(truth + 0.5 * rng.standard_t(3, len(truth)))
    source += " s ~ HalfNormal(2); observe y ~ StudentT(3, eta, s);"
    return Case(source, columns | {"y": y}, lambda: observe(dist.StudentT(3, predictor(), half_normal("s", 2)), y))


@case
def slopes_gamma(rng: Rng) -> Case:
    columns, truth, source, predictor = slopes(rng, 30, 7)
    y = rounded(0.001 + rng.gamma(4, np.exp(truth) / 4))

    def model() -> None:
        shape = half_normal("k", 10)
        observe(dist.Gamma(shape, shape / jnp.exp(predictor())), y)

    return Case(f"{source} k ~ HalfNormal(10); observe y ~ Gamma(k, mean = exp(eta));", columns | {"y": y}, model)
