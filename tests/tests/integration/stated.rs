//! What a source states is carried through: an order of labels, a time zone, an index, a precision, a cell's type.

use crate::formats::{batch, write_parquet};
use crate::support::*;
use arrow_array::types::Int8Type;
use arrow_array::*;
use arrow_schema::{Field, Schema};
use parquet::basic::Compression;
use rvfl::{Data, Effects, Fit, Reader};
use std::io::Write;
use std::sync::Arc;

fn floats(values: impl IntoIterator<Item = f64>) -> ArrayRef {
    Arc::new(Float64Array::from_iter_values(values))
}

/// With the last column as an ordered dictionary of these categories.
fn with_ordered(
    others: Vec<(&str, ArrayRef)>,
    name: &str,
    categories: ArrayRef,
    codes: Vec<i8>,
) -> Data {
    let ordered: ArrayRef = Arc::new(DictionaryArray::<Int8Type>::new(codes.into(), categories));
    let mut fields: Vec<Field> = others
        .iter()
        .map(|(name, array)| Field::new(*name, array.data_type().clone(), true))
        .collect();
    fields.push(Field::new(name, ordered.data_type().clone(), true).with_dict_is_ordered(true));
    let arrays = others.into_iter().map(|(_, array)| array).chain([ordered]).collect();
    Data::from_arrow([RecordBatch::try_new(Schema::new(fields).into(), arrays).unwrap()])
        .unwrap()
        .target("y")
        .unwrap()
}

#[test]
fn an_ordered_target_keeps_its_order() {
    let grades = case("grades");
    let code = |label: String| {
        ["low", "medium", "high"].iter().position(|known| *known == label).unwrap() as i8
    };
    let codes: Vec<i8> = grades.labels("y").unwrap().into_iter().map(code).collect();
    let all_categories: [ArrayRef; 2] = [
        Arc::new(StringArray::from(vec!["low", "medium", "high", "unused"])),
        Arc::new(Int64Array::from(vec![3, 1, 2])),
    ];
    for categories in all_categories {
        let data = with_ordered(
            vec![("dose", floats(grades.numbers("dose").unwrap()))],
            "y",
            categories,
            codes.clone(),
        );
        let fit = fit(&case_model("grades"), &data);
        has_moments(&fit, "b", 0.97, 0.11);
        assert!(fit.classes() == ["low", "medium", "high"] || fit.classes() == ["3", "1", "2"]);
        assert_eq!(preset("ordinal", &data).classes(), fit.classes());
    }
}

#[test]
fn so_does_an_ordered_input() {
    let doses = Arc::new(StringArray::from(vec!["none", "low", "high"]));
    let data = with_ordered(vec![("y", floats([5.0, 1.0, 2.0]))], "dose", doses, vec![2, 0, 1]);
    let fit = fit("let t = terms(x); b[t] ~ Flat(); observe y ~ Normal(dot(t, b), 1);", &data);
    assert_eq!(names(&fit), ["b[Intercept]", "b[dose=low]", "b[dose=high]"]);
    let effects = Effects::new().of("dose", &fit, &data).unwrap().effects;
    assert_eq!(
        effects.iter().map(|effect| &*effect.label).collect::<Vec<_>>(),
        ["none", "low", "high"]
    );
}

#[test]
#[ignore = "slow"]
fn habits_follow_the_local_clock_when_it_changes() {
    let fit = Fit::from_bytes(&preset("auto", &case("clocks")).to_bytes()).unwrap();
    let rmse = fit.score(&case("clocks-new"), 0.9).unwrap().rmse.unwrap();
    assert!(rmse < 1.9, "{rmse}");
}

/// A fit whose prediction is the hour of 1 July 2025 at which it reads a time.
fn clock(times: &Data) -> impl Fn(&Data) -> rvfl::Result<f64> + use<> {
    let source =
        "data at; m ~ Normal(0, 1e-9); let hour = 24 * (at - 20270) + m; observe y ~ Normal(m, 1);";
    let fit = Fit::from_bytes(&fit(source, times).to_bytes()).unwrap();
    move |new| Ok((fit.predict_value("hour", new)?.points()?[0] * 1e3).round() / 1e3)
}

fn written(times: &[&str]) -> Data {
    from_text(&format!(
        "at,y\n{}",
        times.iter().map(|time| format!("{time},0\n")).collect::<String>()
    ))
}

