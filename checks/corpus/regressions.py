"""Regressions: Normal ones, one for each other likelihood, and sparse priors."""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from case import Array, Case, Rng, case, half_normal, non_centred, normal, numbered, observe, rounded
from jax.nn import sigmoid
from jax.scipy.stats import norm
from numpyro import factor, sample
from scipy.special import expit

INPUTS = "let h = linear(x, standardize = false, bias = false);"
PREDICTOR = f"{INPUTS} a ~ Normal(0, 5); b[h] ~ Normal(0, 2.5); let eta = a + dot(h, b);"


def inputs(rng: Rng, rows: int, width: int, correlation: float = 0.3) -> Array:
    shared = np.sqrt(correlation) * rng.normal(size=(rows, 1))
    return rounded(shared + np.sqrt(1 - correlation) * rng.normal(size=(rows, width)))


def linear_predictor(rng: Rng, rows: int, width: int = 3) -> tuple[Array, Array]:
    x = inputs(rng, rows, width)
    return x, 0.5 + x @ rng.normal(0, 0.6, width)


def regression(x: Array, y: Array, rest: str, likelihood: Callable[[Array], None], **more: Array) -> Case:
    def model() -> None:
        likelihood(normal("a", 0, 5) + x @ normal("b", 0, 2.5, x.shape[1]))

    return Case(f"{PREDICTOR} {rest}", numbered(x) | more | {"y": y}, model)


def gaussian(x: Array, y: Array) -> Case:
    rest = "s ~ HalfCauchy(2); observe y ~ Normal(eta, s);"
    return regression(x, y, rest, lambda eta: observe(dist.Normal(eta, sample("s", dist.HalfCauchy(2))), y))


@case
def plain(rng: Rng) -> Case:
    x, eta = linear_predictor(rng, 200, 5)
    return gaussian(x, rounded(rng.normal(eta)))


@case
def few_rows(rng: Rng) -> Case:
    x, eta = linear_predictor(rng, 9, 2)
    return gaussian(x, rounded(rng.normal(eta)))


@case
def collinear(rng: Rng) -> Case:
    x = inputs(rng, 50, 8, correlation=0.99)
    return gaussian(x, rounded(rng.normal(x[:, 0], 0.3)))


@case
def uncentred(rng: Rng) -> Case:
    year = np.arange(1980.0, 2020.0)
    y = rounded(rng.normal(0.3 * (year - 1950), 2))

    def model() -> None:
        observe(dist.Normal(normal("a", 0, 1000) + normal("b", 0, 10) * year, half_normal("s", 10)), y)

    source = (
        "data year; a ~ Normal(0, 1000); b ~ Normal(0, 10); s ~ HalfNormal(10); observe y ~ Normal(a + b * year, s);"
    )
    return Case(source, {"year": year, "y": y}, model, dense_mass=True)


@case
def changing_noise(rng: Rng) -> Case:
    x, eta = linear_predictor(rng, 80, 2)
    y = rounded(rng.normal(eta, np.exp(0.7 * x[:, 0] - 0.5)))
    rest = "c ~ Normal(0, 2); d[h] ~ Normal(0, 1); observe y ~ Normal(eta, exp(c + dot(h, d)));"
    return regression(
        x, y, rest, lambda eta: observe(dist.Normal(eta, jnp.exp(normal("c", 0, 2) + x @ normal("d", 0, 1, 2))), y)
    )


@case
def conjugate_ridge(rng: Rng) -> Case:
    x = inputs(rng, 25, 6)
    y = rounded(rng.normal(x @ rng.normal(0, 0.5, 6)))

    def model() -> None:
        b = non_centred("b", 0, sample("p", dist.Gamma(1, 0.1)) ** -0.5, 6)
        observe(dist.Normal(x @ b, sample("q", dist.Gamma(1, 0.1)) ** -0.5), y)

    source = f"""{INPUTS} p ~ Gamma(1, 0.1); q ~ Gamma(1, 0.1); b[h] ~ Normal(0, precision = p);
        observe y ~ Normal(dot(h, b), precision = q);"""
    return Case(source, numbered(x) | {"y": y}, model)


