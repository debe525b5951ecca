//! The command, as a user runs it.

use serde_json::Value;
use std::fs;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use tempfile::TempDir;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// A folder with a copy of the example data.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir_all(folder.path().join("examples/data")).unwrap();
        for name in ["kiln.csv", "kiln-new.csv"] {
            for place in ["", "examples/data"] {
                fs::copy(
                    Path::new(ROOT).join("examples/data").join(name),
                    folder.path().join(place).join(name),
                )
                .unwrap();
            }
        }
        Self(folder)
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rvfl"));
        // Every second part is between quotes.
        for (index, part) in line.split('"').enumerate() {
            command.args(if index % 2 == 1 {
                vec![part]
            } else {
                part.split_whitespace().collect()
            });
        }
        command.current_dir(&self.0);
        command
    }

    fn run(&self, line: &str) -> String {
        let Output { status, stdout, stderr } = self.command(line).output().unwrap();
        assert!(status.success(), "rvfl {line}: {}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --json"))).unwrap()
    }
}

#[test]
fn a_saved_fit_predicts_in_a_new_process_without_its_training_file() {
    let folder = Folder::new();
    let summary = folder.json("fit kiln.csv --target strength --model gaussian --out a.fit");
    assert!(
        summary["engine"] == "closed-form"
            && summary["converged"] == true
            && summary["log_evidence"].is_number()
    );
    assert!(
        summary["parameters"]["tau"]["sd"].is_number()
            && summary["parameters"]["beta[0]"]["q95"].is_number()
    );
    let data =
        rvfl::Data::from_csv(folder.0.path().join("kiln.csv")).unwrap().target("strength").unwrap();
    let new = rvfl::Data::from_csv(folder.0.path().join("kiln-new.csv")).unwrap();
    let expected = rvfl::Model::preset("gaussian")
        .unwrap()
        .fit(&data)
        .unwrap()
        .predict(&new)
        .unwrap()
        .points()
        .unwrap();
    fs::remove_file(folder.0.path().join("kiln.csv")).unwrap();

    let predictions = folder.run("predict a.fit kiln-new.csv");
    assert!(predictions.starts_with("mean,sd,median,lower,upper\n"));
    assert_eq!(
        predictions
            .lines()
            .skip(1)
            .map(|line| line.split(',').next().unwrap().parse().unwrap())
            .collect::<Vec<f64>>(),
        expected
    );
    assert_eq!(folder.json("summary a.fit"), summary);
    let piped = folder
        .command("predict a.fit -")
        .stdin(fs::File::open(folder.0.path().join("kiln-new.csv")).unwrap())
        .output()
        .unwrap();
    assert_eq!(piped.stdout, predictions.as_bytes());
}

#[test]
fn scores_have_their_keys() {
    let folder = Folder::new();
    folder.run("fit kiln.csv --target strength --model sparse --out a.fit");
    for scores in [
        folder.json("score a.fit kiln-new.csv"),
        folder.json("cv kiln.csv --target strength --model gaussian --folds 2"),
    ] {
        assert!(
            ["rmse", "r2", "explained_variance", "log_likelihood", "coverage"]
                .iter()
                .all(|key| scores[key].is_number()),
            "{scores}"
        );
    }
}

const NUMBERS: &str = "mean,sd,median,lower,upper";

