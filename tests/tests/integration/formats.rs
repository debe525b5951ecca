//! Parquet, Arrow and Excel keep their types, and agree with CSV.

use crate::support::*;
use arrow_array::types::Int32Type;
use arrow_array::*;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use proptest::prelude::*;
use rust_xlsxwriter::{ExcelDateTime, Format, Formula, Workbook, Worksheet};
use rvfl::{Data, Model, Reader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub fn batch(columns: Vec<(&str, ArrayRef)>) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

pub fn write_parquet(path: &Path, batch: &RecordBatch, compression: Compression) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    let properties = WriterProperties::builder()
        .set_compression(compression)
        .set_max_row_group_row_count(Some(2));
    let file = std::fs::File::create(path).unwrap();
    let mut writer =
        parquet::arrow::ArrowWriter::try_new(file, batch.schema(), Some(properties.build()))
            .unwrap();
    writer.write(batch).unwrap();
    writer.close().unwrap();
}

fn refusal<T: std::fmt::Debug>(result: rvfl::Result<T>) -> String {
    result.unwrap_err().to_string()
}

#[test]
fn parquet_keeps_its_own_types_and_values() {
    let decimals = Decimal128Array::from(vec![Some(5), Some(-25), None])
        .with_precision_and_scale(9, 3)
        .unwrap();
    let batch = batch(vec![
        ("code", Arc::new(StringArray::from(vec!["01", "1", "NA"]))),
        ("huge", Arc::new(Float64Array::from(vec![1e15, 2e15, 3e17]))),
        ("decimal", Arc::new(decimals)),
        ("wait", Arc::new(DurationMillisecondArray::from(vec![43_200_000, 0, -86_400_000]))),
        ("late", Arc::new(StringArray::from(vec![None, None, Some("x")]))),
        ("id", Arc::new(Int64Array::from(vec![i64::MAX, i64::MAX - 1, 3]))),
        (
            "when",
            Arc::new(
                TimestampNanosecondArray::from(vec![0, 43_200_000_000_000, 0]).with_timezone("UTC"),
            ),
        ),
        ("kind", Arc::new(["b", "a", "b"].into_iter().collect::<DictionaryArray<Int32Type>>())),
        ("forever", Arc::new(Date32Array::from(vec![0, i32::MAX, 1]))),
        (
            "list",
            Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(vec![Some([Some(1)]); 3])),
        ),
    ]);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.parquet");
    let codecs = [
        Compression::LZ4_RAW,
        Compression::SNAPPY,
        Compression::BROTLI(Default::default()),
        Compression::ZSTD(Default::default()),
        Compression::GZIP(Default::default()),
    ];
    let files = codecs.map(|codec| {
        write_parquet(&path, &batch, codec);
        Reader::new().read(&path).unwrap()
    });
    for data in
        files.into_iter().chain([Data::from_arrow([batch.slice(0, 2), batch.slice(2, 1)]).unwrap()])
    {
        assert_eq!(data.labels("code").unwrap(), ["01", "1", "NA"]);
        assert_eq!(data.numbers("huge").unwrap(), [1e15, 2e15, 3e17]);
        assert_eq!(data.labels("decimal").unwrap(), ["0.005", "-0.025", ""]);
        assert_eq!(data.numbers("wait").unwrap(), [0.5, 0.0, -1.0]);
        assert_eq!(data.labels("late").unwrap(), ["", "", "x"]);
        assert_eq!(data.labels("id").unwrap(), ["9223372036854775807", "9223372036854775806", "3"]);
        assert_eq!(
            data.cells("when").unwrap(),
            ["1970-01-01T00:00:00+00:00", "1970-01-01T12:00:00+00:00", "1970-01-01T00:00:00+00:00"]
        );
        assert_eq!(data.labels("kind").unwrap(), ["b", "a", "b"]);
        assert!(refusal(data.numbers("forever")).contains("infinite in row 2"));
        assert!(refusal(data.numbers("list")).contains("--ignore"));
    }
}