@case
def student_t(rng: Rng) -> Case:
    x, eta = linear_predictor(rng, 80)
    y = rounded(eta + 0.5 * rng.standard_t(3, 80))
    rest = "nu ~ Gamma(2, 0.1); s ~ HalfStudentT(3, 2); observe y ~ StudentT(nu, eta, s);"

    def likelihood(eta: Array) -> None:
        scale = sample("s", dist.FoldedDistribution(dist.StudentT(3, 0, 2)))
        observe(dist.StudentT(sample("nu", dist.Gamma(2, 0.1)), eta, scale), y)

    return regression(x, y, rest, likelihood)


@case
def laplace(rng: Rng) -> Case:
    x, eta = linear_predictor(rng, 60)
    y = rounded(rng.laplace(eta, 0.7))
    rest = "s ~ Exponential(1); observe y ~ Laplace(eta, s);"
    return regression(x, y, rest, lambda eta: observe(dist.Laplace(eta, sample("s", dist.Exponential(1))), y))


@case
def cauchy(rng: Rng) -> Case:
    x, eta = linear_predictor(rng, 40, 2)
    y = rounded(eta + 0.5 * rng.standard_cauchy(40))
    rest = "s ~ InverseGamma(2, 1); observe y ~ Cauchy(eta, s);"
    return regression(x, y, rest, lambda eta: observe(dist.Cauchy(eta, sample("s", dist.InverseGamma(2, 1))), y))


@case
def asymmetric_laplace(rng: Rng) -> Case:
    x, eta = linear_predictor(rng, 150, 2)
    y = rounded(rng.normal(eta))
    rest = "s ~ HalfNormal(2); observe y ~ AsymmetricLaplace(eta, s, 0.8);"
    return regression(x, y, rest, lambda eta: observe(dist.AsymmetricLaplaceQuantile(eta, half_normal("s", 2), 0.8), y))


@case
def log_normal(rng: Rng) -> Case:
    x, eta = linear_predictor(rng, 40)
    y = rounded(rng.lognormal(eta + 2, 0.6))
    rest = "s ~ Uniform(0, 5); observe y ~ LogNormal(eta, s);"
    return regression(x, y, rest, lambda eta: observe(dist.LogNormal(eta, sample("s", dist.Uniform(0, 5))), y))


@case
def gamma(rng: Rng) -> Case:
    x, eta = linear_predictor(rng, 60)
    y = rounded(rng.gamma(2, np.exp(eta + 2) / 2))

    def likelihood(eta: Array) -> None:
        shape = sample("k", dist.LogNormal(0, 2))
        observe(dist.Gamma(shape, shape / jnp.exp(eta)), y)

    return regression(x, y, "k ~ LogNormal(0, 2); observe y ~ Gamma(k, mean = exp(eta));", likelihood)


@case
def inverse_gamma(rng: Rng) -> Case:
    x, eta = linear_predictor(rng, 50, 2)
    y = rounded(np.exp(eta + 2) / rng.gamma(4, size=50))
    rest = "k ~ HalfNormal(10); observe y ~ InverseGamma(k, exp(eta));"
    return regression(x, y, rest, lambda eta: observe(dist.InverseGamma(half_normal("k", 10), jnp.exp(eta)), y))


@case
def exponential(rng: Rng) -> Case:
    x, eta = linear_predictor(rng, 20, 2)
    y = rounded(rng.exponential(np.exp(3 - eta)))
    return regression(
        x, y, "observe y ~ Exponential(exp(eta));", lambda eta: observe(dist.Exponential(jnp.exp(eta)), y)
    )


@case
def survival(rng: Rng) -> Case:
    x, eta = linear_predictor(rng, 90)
    time, end = np.exp(eta + 2) * rng.weibull(1.5, 90), rng.uniform(2, 25, 90)
    y, is_cut = rounded(np.minimum(time, end)), time > end

    def likelihood(eta: Array) -> None:
        shape, scale = half_normal("k", 5), jnp.exp(eta)
        factor("_rows", jnp.where(is_cut, -((y / scale) ** shape), dist.Weibull(scale, shape).log_prob(y)).sum())

    rest = "data cut; k ~ HalfNormal(5); observe y ~ Censored(Weibull(k, exp(eta)), right = cut == 1);"
    return regression(x, y, rest, likelihood, cut=is_cut.astype(int))


