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
