//! Tables as people save them.

use crate::support::*;
use rvfl::{Data, Model, Reader};
use std::io::{Cursor, Write};

fn read(reader: Reader, text: impl AsRef<[u8]>) -> rvfl::Result<Data> {
    reader.read_from(Cursor::new(text.as_ref().to_vec()), "test.csv")
}

fn cells(data: &Data) -> Vec<Vec<String>> {
    data.names().into_iter().map(|name| data.labels(name).unwrap()).collect()
}

const CLEAN: &str = "size,town,price\n1.5,New York,1200.25\n,Oslo,-3\n2,Oslo,40\n";

#[test]
fn every_ordinary_spelling_gives_the_same_table() {
    let clean = read(Reader::new(), CLEAN).unwrap();
    assert_eq!(clean.numbers("price").unwrap(), [1200.25, -3.0, 40.0]);
    let variants = [
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN.replace(',', ", ").replace('\n', "\r"),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        format!("Sales report\nExported on May 1, 2024\n\n{}", CLEAN.replace('\n', "\n\n")),
        format!("Sales report,,,,\n,,,,\n{},,,,", CLEAN.replace('\n', ",,\n")),
        ",size,town,price\n0,1.5,New York,1200.25\n1,NaN,Oslo,-3.0\n2,2.0,Oslo,40.0".into(),
        "\"size\" \"town\" \"price\"\n\"1\" 1.5 \"New York\" 1200.25\n\"2\" NA \"Oslo\" -3\n\"3\" 2 \"Oslo\" 40\n".into(),
        " size   town       price\n 1.5  \"New York\"  1200.25\n ?    Oslo  -3.\n 2    Oslo  4e1".into(),
        "size,town,price\n1.5,New York,\"$1,200.25\"\nN/A,Oslo,-$3\n2, OSLO. ,$40\n".into(),
        "size;town;price\n1,5;New York;1.200,25\n;Oslo;−3\n2;Oslo;40\n".into(),
    ];
    for text in variants {
        let data = read(Reader::new(), &text).unwrap();
        assert_eq!((data.names(), cells(&data)), (clean.names(), cells(&clean)), "{text}");
    }
    let headless = read(Reader::new(), CLEAN.split_once('\n').unwrap().1).unwrap();
    assert_eq!((headless.names(), cells(&headless)), (vec!["1", "2", "3"], cells(&clean)));
    let utf16: Vec<u8> =
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(cells(&read(Reader::new(), utf16).unwrap()), cells(&clean));
    assert_eq!(
        cells(&read(Reader::new().na(["-200"]), CLEAN.replace("\n,", "\n-200.0,")).unwrap()),
        cells(&clean)
    );

    let file = tempfile::Builder::new().suffix(".csv.gz").tempfile().unwrap();
    flate2::write::GzEncoder::new(file.as_file(), Default::default())
        .write_all(CLEAN.as_bytes())
        .unwrap();
    assert_eq!(cells(&Data::from_csv(&file).unwrap()), cells(&clean));
}

#[test]
fn what_is_ambiguous_names_the_line_and_the_flag() {
    let cases: [(&[u8], [&str; 2]); 6] = [
        (b"a,y\r\n1,1\r\n\r\n2,2\r\noops,3\r\n4,4\r\n", ["line 5", "--na \"oops\""]),
        (b"a;y\n1,234;1\n5,678;2\n", ["`1,234`", "--decimal"]),
        (b"a,y\n5%,1\n0.07,2\n", ["line 3", "mixes units"]),
        (b"a,y\n1,1\n2,2\n3,3,3\n4,4\n", ["line 4", "3 fields"]),
        (b"a,y\nx,1\ncaf\xe9,2\n", ["line 3", "--encoding"]),
        (b"a,a,y\n1,2,3\n4,5,6\n", ["2 columns called `a`", "own name"]),
    ];
    for (text, expected) in cases {
        let message = read(Reader::new(), text)
            .and_then(|data| Model::preset("gaussian")?.fit(&data.target("y")?))
            .unwrap_err()
            .to_string();
        assert!(expected.iter().all(|part| message.contains(part)), "{message}");
    }
    assert_eq!(
        read(Reader::new().decimal(','), cases[1].0).unwrap().numbers("a").unwrap(),
        [1.234, 5.678]
    );
    assert_eq!(
        read(Reader::new().encoding("windows-1252"), cases[4].0).unwrap().labels("a").unwrap(),
        ["x", "café"]
    );
}

#[test]
fn dates_never_become_levels() {
    let data = read(
        Reader::new(),
        "iso,local,y\n1970-01-11,03/04/2024,1\n1970-01-01T12:00:00Z,04/04/2024,2\n",
    )
    .unwrap();
    assert_eq!(data.numbers("iso").unwrap(), [10.0, 0.5]);
    assert!(
        preset("gaussian", &data.target("y").unwrap()).warnings()[0].contains("left `local` out")
    );
}