/// One model of each kind, with the columns that it predicts.
const KINDS: [(&str, &str); 9] = [
    (
        "data site, t, y = \"size\"; s ~ HalfNormal(1); rho ~ LKJ(2, 2);
        (a[site], b[site]) ~ MultiNormal([0, 0], [s, 1], rho); observe y ~ Normal(a[site] + b[site] * t, 1);",
        NUMBERS,
    ),
    (
        "data site, t, cut, y = \"size\"; let h = smooth(t, nodes = 4); w[h, site] ~ Normal(0, 1);
        a[site, cut] ~ Normal(2, 1); observe y ~ Normal(a[site, cut] + dot(h, w[site]), 1);",
        NUMBERS,
    ),
    (
        "data site, t, y = \"rating\"; let h = terms([site, t]); b[h] ~ Normal(0, 2);
        let gap = b[\"site=b\"] - b[\"site=c\"]; observe y ~ Binomial(4, logit = dot(h, b));",
        NUMBERS,
    ),
    (
        "data t, cut, y = \"size\"; fn scale(a, t) { exp(a * t) } a ~ Normal(0, 1); k ~ HalfNormal(3);
        observe y ~ Censored(Weibull(k, scale(a, t)), right = cut == 1);",
        NUMBERS,
    ),
    (
        "data t, y = \"size\"; a ~ Normal(0, 3); observe y ~ Truncated(Normal(a * t, 1), lower = 0.5);",
        NUMBERS,
    ),
    (
        "data t, y = \"rating\"; p ~ Beta(1, 3); m ~ Beta(2, 2); observe y ~ ZeroInflated(p, BetaBinomial(4, m, 5));",
        NUMBERS,
    ),
    (
        "data t, y = \"rating\"; b ~ Normal(0, 1); c[thresholds] ~ Normal(0, 5); observe y ~ OrderedLogistic(b * t, c);",
        "mean,sd,median,lower,upper,class,p_0,p_1,p_2",
    ),
    (
        "data t, y = \"site\"; b ~ Normal(0, 1); c[thresholds] ~ Normal(0, 5);
        observe y ~ OrderedLogistic(b * t, c, order = [\"c\", \"a\", \"b\"]);",
        "class,p_c,p_a,p_b",
    ),
    (
        "data t, size, cut; b ~ Normal(0, 1); observe size ~ Normal(b * t, 1); observe cut ~ Bernoulli(probit = b);",
        "size_mean,size_sd,size_median,size_lower,size_upper,cut_class,cut_p_0,cut_p_1",
    ),
];

#[test]
fn every_kind_of_model_works_in_every_command() {
    let folder = Folder::new();
    let row = |i: usize| {
        let (site, t) = (["a", "b", "c"][i % 3], (i * 7 % 40) as f64 / 20.0);
        format!(
            "{site},{t},{},{},{}\n",
            usize::from(i.is_multiple_of(5)),
            i * i % 7 % 3,
            1.0 + t + (i % 4) as f64 / 4.0
        )
    };
    folder.write(
        "d.csv",
        &format!("site,t,cut,rating,size\n{}", (0..60).map(row).collect::<String>()),
    );
    for (model, columns) in KINDS {
        folder.write("m.rvfl", model);
        for engine in ["auto", "map", "nuts"] {
            folder.run(&format!(
                "fit d.csv --model m.rvfl --engine {engine} --keep-rows --out {engine}.fit"
            ));
            let predictions = folder.run(&format!("predict {engine}.fit d.csv"));
            assert_eq!(predictions.lines().next(), Some(columns));
            assert!(predictions.lines().count() == 61 && !predictions.contains(",,"), "{model}");
            folder.run(&format!("report {engine}.fit d.csv --out r.html"));
            assert!(!String::from_utf8(folder.read("r.html")).unwrap().contains("NaN"), "{model}");
            assert_eq!(folder.run(&format!("draws {engine}.fit --count 20")).lines().count(), 21);
            assert_eq!(
                folder.run(&format!("simulate {engine}.fit d.csv --count 3")).lines().count(),
                61
            );
            assert!(folder.json(&format!("effects {engine}.fit d.csv --of t"))["effects"][10]["difference"].is_number());
        }
        folder.run("update auto.fit d.csv --forget 0.5 --out updated.fit");
        assert_eq!(folder.run("simulate m.rvfl d.csv --count 3").lines().count(), 61);
        let score = |line: &str| folder.json(line)["log_likelihood"].as_f64().unwrap();
        let (own, sampled) = (score("score auto.fit d.csv"), score("score nuts.fit d.csv"));
        assert!((own - sampled).abs() < 0.02, "{model}: {own} against {sampled}");
        let held_out = score("cv d.csv --model m.rvfl --folds 3");
        assert!(held_out < own + 0.01 && held_out > own - 0.5, "{model}: {held_out} against {own}");
        let compared = folder.json("compare d.csv auto.fit nuts.fit");
        assert!(
            compared["fits"][1]["difference"].as_f64().unwrap().abs() < 1.0,
            "{model}: {compared}"
        );
    }
}

#[test]
fn failures_have_their_status_and_lose_nothing() {
    let folder = Folder::new();
    folder.write("bad.rvfl", "a ~ Normall(0, 1);");
    folder.write("kept.txt", "precious");
    folder.run("fit kiln.csv --target strength --model ridge --out a.fit");
    let table = folder.read("kiln.csv");
    let cases = [
        ("check bad.rvfl", 1, "1 | a ~ Normall(0, 1);\n  |     ^^^^^^^"),
        ("fit kiln.csv --target strenght --out kept.txt", 1, "did you mean `strength`?"),
        ("fit nowhere.csv --target y", 1, "nowhere.csv"),
        ("predict a.fit bad.rvfl --out kept.txt", 1, "no column"),
        ("summary kiln.csv", 1, "not a saved fit"),
        ("fit kiln.csv", 2, "--target"),
        ("fit kiln.csv --target strength --model robus", 2, "did you mean `robust`?"),
        ("fit kiln.csv --target strength --out ./kiln.csv", 2, "overwrite"),
        ("predict a.fit kiln.csv --level 90", 2, "between 0 and 1"),
    ];
    for (line, status, message) in cases {
        let output = folder.command(line).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(status)
                && said.contains(message)
                && output.stdout.is_empty(),
            "{line}: {said}"
        );
    }
    assert_eq!((folder.read("kiln.csv"), folder.read("kept.txt")), (table, b"precious".to_vec()));
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = Folder::new()
        .command("model robust")
        .stdout(writer)
        .stderr(Stdio::piped())
        .output()
        .unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

#[test]
fn users_text_stays_text() {
    let folder = Folder::new();
    let rows: String = (0..40)
        .map(|row| format!("{},{}\n", row % 20, if row % 20 < 10 { "=1+1" } else { "<script>" }))
        .collect();
    folder.write("odd.csv", &format!("<img src=x>,label\n{rows}"));
    folder.run("fit odd.csv --target label --out a.fit");
    assert!(folder.run("predict a.fit odd.csv").starts_with("class,p_<script>,p_=1+1\n'=1+1,"));
    folder.run("report a.fit odd.csv --out a.html");
    let page = String::from_utf8(folder.read("a.html")).unwrap();
    assert!(
        page.contains("&lt;img src=x&gt;")
            && page.contains("Confusion matrix")
            && !page.contains("<script")
            && !page.contains("<img")
    );
}

/// Checks each `rvfl` block as a model, and runs each line of a `sh` block that calls `rvfl`.
/// A model whose first line is `// NAME.rvfl` is saved under that name for the lines after it.
#[test]
fn the_manuals_snippets_work() {
    let pages = fs::read_dir(Path::new(ROOT).join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .chain([Path::new(ROOT).join("README.md")]);
    let mut tried = 0;
    for page in pages.filter(|path| path.extension().is_some_and(|extension| extension == "md")) {
        let (folder, text) = (Folder::new(), fs::read_to_string(&page).unwrap());
        for (language, body) in
            text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
        {
            let lines = match language {
                "rvfl" => {
                    let name = body
                        .lines()
                        .next()
                        .and_then(|line| line.strip_prefix("// "))
                        .filter(|name| name.ends_with(".rvfl"))
                        .unwrap_or("snippet.rvfl");
                    folder.write(name, body);
                    vec![format!("check {name}")]
                }
                "sh" => body
                    .lines()
                    .filter_map(|line| {
                        Some(line.strip_prefix("rvfl ")?.split(" #").next()?.to_owned())
                    })
                    .collect(),
                _ => Vec::new(),
            };
            tried += lines.len();
            for line in lines {
                folder.run(&line);
            }
        }
    }
    assert!(tried > 10);
}

/// pandas wrote one generated table three ways, the last two with its index.
#[test]
fn workbooks_and_parquet_files_fit_as_their_csv_does() {
    let summary = |extension: &str| {
        let (folder, name) = (Folder::new(), format!("sales.{extension}"));
        let formats = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats");
        fs::copy(formats.join(&name), folder.0.path().join(&name)).unwrap();
        folder.json(&format!("fit {name} --target price --model gaussian"))
    };
    let expected = summary("csv");
    assert_eq!(expected["maps"]["h"]["relevance"].as_object().unwrap().len(), 5);
    assert_eq!(summary("xlsx"), expected);
    assert_eq!(summary("parquet"), expected);
}

#[test]
fn nuts_takes_its_options_and_threads_change_nothing() {
    let folder = Folder::new();
    let fit = |threads: u32| {
        folder.json(&format!("fit kiln.csv --target strength --model gaussian --ignore moisture --chains 2 --samples 20 --warmup 10 --target-accept 0.9 --threads {threads}"))
    };
    let summary = fit(1);
    assert!(summary["engine"] == "nuts" && summary["chains"] == 2 && summary["iterations"] == 40);
    assert!(summary["parameters"]["tau"]["tail_effective_size"].is_number());
    assert_eq!(summary, fit(3));
}

const RIDGE: &str = "fit kiln.csv --target strength --model ridge --out a.fit";

#[test]
fn out_writes_the_format_that_it_names() {
    let folder = Folder::new();
    folder.run(RIDGE);
    let expected = folder.run("predict a.fit kiln-new.csv --out -");
    let means: Vec<f64> = expected
        .lines()
        .skip(1)
        .map(|line| line.split(',').next().unwrap().parse().unwrap())
        .collect();
    for (name, start) in
        [("p.csv.gz", &b"\x1f\x8b"[..]), ("p.parquet", b"PAR1"), ("p.tsv", b"mean\t")]
    {
        folder.run(&format!("predict a.fit kiln-new.csv --out {name}"));
        assert!(folder.read(name).starts_with(start));
        assert_eq!(
            rvfl::Data::from_csv(folder.0.path().join(name)).unwrap().numbers("mean").unwrap(),
            means
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn out_treats_links_pipes_and_interruptions_as_other_commands_do() {
    let folder = Folder::new();
    let path = |name: &str| folder.0.path().join(name);
    folder.run(RIDGE);
    let expected = folder.run("predict a.fit kiln-new.csv");

    std::os::unix::fs::symlink("real.csv", path("link.csv")).unwrap();
    folder.run("predict a.fit kiln-new.csv --out link.csv");
    assert!(path("link.csv").is_symlink() && folder.read("real.csv") == expected.as_bytes());

    assert!(Command::new("mkfifo").arg(path("pipe")).status().unwrap().success());
    let mut writer = folder
        .command("predict a.fit kiln-new.csv --out pipe")
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    assert!(folder.read("pipe") == expected.as_bytes() && writer.wait().unwrap().success());

    fs::set_permissions(path("real.csv"), std::os::unix::fs::PermissionsExt::from_mode(0o444))
        .unwrap();
    for out in ["real.csv", "nowhere/a.fit"] {
        let output =
            folder.command(&format!("fit absent.csv --target y --out {out}")).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write"));
    }

    // The command opens its output before its table, so it has one by the time that the pipe opens.
    let files = || fs::read_dir(&folder.0).unwrap().count();
    let before = files();
    let mut waiting = folder.command("predict a.fit pipe --out new.csv").spawn().unwrap();
    let _feed = fs::File::create(path("pipe")).unwrap();
    waiting.kill().and_then(|()| waiting.wait()).unwrap();
    assert_eq!(files(), before);
}

#[cfg(unix)]
#[test]
fn updates_of_one_file_at_once_all_land() {
    let folder = Folder::new();
    let rows = folder.json("fit kiln.csv --target strength --model gaussian --out a.fit")["rows"]
        .as_u64()
        .unwrap();
    let start = || {
        folder.command("update a.fit kiln.csv --out a.fit").stdout(Stdio::null()).spawn().unwrap()
    };
    assert!([start(), start(), start()].iter_mut().all(|update| update.wait().unwrap().success()));
    assert_eq!(folder.json("summary a.fit")["rows"], 4 * rows);
}

#[test]
fn an_empty_row_keeps_its_place_and_odd_labels_are_shown_as_text() {
    let folder = Folder::new();
    let long = "w".repeat(70_000);
    folder.write("d.csv", &format!("g,t,y\n\x1b[2J,1,1\n{long},2,2\n,,\nx,3,4\n"));
    folder.write("m.rvfl", "data g; a[g] ~ Normal(0, 9); observe y ~ Normal(a[g], 1);");
    let summary = folder.run("fit d.csv --target y --model m.rvfl --out a.fit");
    assert!(summary.contains("a[\\u001b[2J]") && summary.len() < 2_000);
    let predictions = folder.run("predict a.fit d.csv");
    assert!(predictions.lines().count() == 5 && predictions.lines().nth(3) == Some(",,,,"));
    folder.write("new.csv", &format!("g\n\x1b[1m{long}\n"));
    let warnings = folder.command("predict a.fit new.csv").output().unwrap().stderr;
    assert!((100..2_000).contains(&warnings.len()) && !warnings.contains(&0x1b));
}

#[test]
fn draws_simulations_and_extra_columns_have_their_names() {
    let folder = Folder::new();
    let rows: String =
        (0..30).map(|row| format!("{row:03},g{},{}\n", row % 5, row % 5 + row % 3)).collect();
    folder.write("d.csv", &format!("id,g,y\n{rows}"));
    folder.write("new.csv", "id,mean\n007,=1+1\n");
    folder.write("m.rvfl", "data g; m ~ Normal(0, 5); a[g] ~ Normal(0, 1); let gap = a[\"g1\"] - a[\"g0\"]; observe y ~ Cauchy(m + a[g], 1);");
    let summary =
        folder.json("fit d.csv --target y --model m.rvfl --chains 2 --samples 100 --out a.fit");
    let names: Vec<&str> =
        summary["parameters"].as_object().unwrap().keys().map(String::as_str).collect();
    let draws = folder.run("draws a.fit --count 10");
    assert!(
        draws.starts_with(&format!("chain,draw,{}\n1,1,", names.join(",")))
            && draws.contains("\n2,5,")
    );

    let simulate = |line: &str| folder.run(&format!("simulate {line} --count 2"));
    assert!(
        simulate("a.fit d.csv").starts_with("draw_1,draw_2\n")
            && simulate("a.fit d.csv") != simulate("a.fit d.csv --seed 1")
    );
    folder.write("levels.csv", "g\ng0\ng1\n");
    assert_eq!(simulate("m.rvfl levels.csv").lines().count(), 3);

    let line = "predict a.fit new.csv --typical g --keep id,mean --quantiles 0.05,0.5 --exceeds -1";
    let Output { stdout, stderr, .. } = folder.command(line).output().unwrap();
    let (text, notes) = (String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap());
    assert!(
        text.starts_with("mean,sd,median,lower,upper,q0.05,q0.5,p_exceeds,id,input_mean\n,,"),
        "{text}{notes}"
    );
    assert!(
        text.ends_with(",007,'=1+1\n")
            && notes.contains("tails are too heavy")
            && !notes.contains("never saw")
    );
}

#[test]
fn rows_are_kept_only_when_asked_for() {
    let folder = Folder::new();
    let kept = |name: &str| folder.json(&format!("summary {name}"))["kept_rows"].as_u64().unwrap();
    folder.run("fit kiln.csv --target strength --model robust --out plain.fit");
    folder.run("fit kiln.csv --target strength --model robust --keep-rows --out kept.fit");
    folder.run("update plain.fit kiln-new.csv --out plain.fit");
    folder.run("update kept.fit kiln-new.csv --out kept.fit");
    assert_eq!([kept("plain.fit"), kept("kept.fit")], [0, 306]);

    // A table with no rows strips those of a fit in format 2, which can then still take more.
    folder.write("none.csv", "hours,strength\n");
    folder.run(&format!(
        "update {ROOT}/tests/fixtures/format-2/kept-rows.fit none.csv --no-kept-rows --out old.fit"
    ));
    assert_eq!(kept("old.fit"), 0);
    folder.run("update old.fit kiln-new.csv --out old.fit");
}

#[test]
fn scores_warn_as_predictions_do_and_figures_have_digits_enough() {
    let folder = Folder::new();
    let cases = format!("{ROOT}/tests/cases");
    folder.run(&format!("fit {cases}/strange_rows.csv --target y --out a.fit"));
    let scores = folder.json(&format!("score a.fit {cases}/strange_rows-new.csv"));
    assert_eq!(
        scores["warning_codes"],
        serde_json::json!(["extrapolation", "new-label", "shifted-input"])
    );

    let row = |i: usize| {
        format!("{},{}\n", i % 2, 101_326.0 + 0.02 * (i % 2) as f64 + 0.01 * (i % 7) as f64)
    };
    folder.write("pressure.csv", &format!("valve,y\n{}", (0..70).map(row).collect::<String>()));
    folder.run("fit pressure.csv --target y --model gaussian --out b.fit");
    let text = folder.run("effects b.fit pressure.csv --of valve");
    let figures: Vec<f64> =
        text.lines().last().unwrap().split_whitespace().map(|word| word.parse().unwrap()).collect();
    assert!(figures[2] < figures[1] && figures[1] < figures[3], "{text}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_failed_write_is_named_and_changes_nothing() {
    let folder = Folder::new();
    folder.run("fit kiln.csv --target strength --model gaussian --out a.fit");
    let before = folder.read("a.fit");
    for (line, name) in [
        ("update a.fit kiln-new.csv --out a.fit", "standard output"),
        ("predict a.fit kiln.csv --out /dev/full", "/dev/full"),
        ("report a.fit kiln.csv --out /dev/full", "/dev/full"),
    ] {
        let full = fs::File::options().write(true).open("/dev/full").unwrap();
        let output = folder.command(line).stdout(full).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(
            output.status.code() == Some(1) && message.contains(&format!("cannot write {name}")),
            "{message}"
        );
        assert_eq!(folder.read("a.fit"), before);
    }

    // A reader that has gone is no failure, so the rows are added.
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert!(
        folder
            .command("update a.fit kiln-new.csv --out a.fit")
            .stdout(writer)
            .output()
            .unwrap()
            .status
            .success()
    );
    assert_eq!(folder.json("summary a.fit")["rows"], 306);
}

#[test]
fn the_function_has_narrower_intervals_than_the_target_and_so_have_probabilities() {
    let folder = Folder::new();
    let width = |csv: String| {
        let cells: Vec<f64> =
            csv.lines().nth(1).unwrap().split(',').map(|cell| cell.parse().unwrap()).collect();
        cells[4] - cells[3]
    };
    folder.run("fit kiln.csv --target strength --effort quick --out a.fit");
    assert!(
        width(folder.run("predict a.fit kiln-new.csv --function"))
            < width(folder.run("predict a.fit kiln-new.csv"))
    );
    folder.run("fit kiln.csv --target clay --effort quick --weights hours --weight-kind sampling --out b.fit");
    let written = folder.run("predict b.fit kiln-new.csv --function");
    let heading: Vec<&str> = written.lines().next().unwrap().split(',').collect();
    assert_eq!(
        [heading[1], heading[2]],
        ["lower", "upper"].map(|end| format!("{}_{end}", heading[0]))
    );
    assert!(folder.run("score b.fit kiln-new.csv").contains("brier"));
}

#[test]
fn a_report_on_the_training_table_has_held_out_figures() {
    let folder = Folder::new();
    let summary: Value = serde_json::from_str(
        &folder.run("fit kiln.csv --target strength --model gaussian --out a.fit --json"),
    )
    .unwrap();
    let rmse = |table: &str| {
        folder.run(&format!("report a.fit {table} --out a.html"));
        let page = String::from_utf8(folder.read("a.html")).unwrap();
        let figure = page.split("<dt>rmse</dt><dd>").nth(1).unwrap().split('<').next().unwrap();
        (figure.parse::<f64>().unwrap(), page.contains("held out"))
    };
    let (figure, is_held_out) = rmse("kiln.csv");
    assert!(
        is_held_out
            && (figure / summary["held_out"]["features"].as_f64().unwrap() - 1.0).abs() < 1e-3
    );
    assert!(!rmse("kiln-new.csv").1);
}

#[test]
fn a_report_draws_a_series_with_its_components() {
    let folder = Folder::new();
    folder
        .write("walk.csv", &fs::read_to_string(format!("{ROOT}/tests/cases/wander.csv")).unwrap());
    folder.write("lag.rvfl", "time date; s ~ HalfNormal(2); observe y ~ Normal(lag(y), s);");
    for (model, has_level) in [("auto", true), ("lag.rvfl", false)] {
        folder.run(&format!("fit walk.csv --target y --model {model} --out a.fit"));
        folder.run("report a.fit walk.csv --out a.html");
        let page = String::from_utf8(folder.read("a.html")).unwrap();
        assert!(page.contains("The series") && page.contains("Autocorrelation of the residuals"));
        assert_eq!(page.contains("Component level"), has_level);
    }
}