/// Noon in UTC on 1 July 2025.
fn noon_in(zone: &str) -> Data {
    let times = TimestampSecondArray::from(vec![20_270 * 86_400 + 12 * 3_600]).with_timezone(zone);
    Data::from_arrow([batch(vec![("at", Arc::new(times)), ("y", floats([0.0]))])])
        .unwrap()
        .target("y")
        .unwrap()
}

#[test]
fn a_fit_remembers_its_zone() {
    let [naive, utc, summer, tokyo] = [
        "2025-07-01T12:00",
        "2025-07-01T12:00Z",
        "2025-07-01T14:00+02:00",
        "2025-07-01T21:00+09:00",
    ]
    .map(|time| written(&[time]));
    let berlin = clock(&noon_in("Europe/Berlin"));
    for same_instant in [&utc, &summer, &tokyo, &noon_in("America/New_York"), &noon_in("+05:30")] {
        assert_eq!(berlin(same_instant).unwrap(), 14.0);
        assert_eq!(clock(&utc)(same_instant).unwrap(), 12.0);
    }
    assert_eq!(berlin(&naive).unwrap(), 12.0);
    assert_eq!(clock(&naive)(&tokyo).unwrap(), 21.0);

    // Offsets alone do not say when the clocks change.
    let winter = clock(&written(&["2025-01-01T12:00+01:00"]));
    assert_eq!([winter(&summer).unwrap(), winter(&tokyo).unwrap()], [14.0, 13.0]);
    let both = clock(&written(&["2025-01-01T12:00+01:00", "2025-06-01T12:00+02:00"]));
    assert_eq!([both(&noon_in("Europe/Berlin")).unwrap(), both(&naive).unwrap()], [14.0, 12.0]);
    let refusal = both(&utc).unwrap_err().to_string();
    assert!(
        refusal.contains("`at` has times at +00:00") && refusal.contains("+01:00 and +02:00"),
        "{refusal}"
    );
    assert!(
        noon_in("Mars/Olympus")
            .numbers("at")
            .unwrap_err()
            .to_string()
            .contains("unknown time zone")
    );
}