#[test]
fn labels_match_at_prediction_whatever_their_case_or_type() {
    let training =
        read(Reader::new().text(["g"]), "g,y\nNorth,1\n07,5\n").unwrap().target("y").unwrap();
    let fit = fit("data g; a[g] ~ Flat(); observe y ~ Normal(a[g], 1);", &training);
    let predict =
        |text| fit.predict(&read(Reader::new(), text).unwrap()).unwrap().points().unwrap()[0];
    near(predict("G\n north \n"), 1.0, 1e-9);
    near(predict("g\n07\n"), 5.0, 1e-9);
}

/// The message that refuses the file, or its column `a`.
fn refusal(reader: Reader, text: impl AsRef<[u8]>) -> String {
    read(reader, text).and_then(|data| data.numbers("a")).unwrap_err().to_string()
}

fn column_a(reader: Reader, text: &str) -> Vec<f64> {
    read(reader, text).unwrap().numbers("a").unwrap()
}

/// What a fit to `training` makes of the column `a` in `new`.
fn as_fit_reads(reader: Reader, training: &str, new: &str) -> rvfl::Result<Vec<f64>> {
    let model = "data a; m ~ Normal(0, 1); let value = a + 0 * m; observe y ~ Normal(m, 1);";
    let fit = fit(model, &read(reader, training)?.target("y")?);
    rvfl::Fit::from_bytes(&fit.to_bytes())?
        .predict_value("value", &read(Reader::new(), new)?)?
        .points()
}

#[test]
fn a_stray_quote_is_an_error_with_its_line() {
    let filler = "1,x\n".repeat(300_000);
    for (before, after) in [("", "3,z\n"), ("", "3,\"z\"\n"), (&filler, &filler)] {
        let message = refusal(Reader::new(), format!("a,b\n1,x\n{before}2,\"y\n{after}"));
        assert!(
            message.contains(&format!("line {} of", 3 + before.len() / 4))
                && message.contains("quote"),
            "{message}"
        );
    }
    let data = read(Reader::new(), "a,b\n1,5\" nail\n2,\"two\nlines, \"\"quoted\"\"\"\n").unwrap();
    assert_eq!(data.labels("b").unwrap(), ["5\" nail", "two\nlines, \"quoted\""]);
}

#[test]
fn pieces_of_a_long_file_join_up_whatever_falls_on_their_edges() {
    let rows = 250_000;
    let text: String =
        (0..rows).map(|row| format!("{row},\"é{}\r\n,\"\"\"\r\n", row % 7)).collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("a,b\r\n{text}")).unwrap();
    for data in [Reader::new().read(&file), Reader::new().stream(&file)].map(Result::unwrap) {
        assert!(data.numbers("a").unwrap().into_iter().eq((0..rows).map(f64::from)));
        assert!(
            data.labels("b")
                .unwrap()
                .into_iter()
                .eq((0..rows).map(|row| format!("é{}\n,\"", row % 7)))
        );
    }
}

#[test]
fn a_point_that_may_group_thousands_follows_the_file_or_the_fit() {
    assert!(refusal(Reader::new(), "a;y\n1.250;1\n746;2\n").contains("--decimal"));
    assert_eq!(column_a(Reader::new(), "a,y\n1.250,1\n746,2\n"), [1.25, 746.0]);
    assert_eq!(column_a(Reader::new(), "a;y\n1.250;0.5\n746;2\n"), [1.25, 746.0]);
    let german = "a;y\n2.357;1,5\n746;2\n";
    assert_eq!(as_fit_reads(Reader::new(), german, "a;b\n1.250;10\n").unwrap(), [1250.0]);
    assert_eq!(as_fit_reads(Reader::new(), german, "a\n1.250\n").unwrap(), [1250.0]);
    assert_eq!(as_fit_reads(Reader::new(), german, "a,b\n1.250,0.5\n").unwrap(), [1.25]);
    assert!(as_fit_reads(Reader::new(), german, "a,b\n1.250,10\n").is_err());
    assert_eq!(
        as_fit_reads(Reader::new(), "a,y\n2.5,1\n7,2\n", "a;b\n1.250;10\n").unwrap(),
        [1.25]
    );
}

#[test]
fn a_per_cent_is_a_fraction_and_is_not_mixed_with_points() {
    let signed = "a,y\n40%,1\n12.5%,2\n";
    assert_eq!(column_a(Reader::new(), signed), [0.4, 0.125]);
    assert_eq!(as_fit_reads(Reader::new(), signed, "a\n0.5\n").unwrap(), [0.5]);
    assert_eq!(as_fit_reads(Reader::new(), "a,y\n0.4,1\n0.1,2\n", "a\n50%\n").unwrap(), [0.5]);
    for (training, new) in [(signed, "a\n50\n"), ("a,y\n40,1\n10,2\n", "a\n50%\n")] {
        assert!(
            as_fit_reads(Reader::new(), training, new)
                .unwrap_err()
                .to_string()
                .contains("per cent")
        );
    }
}

