"""Runs the command at each stated limit, one past it, and at a tenth of it, under a cap on time and memory.

It prints a Markdown table, and fails unless each limit works and one more is refused for that reason.
"""

import argparse
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

MEMORY_CAP = 12 << 30
CPU_SECONDS_CAP = 300
MEAN = "m ~ Normal(0, 1); observe y ~ Normal(m, 1);"
FEW_ROWS = "t,y\n1,1\n2,3\n3,2\n"


@dataclass
class Case:
    model: str = MEAN
    table: str = FEW_ROWS
    options: str = ""
    sheet: str = ""
    """The rows of a worksheet, to read in place of the table."""


@dataclass
class Limit:
    name: str
    size: int
    case: Callable[[int], Case]
    refusal: str
    """Words of the message. Without any, there is no limit and only the growth is measured."""


def csv(header: str, rows: Iterable[object]) -> str:
    return "".join(f"{row}\n" for row in [header, *rows])


def wide(columns: int) -> Case:
    rows = (",".join(f"{random.random():.4f}" for _ in range(columns)) for _ in range(5))
    table = csv(",".join([*(f"x{column}" for column in range(columns - 1)), "y"]), rows)
    return Case("let h = rvfl(x); b[h] ~ Normal(0, 1); observe y ~ Normal(dot(h, b), 1);", table)


def labelled(model: str, levels: int, options: str = "") -> Case:
    rows = (f"g{row % levels},{random.gauss():.4f}" for row in range(2 * levels))
    return Case(model, csv("g,y", rows), options)


def classes(model: str, count: int) -> Case:
    return Case(model, csv("t,y", (f"{random.random():.4f},{row % count}" for row in range(2 * count))))


def chain(statements: int) -> Case:
    lets = "".join(f"let v{own + 1} = v{own} * 0.999 + t;\n" for own in range(statements - 3))
    return Case(f"data t; v0 ~ Normal(0, 1);\n{lets}observe y ~ Normal(v{statements - 3}, 1);")