@case
def beta(rng: Rng) -> Case:
    x, eta = linear_predictor(rng, 60)
    y = rounded(rng.beta(12 * expit(eta), 12 * expit(-eta))).clip(0.001, 0.999)
    rest = "k ~ HalfNormal(50); observe y ~ Beta(mean = sigmoid(eta), precision = k);"
    return regression(x, y, rest, lambda eta: observe(dist.BetaProportion(sigmoid(eta), half_normal("k", 50)), y))


def logistic_on(x: Array, y: Array) -> Case:
    return regression(x, y, "observe y ~ Bernoulli(logit = eta);", lambda eta: observe(dist.Bernoulli(logits=eta), y))


@case
def logistic(rng: Rng) -> Case:
    x, eta = linear_predictor(rng, 400, 8)
    return logistic_on(x, rng.binomial(1, expit(eta)))


@case
def separable(rng: Rng) -> Case:
    x = inputs(rng, 30, 3)
    return logistic_on(x, (x[:, 0] > 0.3).astype(int))


@case
def probit(rng: Rng) -> Case:
    x, eta = linear_predictor(rng, 70)
    y = np.where(rng.normal(eta) > 0, 1, 0)
    rest = "observe y ~ Bernoulli(probit = eta);"
    return regression(x, y, rest, lambda eta: factor("_rows", norm.logcdf((2 * y - 1) * eta).sum()))


@case
def categorical(rng: Rng) -> Case:
    x = inputs(rng, 150, 3)
    y = np.argmax(x @ rng.normal(size=(3, 4)) + rng.gumbel(size=(150, 4)), axis=1)

    def model() -> None:
        weights = normal("w", 0, 2, 12).reshape(4, 3)
        observe(dist.Categorical(logits=normal("a", 0, 2, 4) + x @ weights.T), y)

    source = f"""{INPUTS} a[classes] ~ Normal(0, 2); w[h, classes] ~ Normal(0, 2);
        observe y ~ Categorical(logit = a + dot(h, w));"""
    return Case(source, numbered(x) | {"y": y}, model)


@case
def ordinal(rng: Rng) -> Case:
    x, eta = linear_predictor(rng, 100)
    y = np.digitize(rng.logistic(eta), [-2, -0.5, 1, 3])

    def model() -> None:
        cuts = sample("cuts", dist.ImproperUniform(dist.constraints.ordered_vector, (), (4,)))
        factor("_cuts", dist.Normal(0, 5).log_prob(cuts).sum())
        observe(dist.OrderedLogistic(x @ normal("b", 0, 2.5, 3), cuts), y)

    source = f"""{INPUTS} b[h] ~ Normal(0, 2.5); cuts[thresholds] ~ Normal(0, 5);
        observe y ~ OrderedLogistic(dot(h, b), cuts);"""
    return Case(source, numbered(x) | {"y": y}, model)


@case
def beta_binomial(rng: Rng) -> Case:
    x, eta = linear_predictor(rng, 50, 2)
    trials = rng.integers(5, 30, 50)
    y = rng.binomial(trials, rng.beta(8 * expit(eta), 8 * expit(-eta)))

    def likelihood(eta: Array) -> None:
        precision = sample("k", dist.LogNormal(2, 1))
        observe(dist.BetaBinomial(precision * sigmoid(eta), precision * sigmoid(-eta), trials), y)

    rest = "data n; k ~ LogNormal(2, 1); observe y ~ BetaBinomial(n, sigmoid(eta), k);"
    return regression(x, y, rest, likelihood, n=trials)


@case
def poisson(rng: Rng) -> Case:
    x, eta = linear_predictor(rng, 40)
    y = rng.poisson(np.exp(eta - 1.5))
    return regression(x, y, "observe y ~ Poisson(log_rate = eta);", lambda eta: observe(dist.Poisson(jnp.exp(eta)), y))