#[test]
fn a_folder_of_parts_is_one_table() {
    let folder = tempfile::tempdir().unwrap();
    let column =
        |name, values: &[f64]| (name, Arc::new(Float64Array::from(values.to_vec())) as ArrayRef);
    let write = |name: &str, columns| {
        write_parquet(&folder.path().join(name), &batch(columns), Compression::SNAPPY)
    };
    write("year=2023/part.2.parquet", vec![column("t", &[1.0, 2.0]), column("y", &[5.0, 6.0])]);
    write("year=2023/part.10.parquet", vec![column("y", &[7.0]), column("t", &[3.0])]);
    write("year=2024/part.0.parquet", vec![column("t", &[4.0]), column("y", &[8.0])]);
    std::fs::write(folder.path().join("_SUCCESS"), "").unwrap();
    for data in [Reader::new().read(&folder), Reader::new().stream(&folder)].map(Result::unwrap) {
        assert_eq!(data.numbers("t").unwrap(), [1.0, 2.0, 3.0, 4.0]);
        assert_eq!(data.numbers("year").unwrap(), [2023.0, 2023.0, 2023.0, 2024.0]);
    }
    write(
        "year=2025/part.0.parquet",
        vec![("t", Arc::new(StringArray::from(vec!["5"]))), column("y", &[9.0])],
    );
    assert!(
        refusal(Reader::new().read(&folder).unwrap().numbers("t")).contains("changes its type")
    );
    write("year=2025/part.0.parquet", vec![column("y", &[9.0])]);
    assert!(refusal(Reader::new().read(&folder)).contains("no column `t`"));
}

type Change<'a> = &'a dyn Fn(&mut Worksheet);

/// A table in rows 2 to 6, then changed, beside a hidden sheet.
fn workbook(change: impl FnOnce(&mut Worksheet)) -> rvfl::Result<Data> {
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet();
    sheet.write_row(1, 0, ["site", "t", "y"]).unwrap();
    sheet.write_column(2, 0, ["01", "1", "02", "02"]).unwrap();
    sheet.write_column_matrix(2, 1, [[1.25, 2.5, 3e15, 4.125], [1.0, 3.0, 2.0, 5.0]]).unwrap();
    change(sheet);
    workbook.add_worksheet().set_hidden(true).write(0, 0, "lookup").unwrap();
    let file = tempfile::NamedTempFile::with_suffix(".xlsx").unwrap();
    workbook.save(&file).unwrap();
    Reader::new().read(&file)
}

#[test]
fn a_workbook_gives_its_visible_table_or_names_the_cell() {
    let plain = Format::new();
    let harmless: [Change; 5] = [
        &|_| (),
        &|sheet| _ = sheet.merge_range(0, 1, 0, 2, "Measured", &plain),
        &|sheet| {
            _ = sheet
                .merge_range(0, 0, 1, 0, "site", &plain)
                .unwrap()
                .merge_range(0, 1, 0, 2, "Measured", &plain)
        },
        &|sheet| _ = sheet.merge_range(4, 0, 5, 0, "02", &plain),
        &|sheet| _ = sheet.write_formula(3, 1, Formula::new("=B3*2").set_result("2.5")),
    ];
    for change in harmless {
        let data = workbook(change).unwrap();
        assert_eq!(data.names(), ["site", "t", "y"]);
        assert_eq!(data.labels("site").unwrap(), ["01", "1", "02", "02"]);
        assert_eq!(data.numbers("t").unwrap(), [1.25, 2.5, 3e15, 4.125]);
    }
    let faulty: [(Change, &str); 7] = [
        (
            &|sheet| {
                _ = sheet.write_with_format(
                    3,
                    1,
                    -18_171,
                    &Format::new().set_num_format("yyyy-mm-dd"),
                )
            },
            "cell B4 has a date before",
        ),
        (
            &|sheet| {
                _ = sheet.write_with_format(3, 1, 45_413, &Format::new().set_num_format("d-mmm"))
            },
            "`2024-05-01`",
        ),
        (
            &|sheet| _ = sheet.write_formula(3, 1, Formula::new("=1/0").set_result("#SPILL!")),
            "cell B4 shows `#SPILL!`",
        ),
        (
            &|sheet| _ = sheet.write_formula(3, 1, "=B3*2").unwrap().write_formula(4, 1, "=B4*2"),
            "cell B4 has a formula",
        ),
        (&|sheet| _ = sheet.merge_range(3, 0, 3, 1, "x", &plain), "cell A4 is merged"),
        (&|sheet| _ = sheet.write(1_048_575, 0, "x"), "cell A1048576"),
        (&|sheet| _ = sheet.write(1_048_575, 16_383, "x"), "XFD1048576"),
    ];
    for (change, expected) in faulty {
        let message = refusal(workbook(change).and_then(|data| data.numbers("t")));
        assert!(message.contains(expected), "{message}");
    }
}