#[test]
fn a_fit_remembers_units_dates_and_codes_for_missing() {
    let weighed: String = (0..20).map(|row| format!("{row}.5 kg,1\n")).collect();
    let weighed = format!("a,y\n{weighed}");
    assert_eq!(as_fit_reads(Reader::new(), &weighed, "a\n3 kg\n").unwrap(), [3.0]);
    assert!(as_fit_reads(Reader::new(), &weighed, "a\n3 lb\n").is_err());
    assert!(refusal(Reader::new(), format!("{weighed}2.5 lb,1\n")).contains("mixes units"));
    assert_eq!(
        as_fit_reads(Reader::new(), "a,y\n1/31/1970,1\n1/2/1970,2\n", "a\n2/1/1970\n").unwrap(),
        [31.0]
    );
    assert!(
        as_fit_reads(Reader::new(), "a,y\n2024-01-31,1\n2024-01-02,2\n", "a\n45300\n").is_err()
    );
    let coded = as_fit_reads(Reader::new().na(["-200"]), "a,y\n1,1\n2,2\n", "a\n-200\n");
    assert_eq!(coded.unwrap_err().kind(), rvfl::ErrorKind::MissingValue);

    let grouped = fit(
        "data a; m[a] ~ Normal(0, 1); observe y ~ Normal(m[a], 1);",
        &read(Reader::new(), &weighed).unwrap().target("y").unwrap(),
    );
    assert!(grouped.summary().parameter("m[3.5 kg]").is_some());
}

#[test]
fn dates_are_read_where_they_have_one_reading() {
    for cells in [
        ["31.03.2024", "01.04.2024"],
        ["3/31/2024", "4/1/2024 12:00 AM"],
        ["31 Mar 2024", "1 April 2024 00:00"],
        ["\"Mar 31, 2024\"", "Apr-2024"],
        ["2024/03/31", "2024/04/01"],
        ["31-Mar-24", "2024-04-01"],
    ] {
        assert_eq!(
            column_a(Reader::new(), &format!("a,y\n{},1\n{},2\n", cells[0], cells[1])),
            [19813.0, 19814.0]
        );
    }
    let unclear = "a,y\n01/04/2024,1\n02/04/2024,2\n";
    assert!(refusal(Reader::new(), unclear).contains("--dates"));
    assert_eq!(
        column_a(Reader::new().dates(rvfl::DateOrder::DayMonthYear), unclear),
        [19814.0, 19815.0]
    );

    let rows: String = (1..=28).map(|day| format!("{day}.02.2024,{},{day}\n", day % 3)).collect();
    let data = read(Reader::new(), format!("day,t,y\n{rows}")).unwrap().target("y").unwrap();
    assert!(preset("gaussian", &data).columns().contains(&"day"));
    assert_eq!(preset("ridge", &data).columns(), ["t"]);
}

#[test]
fn totals_are_left_out_with_a_note() {
    let rows = "x,10,1.5\nz,20,2.5\nx,15,3\nz,12,2\nx,13,1\n";
    for footer in ["Total,70,10\n", ",70,10\n", "Grand total,,10\nAverage,14,2\n"] {
        let data = read(Reader::new(), format!("g,a,y\n{rows}{footer}")).unwrap();
        assert!(data.rows().unwrap() == 5 && data.notes()[0].contains("line 7"), "{footer}");
    }
    let data = read(
        Reader::new(),
        format!("g,a,y\n{rows}Subtotal,70,10\n{rows}Subtotal,70,10\nTotal,140,20\n"),
    )
    .unwrap();
    assert_eq!(data.skipped_rows().unwrap(), [0, 0, 0, 0, 0, 1, 0, 0, 0, 0]);
    assert_eq!(column_a(Reader::new(), "a,y\n1,5\n2,6\n3,7\nTotal,18\n"), [1.0, 2.0, 3.0]);

    let stations = "brand,a\nShell,1\nBP,2\nTotal,3\nBP,4\nTotal,1\nShell,2\nTotal,2\nBP,1\n";
    assert_eq!(column_a(Reader::new(), stations).len(), 8);
    let doubling: String =
        (0..12).map(|power| format!("{},{}\n", 1 << power, 3 << power)).collect();
    assert_eq!(column_a(Reader::new(), &format!("a,y\n{doubling}")).len(), 12);
    assert_eq!(column_a(Reader::new(), &format!("g,a,y\n{rows}Total,14,3\n")).len(), 6);
}

#[test]
fn the_label_na_has_a_note_and_can_be_kept() {
    let text = "region,y\nEU,1\nNA,2\n";
    assert!(read(Reader::new(), text).unwrap().notes()[0].contains("--keep-na"));
    assert_eq!(
        read(Reader::new().keep_na(true), text).unwrap().labels("region").unwrap(),
        ["EU", "NA"]
    );
}

#[test]
fn bytes_must_be_valid_in_their_encoding() {
    let latin = b"a,y\nx,1\ncaf\xe9,2\n";
    assert_eq!(
        read(Reader::new().encoding("latin-1"), latin).unwrap().labels("a").unwrap(),
        ["x", "café"]
    );
    for encoding in ["utf-8", "shift_jis"] {
        assert!(refusal(Reader::new().encoding(encoding), latin).contains("line 3"));
    }
    assert!(refusal(Reader::new(), [b"\xef\xbb\xbf", &latin[..]].concat()).contains("line 3"));
}