def long_sum(length: int) -> Case:
    head, tail = "data t; m ~ Normal(0, 1); observe y ~ Normal(m", ", 1);"
    room = length - len(head + tail)
    return Case(head + " + t" * (room // 4) + " " * (room % 4) + tail)


def nested(depth: int) -> Case:
    return Case(f"m ~ Normal(0, 1); let v = {'(' * (depth - 1)}m{')' * (depth - 1)}; observe y ~ Normal(v, 1);")


def calls(depth: int) -> Case:
    functions = "".join(f"fn f{own + 1}(v) {{ f{own}(v) }}" for own in range(depth - 1))
    return Case(f"fn f0(v) {{ v }} {functions} m ~ Normal(0, 1); observe y ~ Normal(f{depth - 1}(m), 1);")


def correlated(size: int) -> Case:
    effects = [f"a{own}[g]" for own in range(size)]
    prior = f"({', '.join(effects)}) ~ MultiNormal({[0] * size}, {[1] * size}, rho);"
    return labelled(f"data g; rho ~ LKJ({size}, 2); {prior} observe y ~ Normal({' + '.join(effects)}, 1);", 3)


def combined(size: int) -> Case:
    names = ",".join(f"g{own}" for own in range(size))
    model = f"data {names}; a[{names}] ~ Normal(0, 1); observe y ~ Normal(a[{names}], 1);"
    return Case(model, csv(f"{names},y", (f"{label}," * size + "1" for label in "pqp")))


def weights(count: int, options: str = "") -> Case:
    """In maps of at most 10,000 nodes."""
    sizes = [min(10_000, count - start) for start in range(0, count, 10_000)]
    maps = "".join(
        f"let h{own} = classic_rvfl(x, nodes = {size}, direct = false, bias = false); b{own}[h{own}] ~ Normal(0, 1);"
        for own, size in enumerate(sizes)
    )
    mean = " + ".join(f"dot(h{own}, b{own})" for own in range(len(sizes)))
    return Case(f"{maps} observe y ~ Normal({mean}, 1);", options=options)


def effects(count: int) -> Case:
    """Two for each level, and perhaps a mean."""
    model = "data g; a[g] ~ Normal(0, 1); b[g] ~ Normal(0, 1); {} observe y ~ Normal(m + a[g] + 2 * b[g], 1);"
    return labelled(model.format("m ~ Normal(0, 1);" if count % 2 else "let m = 0;"), count // 2)


def sheet(cells: Iterable[tuple[int, str, object]]) -> Case:
    """Each cell has its row, its column and its value."""
    value = {True: "><v>{}</v>", False: ' t="inlineStr"><is><t>{}</t></is>'}
    rows = (f'<row r="{r}"><c r="{c}{r}"{value[isinstance(v, int)].format(v)}</c></row>' for r, c, v in cells)
    return Case(sheet="".join(rows))


def spanning(cells: int) -> Case:
    """A thousand columns, to `ALL`."""
    last = -(-cells // 1_000)
    rows = [*range(2, last, 500), last]
    return sheet([(1, "A", "y"), (1, "ALL", "t"), *((row, column, row) for row in rows for column in ("A", "ALL"))])


EFFECTS = "data g; s ~ Gamma(1, 1); a[g] ~ Normal(0, precision = s); observe y ~ Normal(a[g], 1);"
DENSE = "let h = {}; b[h] ~ Normal(0, 1); observe y ~ Normal(dot(h, b), 1);"
ORDERED = "data t; b ~ Normal(0, 1); c[thresholds] ~ Normal(0, 5); observe y ~ OrderedLogistic(b * t, c);"
CATEGORICAL = "let h = linear(x); b[h, classes] ~ Normal(0, 1); observe y ~ Categorical(logit = dot(h, b));"
LIMITS = [
    Limit("bytes of model text, as one sum", 1 << 20, long_sum, "1048576"),
    Limit("statements, as chained lets", 5_000, chain, "5000"),
    Limit("nesting", 64, nested, "nest"),
    Limit("calls within calls", 8, calls, "call"),
    Limit("correlated effects", 20, correlated, "20"),
    Limit("columns in a combination", 4, combined, "4"),
    Limit("ordered classes", 100, lambda size: classes(ORDERED, size), "100"),
    Limit("classes", 1_000, lambda size: classes(CATEGORICAL, size), "1000"),
    Limit("nodes", 10_000, lambda size: Case(DENSE.format(f"classic_rvfl(x, nodes = {size})")), "10000"),
    Limit("one-hot columns", 10_000, lambda size: labelled(DENSE.format("classic_rvfl(x, nodes = 9)"), size), "10000"),
    Limit("columns", 100_000, wide, "100000"),
    Limit("levels", 100_000, lambda size: labelled(EFFECTS, size), "100000"),
    Limit("parameters", 200_000, effects, "200000"),
    Limit("weights in one predictor", 20_000, weights, "20000"),
    Limit("weights in closed form", 12_000, lambda size: weights(size, "--engine closed-form"), "too many"),
    Limit("parameters of a full-rank guide", 3_000, lambda size: weights(size, "--guide full-rank --steps 50"), "3000"),
    Limit("bytes in a row", 1 << 26, lambda size: Case(table=f"{FEW_ROWS}{'a' * (size - 3)},1\n"), "64 MiB"),
    Limit("cells of a worksheet", 50_000_000, spanning, "50000000"),
    Limit("empty rows in a worksheet", 1_000, lambda size: sheet([(1, "A", "y"), (size + 2, "A", 1)]), "empty rows"),
    Limit("rows", 5_000_000, lambda size: Case(DENSE.format("linear(x)"), FEW_ROWS + "1.5,2\n" * size), ""),
]


def write_workbook(path: Path, rows: str) -> None:
    links = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    link = f'<Relationships><Relationship Id="r" Type="{links}/{{}}" Target="{{}}"/></Relationships>'
    sheets = '<sheets><sheet name="s" sheetId="1" r:id="r"/></sheets>'
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("_rels/.rels", link.format("officeDocument", "xl/workbook.xml"))
        file.writestr("xl/workbook.xml", f'<workbook xmlns:r="{links}">{sheets}</workbook>')
        file.writestr("xl/_rels/workbook.xml.rels", link.format("worksheet", "worksheets/s.xml"))
        file.writestr("xl/worksheets/s.xml", f"<worksheet><sheetData>{rows}</sheetData></worksheet>")


def cap() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS_CAP, CPU_SECONDS_CAP))


@dataclass
class Outcome:
    status: int
    message: str
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def run(program: Path, line: str, folder: Path) -> Outcome:
    start = time.perf_counter()
    with (folder / "errors").open("w+") as errors:
        arguments = [str(program), *line.split()]
        child = subprocess.Popen(arguments, cwd=folder, stdout=subprocess.DEVNULL, stderr=errors, preexec_fn=cap)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        return Outcome(child.returncode, errors.read(), time.perf_counter() - start, usage.ru_maxrss / 1e3)


def fit_and_predict(program: Path, case: Case) -> Outcome:
    """The prediction is of the first row."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "m.rvfl").write_text(case.model)
        (folder / "t.csv").write_text(case.table)
        (folder / "one.csv").write_text("\n".join(case.table.split("\n", 2)[:2]))
        write_workbook(folder / "t.xlsx", case.sheet)
        table = "t.xlsx" if case.sheet else "t.csv"
        fit = run(program, f"fit {table} --target y --model m.rvfl --out fit {case.options}", folder)
        if fit.status:
            return fit
        one = run(program, "predict fit one.csv", folder)
        return Outcome(one.status, one.message, fit.seconds + one.seconds, max(fit.megabytes, one.megabytes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=Path("target/release/rvfl"))
    parser.add_argument("--only", nargs="+", help="the limits whose names start with these")
    arguments = parser.parse_args()
    program = arguments.program.resolve()
    random.seed(0)
    failures = []
    print("| what | limit | at a tenth | at the limit | refusing one more |\n|---|---:|---:|---:|---:|")
    for limit in (own for own in LIMITS if own.name.startswith(tuple(arguments.only or [""]))):
        tenth = fit_and_predict(program, limit.case(limit.size // 10)) if limit.size >= 100 else ""
        at = fit_and_predict(program, limit.case(limit.size))
        past = fit_and_predict(program, limit.case(limit.size + 1)) if limit.refusal else None
        print(f"| {limit.name} | {limit.size:,} | {tenth} | {at} | {past or ''} |", flush=True)
        if at.status:
            failures.append(f"{limit.name} fails at the limit, with status {at.status}: {at.message[-300:]}")
        if past and (past.status not in (1, 2) or limit.refusal not in past.message.rpartition("error:")[2]):
            failures.append(f"{limit.name} is not refused past the limit: {past.message[-300:]}")
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