#[derive(Debug, Clone, Copy)]
enum Kind {
    Float,
    Huge,
    Integer,
    PerCent,
    Label,
    Truth,
    Date,
    Instant,
}

const KINDS: [Kind; 8] = [
    Kind::Float,
    Kind::Huge,
    Kind::Integer,
    Kind::PerCent,
    Kind::Label,
    Kind::Truth,
    Kind::Date,
    Kind::Instant,
];

/// Writes cells made from these counts to a worksheet's column, and returns them for CSV and Parquet.
fn column(
    kind: Kind,
    counts: &[Option<u16>],
    sheet: &mut Worksheet,
    at: u16,
) -> (Vec<String>, ArrayRef) {
    const LABELS: [&str; 4] = ["north", "Köln, West", "a \"b\"", "two\nlines"];
    let float = |count: u16| match kind {
        Kind::Huge => f64::from(count) * 1.5e15 + 1e15,
        Kind::PerCent => f64::from(count) / 1e3,
        Kind::Integer => f64::from(count) - 50.0,
        _ => (f64::from(count) - 300.0) / 7.0,
    };
    let label = |count: u16| LABELS[usize::from(count % 4)];
    let mut texts = vec![String::new(); counts.len()];
    for (row, count) in (1..).zip(counts).filter_map(|(row, count)| Some((row, (*count)?))) {
        let (day, hour) =
            (1 + count % 28, if matches!(kind, Kind::Instant) { count % 24 } else { 0 });
        let formatted = |code| Format::new().set_num_format(code);
        let (text, written) = match kind {
            Kind::Float | Kind::Huge | Kind::Integer => {
                (format!("{:?}", float(count)), sheet.write(row, at, float(count)))
            }
            Kind::PerCent => (
                format!("{}%", f64::from(count) / 10.0),
                sheet.write_with_format(row, at, float(count), &formatted("0.0%")),
            ),
            Kind::Label => (
                format!("\"{}\"", label(count).replace('"', "\"\"")),
                sheet.write(row, at, label(count)),
            ),
            Kind::Truth => ((count % 2 == 0).to_string(), sheet.write(row, at, count % 2 == 0)),
            Kind::Date | Kind::Instant => {
                let text = format!("1971-01-{day:02}T{hour:02}:00:00");
                let time = ExcelDateTime::parse_from_str(&text).unwrap();
                (text, sheet.write_with_format(row, at, &time, &formatted("yyyy-mm-dd hh:mm")))
            }
        };
        written.unwrap();
        texts[row as usize - 1] = text;
    }
    let day = |count: u16| 365 + i32::from(count % 28);
    let counts = counts.iter().copied();
    let array: ArrayRef = match kind {
        Kind::Float | Kind::Huge | Kind::PerCent => {
            Arc::new(counts.map(|own| own.map(float)).collect::<Float64Array>())
        }
        Kind::Integer => {
            Arc::new(counts.map(|own| Some(float(own?) as i64)).collect::<Int64Array>())
        }
        Kind::Label => Arc::new(counts.map(|own| own.map(label)).collect::<StringArray>()),
        Kind::Truth => Arc::new(counts.map(|own| Some(own? % 2 == 0)).collect::<BooleanArray>()),
        Kind::Date => Arc::new(counts.map(|own| own.map(day)).collect::<Date32Array>()),
        Kind::Instant => {
            let microseconds =
                |count: u16| (24 * i64::from(day(count)) + i64::from(count % 24)) * 3_600_000_000;
            Arc::new(counts.map(|own| own.map(microseconds)).collect::<TimestampMicrosecondArray>())
        }
    };
    (texts, array)
}