@case
def negative_binomial(rng: Rng) -> Case:
    x, eta = linear_predictor(rng, 100)
    y = rng.poisson(rng.gamma(3, np.exp(eta) / 3))
    rest = "k ~ HalfNormal(10); observe y ~ NegativeBinomial(exp(eta), k);"
    return regression(x, y, rest, lambda eta: observe(dist.NegativeBinomial2(jnp.exp(eta), half_normal("k", 10)), y))


@case
def zero_inflated(rng: Rng) -> Case:
    x, eta = linear_predictor(rng, 120, 2)
    y = rng.poisson(np.exp(eta)) * rng.binomial(1, 0.8, 120)
    rest = "p ~ Beta(1, 1); observe y ~ ZeroInflated(p, Poisson(log_rate = eta));"
    return regression(
        x, y, rest, lambda eta: observe(dist.ZeroInflatedPoisson(sample("p", dist.Beta(1, 1)), jnp.exp(eta)), y)
    )


@case
def hurdle(rng: Rng) -> Case:
    x, eta = linear_predictor(rng, 100, 2)
    y = rounded(rng.lognormal(eta + 1, 0.5)) * rng.binomial(1, 0.6, 100)

    def likelihood(eta: Array) -> None:
        zero = sample("p", dist.Beta(2, 2))
        amount = dist.LogNormal(eta, half_normal("s", 2)).log_prob(np.where(y > 0, y, 1))
        factor("_rows", jnp.where(y > 0, jnp.log1p(-zero) + amount, jnp.log(zero)).sum())

    return regression(x, y, "p ~ Beta(2, 2); s ~ HalfNormal(2); observe y ~ Hurdle(p, LogNormal(eta, s));", likelihood)


@case
def tobit(rng: Rng) -> Case:
    x, eta = linear_predictor(rng, 50, 2)
    y = np.maximum(rounded(rng.normal(eta - 1)), 0)

    def likelihood(eta: Array) -> None:
        sd = half_normal("s", 3)
        factor("_rows", jnp.where(y > 0, norm.logpdf(y, eta, sd), norm.logcdf(-eta / sd)).sum())

    return regression(x, y, "s ~ HalfNormal(3); observe y ~ Censored(Normal(eta, s), lower = 0);", likelihood)


@case
def truncated(rng: Rng) -> Case:
    x, eta = linear_predictor(rng, 150, 2)
    y = rounded(rng.normal(eta))
    x, y = x[y > 0], y[y > 0]
    rest = "s ~ HalfNormal(2); observe y ~ Truncated(Normal(eta, s), lower = 0);"
    return regression(x, y, rest, lambda eta: observe(dist.TruncatedNormal(eta, half_normal("s", 2), low=0), y))


def sparse(rng: Rng, priors: str, weights: Callable[[int], Array]) -> Case:
    x = inputs(rng, 60, 15)
    y = rounded(rng.normal(x[:, :3] @ [2, -1, 0.5]))
    source = f"{INPUTS} {priors} s ~ HalfNormal(2); observe y ~ Normal(dot(h, b), s);"
    return Case(source, numbered(x) | {"y": y}, lambda: observe(dist.Normal(x @ weights(15), half_normal("s", 2)), y))


@case
def lasso(rng: Rng) -> Case:
    def weights(count: int) -> Array:
        return sample("b", dist.Laplace(0, half_normal("tau", 1)), sample_shape=(count,))

    return sparse(rng, "tau ~ HalfNormal(1); b[h] ~ Laplace(0, tau);", weights)


@case
def horseshoe(rng: Rng) -> Case:
    """With local scales of three degrees of freedom, for which a reference without divergences exists."""

    def weights(count: int) -> Array:
        local = sample("lambda", dist.FoldedDistribution(dist.StudentT(3, 0, 1)), sample_shape=(count,))
        return non_centred("b", 0, half_normal("tau", 0.3) * local, count)

    return sparse(
        rng, "tau ~ HalfNormal(0.3); lambda[h] ~ HalfStudentT(3, 1); b[h] ~ Normal(0, tau * lambda);", weights
    )


@case
def heavy_tailed_prior(rng: Rng) -> Case:
    def weights(count: int) -> Array:
        return sample("b", dist.StudentT(2, 0, 0.15), sample_shape=(count,))

    return sparse(rng, "b[h] ~ StudentT(2, 0, 0.15);", weights)