#[test]
fn a_stored_index_is_no_input_unless_it_is_named() {
    for (name, metadata) in [
        ("__null_dask_index__", "{}"),
        ("__index_level_0__", "{}"),
        ("id", r#"{"index_columns": ["id"]}"#),
    ] {
        let rows = batch(vec![
            (name, floats([0.0, 1.0, 2.0])),
            ("t", floats([1.0, 5.0, 2.0])),
            ("y", floats([1.0, 2.0, 3.0])),
        ]);
        let schema = Schema::new_with_metadata(
            rows.schema().fields().clone(),
            [("pandas".to_owned(), metadata.to_owned())]
                .into_iter()
                .collect::<std::collections::HashMap<_, _>>(),
        );
        let file = tempfile::NamedTempFile::with_suffix(".parquet").unwrap();
        write_parquet(file.path(), &rows.with_schema(schema.into()).unwrap(), Compression::SNAPPY);
        let data = Reader::new().read(&file).unwrap().target("y").unwrap();
        assert_eq!(
            fit("let h = linear(x); b[h] ~ Normal(0, 1); observe y ~ Normal(dot(h, b), 1);", &data)
                .columns(),
            ["t"]
        );
        let named = fit(
            &format!(
                "data i = \"{name}\"; a ~ Flat(); b ~ Flat(); observe y ~ Normal(a + b * i, 1);"
            ),
            &data,
        );
        near(parameter(&named, "b").mean, 1.0, 1e-9);
    }
}

#[test]
fn dates_in_the_names_of_folders_are_dates() {
    let folder = tempfile::tempdir().unwrap();
    for day in ["1970-01-03", "1970-01-04 12%3A00%3A00"] {
        write_parquet(
            &folder.path().join(format!("day={day}/part.parquet")),
            &batch(vec![("y", floats([1.0]))]),
            Compression::SNAPPY,
        );
    }
    let data = Reader::new().read(folder.path()).unwrap();
    assert!(data.is_date("day").unwrap());
    assert_eq!(data.numbers("day").unwrap(), [2.0, 3.5]);
}

#[test]
fn narrow_floats_are_read_by_their_digits() {
    let texts = ["0.1", "0.3", "-2.5e-7", "16777216", "1234.567", "3.4e38"];
    let singles = texts.iter().map(|text| text.parse::<f32>().ok()).chain([Some(f32::NAN), None]);
    let data =
        Data::from_arrow([batch(vec![("dose", Arc::new(singles.collect::<Float32Array>()))])])
            .unwrap();
    let found = data.numbers("dose").unwrap();
    assert_eq!(found[..6], texts.map(|text| text.parse::<f64>().unwrap()));
    assert!(found[6].is_nan() && found[7].is_nan());

    type Half = <types::Float16Type as ArrowPrimitiveType>::Native;
    let halves = Float16Array::from_iter_values([0.1, 0.3, 2048.0].map(Half::from_f64));
    assert_eq!(
        Data::from_arrow([batch(vec![("dose", Arc::new(halves))])])
            .unwrap()
            .numbers("dose")
            .unwrap(),
        [0.1, 0.3, 2048.0]
    );
}

/// An OpenDocument spreadsheet with the columns `site`, `t` and `y`, and these cells in its rows.
fn open_document(rows: &[&str]) -> rvfl::Result<Data> {
    let heading: String = ["site", "t", "y"].map(text_cell).concat();
    let rows: String = [&heading[..]]
        .iter()
        .chain(rows)
        .map(|cells| format!("<table:table-row>{cells}</table:table-row>"))
        .collect();
    let content = format!(
        r#"<office:document-content><office:body><office:spreadsheet><table:table table:name="A &amp; B">
        <table:table-row table:number-rows-repeated="2"><table:table-cell/></table:table-row>{rows}
        </table:table></office:spreadsheet></office:body></office:document-content>"#
    );
    let file = tempfile::NamedTempFile::with_suffix(".ods").unwrap();
    let mut archive = zip::ZipWriter::new(file.reopen().unwrap());
    for (name, text) in [
        ("mimetype", "application/vnd.oasis.opendocument.spreadsheet"),
        ("META-INF/manifest.xml", "<manifest:manifest/>"),
        ("content.xml", &content),
    ] {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    archive.finish().unwrap();
    Reader::new().read(&file)
}

fn text_cell(text: &str) -> String {
    format!(
        r#"<table:table-cell office:value-type="string"><text:p>{text}</text:p></table:table-cell>"#
    )
}

#[test]
fn an_open_document_is_read_as_a_workbook_is() {
    const ONE: &str = r#"<table:table-cell office:value-type="float" office:value="1"/>"#;
    const COVERED: &str = "<table:covered-table-cell/>";
    let cell = |kind: &str, value: &str| {
        format!(r#"<table:table-cell office:value-type="{kind}" office:{kind}-value="{value}"/>"#)
    };
    let spanning = |direction: &str, cell: &str| {
        cell.replacen("cell ", &format!(r#"cell table:number-{direction}-spanned="2" "#), 1)
    };
    let (north, south) = (text_cell("north"), text_cell("south"));
    let read = |[first, second]: [String; 2]| {
        open_document(&[&format!("{north}{first}{ONE}"), &format!("{south}{second}{ONE}")])
    };

    let merged = open_document(&[
        &format!("{}{ONE}{ONE}", spanning("rows", &north)),
        &format!("{COVERED}{ONE}{ONE}"),
    ]);
    assert_eq!(merged.unwrap().labels("site").unwrap(), ["north", "north"]);
    let times = read([cell("time", "PT06H00M00S"), cell("time", "PT36H00M00S")]).unwrap();
    assert_eq!(times.numbers("t").unwrap(), [0.25, 1.5]);
    let dates = read([cell("date", "1850-03-31"), cell("date", "1970-01-02T12:00:00")]).unwrap();
    assert_eq!(dates.numbers("t").unwrap(), [-43_740.0, 1.5]);

    let across = open_document(&[
        &format!("{north}{ONE}{ONE}"),
        &format!("{south}{}{COVERED}", spanning("columns", ONE)),
    ]);
    let formula = read([ONE.into(), r#"<table:table-cell table:formula="of:=[.B4]*2"/>"#.into()]);
    for (data, column, expected) in
        [(across, "y", "cell B5 is merged"), (formula, "t", "cell B5 has a formula")]
    {
        let refusal = data.and_then(|data| data.numbers(column)).unwrap_err().to_string();
        assert!(refusal.contains(expected), "{refusal}");
    }
}

#[test]
fn an_old_workbook_whose_formulas_were_never_computed_names_the_cell() {
    let data =
        Reader::new().read(concat!(env!("CARGO_MANIFEST_DIR"), "/cases/uncomputed.xls")).unwrap();
    assert_eq!(data.numbers("t").unwrap(), [1.0, 2.0, 3.0]);
    let refusal = data.numbers("twice").unwrap_err().to_string();
    assert!(refusal.contains("cell B2 has a formula that was never computed"), "{refusal}");
}