fn three_files(folder: &Path, columns: &[(Kind, Vec<Option<u16>>)]) -> [PathBuf; 3] {
    let paths = ["t.csv", "t.xlsx", "t.parquet"].map(|name| folder.join(name));
    let names: Vec<String> = (0..columns.len()).map(|column| format!("c{column}")).collect();
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet().write_row(0, 0, &names).unwrap();
    let (texts, arrays): (Vec<_>, Vec<_>) = columns
        .iter()
        .zip(0..)
        .map(|((kind, counts), at)| column(*kind, counts, sheet, at))
        .unzip();
    let line =
        |row: usize| texts.iter().map(|own| own[row].as_str()).collect::<Vec<_>>().join(",") + "\n";
    std::fs::write(
        &paths[0],
        names.join(",") + "\n" + &(0..texts[0].len()).map(line).collect::<String>(),
    )
    .unwrap();
    workbook.save(&paths[1]).unwrap();
    write_parquet(
        &paths[2],
        &batch(names.iter().map(String::as_str).zip(arrays).collect()),
        Compression::SNAPPY,
    );
    paths
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: proptest::test_runner::RngSeed::Fixed(0), failure_persistence: None, ..Default::default() })]

    #[test]
    fn one_table_gives_one_fit_in_every_format(
        target in prop::collection::vec((0..1000_u16).prop_map(Some), 25),
        inputs in prop::collection::vec((prop::sample::select(&KINDS[..]), prop::collection::vec(prop::option::weighted(0.9, 0..1000_u16), 25)), 1..6),
    ) {
        let folder = tempfile::tempdir().unwrap();
        let paths = three_files(folder.path(), &[vec![(Kind::Float, target)], inputs].concat());
        let tables = paths.map(|path| Reader::new().read(path).unwrap().target("c0").unwrap());
        let model = Model::preset("gaussian").unwrap();
        let fits = tables.each_ref().map(|data| model.fit(data).unwrap());
        let expected = fits[0].predict(&tables[0]).unwrap();
        for (fit, data) in fits.iter().flat_map(|fit| tables.iter().map(move |data| (fit, data))) {
            let found = fit.predict(data).unwrap();
            prop_assert_eq!((found.means(), found.sds()), (expected.means(), expected.sds()));
        }
    }
}

#[test]
fn labels_from_a_typed_file_are_found_in_text() {
    let batch = batch(vec![
        ("g", Arc::new(StringArray::from(vec!["01", "1", "NA", "a", "A"]))),
        ("y", Arc::new(Float64Array::from(vec![1.0, 2.0, 3.0, 4.0, 5.0]))),
    ]);
    let fit = fit(
        "data g; a[g] ~ Flat(); observe y ~ Normal(a[g], 1);",
        &Data::from_arrow([batch]).unwrap().target("y").unwrap(),
    );
    for (text, expected) in [("g\n1\n01\nNA\n", &[2.0, 1.0, 3.0][..]), ("g\nA\na\n", &[5.0, 4.0])] {
        let new = Reader::new().read_from(text.as_bytes(), "new").unwrap();
        let points = fit.predict(&new).unwrap().points().unwrap();
        assert_eq!(points.iter().map(|own| own.round()).collect::<Vec<_>>(), expected);
    }
}
