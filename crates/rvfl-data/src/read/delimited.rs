//! Delimited text: finds the delimiter, cuts the text between records, and splits the pieces on all threads.

use super::Reader;
use super::cells::{Chunk, Records};
use super::number::looks_numeric;
use super::text::{Input, Text, count_lines};
use csv_core::ReadFieldResult;
use rayon::prelude::*;
use rvfl_core::{Result, fail};
use std::cell::LazyCell;
use wide::u8x64;

/// A piece and its cells then stay in a core's own cache.
const PIECE_BYTES: usize = 1 << 18;
/// Room for 100,000 columns of long cells. It bounds the search for a quote's end.
const MAX_RECORD_BYTES: usize = 1 << 26;
const SNIFFED_BYTES: usize = 1 << 20;
const SNIFFED_RECORDS: usize = 200;
/// In order of preference: a comma or a space is more often just part of a field.
const DELIMITERS: [u8; 5] = [b'\t', b';', b',', b'|', b' '];

/// Whole records, which end in a line feed.
struct Piece {
    text: String,
    line: usize,
}

pub(super) fn records(input: Input, origin: &str, reader: &Reader) -> Result<Records> {
    let mut text = Text::new(input, origin, reader.encoding.as_deref())?;
    while text.line <= reader.skip && !(text.is_at_end && text.pending.is_empty()) {
        text.read(PIECE_BYTES)?;
        let end = text.pending.match_indices('\n').nth(reader.skip - text.line);
        text.take(end.map_or(text.pending.len(), |(end, _)| end + 1));
    }
    text.read(SNIFFED_BYTES)?;
    let delimiter = match reader.delimiter {
        Some(delimiter) if delimiter.is_ascii() && !matches!(delimiter, '"' | '\n' | '\r') => {
            delimiter as u8
        }
        Some(delimiter) => {
            fail!(
                Usage,
                "the delimiter must be an ASCII character within a line, not `{delimiter}`"
            )
        }
        None => sniff(&text.pending),
    };
    let next = Box::new(move |bytes| next_chunks(&mut text, delimiter, bytes));
    Ok(Records { next, delimiter: Some(delimiter), notes: Vec::new() })
}

fn next_chunks(text: &mut Text, delimiter: u8, mut bytes: usize) -> Result<Vec<Chunk>> {
    let pieces = std::iter::from_fn(|| {
        let piece = (bytes > 0).then(|| next_piece(text, delimiter).transpose())??;
        bytes = piece.as_ref().map_or(0, |piece| bytes.saturating_sub(piece.text.len()));
        Some(piece)
    });
    let split = |(index, piece): (usize, Result<Piece>)| {
        piece.map(|piece| (index, split(&piece.text, piece.line, delimiter, usize::MAX)))
    };
    let mut chunks = pieces.enumerate().par_bridge().map(split).collect::<Result<Vec<_>>>()?;
    chunks.sort_by_key(|(index, _)| *index);
    Ok(chunks.into_iter().map(|(_, chunk)| chunk).collect())
}

fn next_piece(text: &mut Text, delimiter: u8) -> Result<Option<Piece>> {
    loop {
        if text.is_at_end && !text.pending.is_empty() && !text.pending.ends_with('\n') {
            text.pending.push('\n');
        }
        let length = whole_records(text, delimiter)?;
        if length > 0 || text.is_at_end {
            let line = text.line;
            return Ok((length > 0).then(|| Piece { text: text.take(length), line }));
        }
        let room = MAX_RECORD_BYTES.saturating_sub(text.pending.len());
        if room == 0 {
            fail!(
                Data,
                "the row on line {} of {} is longer than 64 MiB, which is the limit; look for a quote that is never closed",
                text.line,
                text.origin
            );
        }
        // Doubling keeps the repeated searches linear.
        text.read(text.pending.len().max(PIECE_BYTES).min(room))?;
    }
}

/// The length of the whole records that are pending. A CSV parser takes all that follows a stray quote
/// for one field, so this is where such a quote is refused.
fn whole_records(text: &Text, delimiter: u8) -> Result<usize> {
    let bytes = text.pending.as_bytes();
    let last_line_end =
        |from: usize, to: usize| memchr::memrchr(b'\n', &bytes[from..to]).map(|end| from + end + 1);
    let mut length = 0;
    let mut unquoted_from = 0;
    // Where spaces delimit, no field spans lines.
    let mut quotes = memchr::memchr_iter(b'"', bytes).take_while(|_| delimiter != b' ');
    while let Some(opening) = quotes.next() {
        if opening > 0 && ![delimiter, b'\n'].contains(&bytes[opening - 1]) {
            continue;
        }
        length = last_line_end(unquoted_from, opening).unwrap_or(length);
        let mut closing = quotes.next();
        while closing.is_some_and(|quote| bytes.get(quote + 1) == Some(&b'"')) {
            closing = quotes.nth(1);
        }
        let ends_field = |closing: usize| {
            let next = bytes[closing + 1..].iter().find(|&&byte| byte != b' ');
            next.is_none_or(|next| [delimiter, b'\n'].contains(next))
        };
        match closing {
            Some(closing) if ends_field(closing) || last_line_end(opening, closing).is_none() => {
                unquoted_from = closing;
            }
            None if !text.is_at_end => return Ok(length),
            _ => fail!(
                Data,
                "line {} of {} opens a quote that is never closed; remove it, or put the field in quotes and double the one inside",
                text.line + count_lines(&text.pending[..opening]),
                text.origin
            ),
        }
    }
    Ok(last_line_end(unquoted_from, bytes.len()).unwrap_or(length))
}

