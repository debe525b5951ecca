# Writes a generated table, and R's model matrix on it for each formula: the formula, then a line for each column.
set.seed(1)
d <- expand.grid(f = c("a", "b", "c"), g = c("u", "v"), k = 1:3, stringsAsFactors = FALSE)
d <- cbind(d, x = round(runif(18, 1, 5), 2), z = round(rnorm(18), 2), w.1 = round(rnorm(18), 2), y = round(rnorm(18), 2))
write.csv(d, "table.csv", row.names = FALSE, quote = FALSE)
sides <- c(
  "1", "x", "x + z", "x - 1", "0 + x + z", "f", "f - 1", "-1 + f + g", "x + f + 0", "x * z", "x:z", "f * g", "f:g", "f:g - 1",
  "f * x", "f:x", "x + f:x", "f + f:x", "0 + f + f:x", "0 + x:f + g", "f / g", "f / x", "(f + g) / x", "g %in% f", "f * g * x",
  "(x + z + f)^2", "(f + g + x)^3 - f:g:x", "f * g - f", "x:z + f:x:z", "f:g + f:x", "z:x + x", "f * (x + z)", "factor(k)",
  "factor(k) * g", "0 + factor(k):x", "relevel(factor(f), ref = 'b') + x", "I(x^2) + x", "I(x * z) + I(1 / x)", "log(x) * f",
  "sqrt(x):exp(z)", "I(-x^2 + 2 * (z - 1)):g", "I(x > 3)", "0 + I(x > 3 & z < 0)", "poly(x, 3)", "poly(x, 2, raw = TRUE) + z",
  "g * poly(z, 2)", "scale(x) + log(x, 2)", "ifelse(z > 0, x, 0) + pmax(z, 0)", "w.1 + offset(z)", ".", ". - k + x:z"
)
lines <- function(side) {
  matrix <- model.matrix(as.formula(paste("y ~", side)), d)
  c(paste("y ~", side), apply(signif(matrix, 11), 2, paste, collapse = " "), "")
}
writeLines(unlist(lapply(sides, lines)), "matrices.txt")
