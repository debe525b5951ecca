# R's side of classic.py and mixed.py: Rscript classic.R NAME TRAINING.csv NEW.csv. Prints JSON.
arguments <- commandArgs(trailingOnly = TRUE)
d <- read.csv(arguments[2], stringsAsFactors = TRUE)
low_first <- function(v) factor(v, levels = intersect(c("Low", "Medium", "High"), levels(v)))

fits <- list(
  sleepstudy = function() lme4::lmer(Reaction ~ Days + (Days | Subject), d),
  cbpp = function() {
    lme4::glmer(cbind(incidence, size - incidence) ~ factor(period) + (1 | herd), d, binomial)
  },
  grouse = function() {
    lme4::glmer(TICKS ~ factor(YEAR) + height + (1 | INDEX) + (1 | BROOD) + (1 | LOCATION), d, poisson)
  },
  housing = function() {
    MASS::polr(low_first(Sat) ~ low_first(Infl) + Type + low_first(Cont), d, weights = Freq, Hess = TRUE)
  },
  lung = function() survival::survreg(survival::Surv(time, status == 2) ~ age + sex, d),
  cowles = function() glm(volunteer ~ sex + neuroticism * extraversion, binomial, d),
  ratings = function() lme4::lmer(y ~ service + (1 | student) + (1 | lecturer), d),
  pupils = function() lme4::lmer(y ~ year + (year | pupil) + (year | school) + (1 | teacher), d),
  co2 = function() {
    mgcv::gam(co2 ~ s(t) + s(phase, bs = "cc"), data = transform(d, phase = t %% 1),
              knots = list(phase = c(0, 1)), method = "REML")
  },
  four_terms = function() mgcv::gam(y ~ s(x0) + s(x1) + s(x2) + s(x3), data = d, method = "REML")
)

run <- fits[[arguments[1]]]
invisible(lapply(c("lme4", "mgcv", "MASS", "survival"), loadNamespace))
# The first run compiles R's code, which shows only in a short fit.
seconds <- system.time(fit <- run())[["elapsed"]]
if (seconds < 3) seconds <- median(replicate(3, system.time(run())[["elapsed"]]))
result <- list(seconds = seconds)

if (inherits(fit, "gam")) {
  new <- read.csv(arguments[3])
  if (!is.null(new$t)) new$phase <- new$t %% 1
  result$mean <- as.vector(predict(fit, new))
  result$term_sds <- unname(colMeans(predict(fit, new, type = "terms", se.fit = TRUE)$se.fit))
} else {
  table <- if (inherits(fit, "survreg")) summary(fit)$table else coef(summary(fit))
  result$estimates <- setNames(lapply(rownames(table), function(name) unname(table[name, 1:2])), rownames(table))
}
cat(jsonlite::toJSON(result, auto_unbox = TRUE, digits = NA))