/// Of the delimiters that give most rows one width, the one that leaves the most cells numbers.
fn sniff(head: &str) -> u8 {
    let lines: usize = head.split_inclusive('\n').take(4 * SNIFFED_RECORDS).map(str::len).sum();
    let head = format!("{}\n", &head[..lines]);
    let trials = DELIMITERS.map(|delimiter| {
        let chunk = split(&head, 1, delimiter, 2 * SNIFFED_RECORDS);
        let rows = || chunk.rows.iter().filter(|row| !chunk.is_blank(row)).take(SNIFFED_RECORDS);
        let widths: Vec<usize> = rows().map(|row| row.fields as usize).collect();
        let width = super::layout::usual(&widths);
        let agreeing =
            if width > 1 { widths.iter().filter(|&&other| other == width).count() } else { 0 };
        let is_regular = 2 * agreeing > widths.len()
            || (agreeing > 1 && delimiter != b' ' && widths.last() == Some(&width));
        let fields = rows().flat_map(|row| chunk.fields(row));
        let numbers = || fields.filter(|field| looks_numeric(field)).count();
        (delimiter, is_regular.then(|| numbers() as f64 / widths.iter().sum::<usize>() as f64))
    });
    let mut best = (b',', -1.0);
    for (delimiter, numeric_share) in trials {
        // Spaces split labels and dates into extra numbers, so they must win by a wide margin.
        let margin = if delimiter == b' ' { 0.4 } else { 0.1 };
        if let Some(share) = numeric_share.filter(|share| *share > best.1 + margin) {
            best = (delimiter, share);
        }
    }
    best.0
}

/// At most `most` records, the first of which is on `line`.
fn split(text: &str, mut line: usize, delimiter: u8, most: usize) -> Chunk {
    if delimiter == b' ' {
        return split_at_spaces(text, line, most);
    }
    let mut parser = LazyCell::new(|| csv_core::ReaderBuilder::new().delimiter(delimiter).build());
    let mut chunk = Chunk::new();
    chunk.text.reserve_exact(text.len());
    let mut scratch = vec![0; 256];
    let bytes = text.as_bytes();
    // Only fields with quotes have anything to undo. The others are copied a run at a time.
    let mut uncopied = 0..0;
    let mut starts_row = true;
    for end in separators(bytes, delimiter) {
        let start = uncopied.end;
        if end < start {
            continue;
        } else if starts_row && chunk.rows.len() == most {
            break;
        } else if starts_row {
            chunk.start_row(line as u32);
        }
        if bytes[start] == b'"' {
            chunk.text.push_str(&text[uncopied]);
            let next = start + push_quoted(&bytes[start..], &mut parser, &mut scratch, &mut chunk);
            line += bytes[start..next - 1].iter().filter(|&&byte| byte == b'\n').count();
            uncopied = next..next;
        } else {
            uncopied.end = end + 1;
            chunk.end_field(chunk.text.len() + uncopied.len());
        }
        starts_row = bytes[uncopied.end - 1] == b'\n';
        line += usize::from(starts_row);
    }
    chunk.text.push_str(&text[uncopied]);
    chunk
}

/// Where the delimiters and line feeds are. Fields are short, so a mask of many bytes beats a search for each.
fn separators(bytes: &[u8], delimiter: u8) -> impl Iterator<Item = usize> {
    let (blocks, rest) = bytes.as_chunks::<64>();
    let mut last = [u8::MAX; 64];
    last[..rest.len()].copy_from_slice(rest);
    blocks.iter().copied().chain([last]).enumerate().flat_map(move |(index, block)| {
        let holds = |byte| u8x64::from(block).simd_eq(u8x64::splat(byte)).to_bitmask();
        let mut mask = holds(delimiter) | holds(b'\n');
        std::iter::from_fn(move || {
            let position = (mask != 0).then(|| 64 * index + mask.trailing_zeros() as usize)?;
            mask &= mask - 1;
            Some(position)
        })
    })
}

/// Adds the first field to the chunk's last row, and returns its length with the byte that ends it.
fn push_quoted(
    text: &[u8],
    parser: &mut csv_core::Reader,
    scratch: &mut Vec<u8>,
    chunk: &mut Chunk,
) -> usize {
    let mut length = 0;
    let mut filled = 0;
    loop {
        let (outcome, read, written) = parser.read_field(&text[length..], &mut scratch[filled..]);
        length += read;
        filled += written;
        if outcome != ReadFieldResult::OutputFull {
            chunk.push(str::from_utf8(&scratch[..filled]).expect("only ASCII bytes were removed"));
            return length;
        }
        scratch.resize(2 * scratch.len(), 0);
    }
}

fn split_at_spaces(text: &str, line: usize, most: usize) -> Chunk {
    let mut chunk = Chunk::new();
    for (text, line) in text.lines().zip(line..).take(most) {
        chunk.start_row(line as u32);
        let mut rest = text.trim_start();
        while !rest.is_empty() {
            let quoted = rest.strip_prefix('"').and_then(|inside| inside.split_once('"'));
            let (field, after) =
                quoted.or_else(|| rest.split_once([' ', '\t'])).unwrap_or((rest, ""));
            chunk.push(field);
            rest = after.trim_start();
        }
    }
    chunk
}
