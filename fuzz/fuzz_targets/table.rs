//! Any bytes give an error, or a table whose columns are whole and can be read again for a fit.

#![no_main]

use rvfl::{Data, Fit, Model, Reader};
use std::io::Cursor;
use std::sync::LazyLock;

static FIT: LazyLock<Fit> = LazyLock::new(|| {
    let text = "a;b;c;y\n1,5;31.03.2024;01;1%\n2;01.04.2024;NA;3%\n3;02.04.2024;x;4%\n4;03.04.2024;z;4%\n";
    let data = Reader::new().na(["-9"]).keep_na(true).read_from(Cursor::new(text), "training");
    let model = Model::parse("data a, b, c; m[c] ~ Normal(0, 1); observe y ~ Normal(m[c] + a + b, 1);");
    model.and_then(|model| model.fit(&data?.target("y")?)).expect("the model fits")
});

fn read(bytes: &[u8]) -> rvfl::Result<Data> {
    let suffix = match bytes {
        [b'P', b'A', b'R', b'1', ..] => ".parquet",
        [b'P', b'K', 3, 4, ..] => ".xlsx",
        _ => return Reader::new().read_from(Cursor::new(bytes.to_vec()), "input"),
    };
    let file = tempfile::NamedTempFile::with_suffix(suffix).expect("there is a temporary folder");
    std::fs::write(&file, bytes).expect("it can be written");
    Reader::new().read(&file)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(data) = read(bytes) else { return };
    let rows = data.rows().expect("it is in memory");
    for data in [FIT.reread(&data), data] {
        assert_eq!(data.skipped_rows().expect("it is in memory").len(), rows);
        for name in data.names() {
            assert!(data.cells(name).iter().all(|cells| cells.len() == rows));
            assert!(data.labels(name).iter().all(|labels| labels.len() == rows));
            assert!(data.numbers(name).iter().flatten().all(|number| !number.is_infinite()));
        }
    }
});
