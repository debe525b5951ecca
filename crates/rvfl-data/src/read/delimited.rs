//! Delimited text: finds the delimiter and splits records.

use super::Reader;
use super::cells::{NextRecord, Record, Records};
use super::number::looks_numeric;
use rvfl_core::fail;
use rvfl_core::{Error, Result};
use std::io::{BufRead, BufReader, Cursor, Read};

type Input = Box<dyn Read + Send>;

const SNIFFED_BYTES: u64 = 1 << 20;
const SNIFFED_RECORDS: usize = 200;
/// In order of preference: a comma or a space is more often just part of a field.
const DELIMITERS: [u8; 5] = [b'\t', b';', b',', b'|', b' '];

pub(super) fn records(input: Input, origin: &str, reader: &Reader) -> Result<Records> {
    let encoding = match &reader.encoding {
        None => None,
        Some(label) => match encoding_rs::Encoding::for_label(label.as_bytes()) {
            None => fail!(Usage, "unknown encoding `{label}`"),
            known => known,
        },
    };
    let mut text = encoding_rs_io::DecodeReaderBytesBuilder::new().encoding(encoding).build(input);
    let mut head = Vec::new();
    text.by_ref()
        .take(SNIFFED_BYTES)
        .read_to_end(&mut head)
        .map_err(rvfl_core::io_error(origin))?;
    let delimiter = match reader.delimiter {
        Some(delimiter) if delimiter.is_ascii() => delimiter as u8,
        Some(delimiter) => {
            fail!(Usage, "the delimiter must be an ASCII character, not `{delimiter}`")
        }
        None => sniff(&head, reader.skip),
    };
    let next = split(Box::new(Cursor::new(head).chain(text)), delimiter, origin.to_owned());
    Ok(Records { next, decimal: None, starts_with_header: false })
}

/// Of the delimiters that give most rows one width, the one that leaves the most cells numbers.
fn sniff(head: &[u8], skip: usize) -> u8 {
    let trials = DELIMITERS.map(|delimiter| {
        let mut next = split(Box::new(Cursor::new(head.to_vec())), delimiter, String::new());
        let (mut record, mut widths, mut numbers) = (Record::default(), Vec::new(), 0);
        while widths.len() < SNIFFED_RECORDS && next(&mut record).unwrap_or(false) {
            if record.line > skip && !record.is_blank() {
                widths.push(record.fields.len());
                numbers += record.fields.iter().filter(|field| looks_numeric(field.trim())).count();
            }
        }
        let width = super::layout::usual(&widths);
        let agreeing =
            if width > 1 { widths.iter().filter(|&&other| other == width).count() } else { 0 };
        let is_regular = 2 * agreeing > widths.len()
            || (agreeing > 1 && delimiter != b' ' && widths.last() == Some(&width));
        (delimiter, is_regular, numbers as f64 / widths.iter().sum::<usize>().max(1) as f64)
    });
    let mut best = (b',', -1.0);
    for (delimiter, is_regular, numeric_share) in trials {
        // Spaces split labels and dates into extra numbers, so they must win by a wide margin.
        let margin = if delimiter == b' ' { 0.4 } else { 0.1 };
        if is_regular && numeric_share > best.1 + margin {
            best = (delimiter, numeric_share);
        }
    }
    best.0
}

fn not_utf8(origin: &str, line: usize) -> Error {
    Error::Data(format!(
        "line {line} of {origin} is not UTF-8 text; save it as UTF-8, or name its encoding, as in --encoding windows-1252"
    ))
}

fn split(input: Input, delimiter: u8, origin: String) -> NextRecord {
    if delimiter == b' ' {
        return split_at_spaces(input, origin);
    }
    // A final newline makes every record end in one, which the line count below relies on.
    let input = input.chain(Cursor::new("\n"));
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).buffer_capacity(1 << 16);
    let mut reader = builder.from_reader(UnixLines { input, after_return: false });
    Box::new(move |record| {
        let outcome = reader.read_record(&mut record.fields);
        record.line = reader.position().line() as usize - 1;
        outcome.map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(cause) => rvfl_core::io_error(&origin)(cause),
            _ => not_utf8(&origin, record.line),
        })
    })
}

/// Turns CRLF and CR into LF; the csv crate splits at all three but counts lines by LF alone.
struct UnixLines<R> {
    input: R,
    after_return: bool,
}

impl<R: Read> Read for UnixLines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        loop {
            let length = self.input.read(buffer)?;
            if length == 0 || (!self.after_return && !buffer[..length].contains(&b'\r')) {
                return Ok(length);
            }
            let mut kept = 0;
            for index in 0..length {
                let byte = buffer[index];
                if !(std::mem::replace(&mut self.after_return, byte == b'\r') && byte == b'\n') {
                    buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                    kept += 1;
                }
            }
            if kept > 0 {
                return Ok(kept);
            }
        }
    }
}

fn split_at_spaces(input: Input, origin: String) -> NextRecord {
    let mut lines = BufReader::new(UnixLines { input, after_return: false }).lines().zip(1..);
    Box::new(move |record| {
        let Some((text, line)) = lines.next() else { return Ok(false) };
        let text = text.map_err(|cause| match cause.kind() {
            std::io::ErrorKind::InvalidData => not_utf8(&origin, line),
            _ => rvfl_core::io_error(&origin)(cause),
        })?;
        record.line = line;
        record.fields.clear();
        let mut rest = text.trim_start();
        while !rest.is_empty() {
            let quoted = rest.strip_prefix('"').and_then(|inside| inside.split_once('"'));
            let (field, after) =
                quoted.or_else(|| rest.split_once([' ', '\t'])).unwrap_or((rest, ""));
            record.fields.push_field(field);
            rest = after.trim_start();
        }
        Ok(true)
    })
}
