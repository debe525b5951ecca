//! Bytes as text, with every kind of line ending made a line feed.

use encoding_rs::{Decoder, DecoderResult, Encoding};
use rvfl_core::{Result, fail, io_error};
use std::io::Read;

pub(super) type Input = Box<dyn Read + Send>;

pub(super) struct Text {
    input: Input,
    decoder: Decoder,
    bytes: Vec<u8>,
    after_return: bool,
    pub origin: String,
    /// Decoded, but not yet taken.
    pub pending: String,
    /// That on which `pending` starts.
    pub line: usize,
    pub is_at_end: bool,
}

pub(super) fn count_lines(text: &str) -> usize {
    memchr::memchr_iter(b'\n', text.as_bytes()).count()
}

impl Text {
    pub fn new(input: Input, origin: &str, encoding: Option<&str>) -> Result<Self> {
        let label = encoding.unwrap_or("utf-8");
        // Python writes `latin-1` and `utf-16-le` for the standard's `latin1` and `utf-16le`.
        let spellings = [
            label.replace('_', "-"),
            label.rsplitn(2, ['-', '_']).fold(String::new(), |end, part| part.to_owned() + &end),
        ];
        let Some(encoding) =
            spellings.iter().find_map(|own| Encoding::for_label_no_replacement(own.as_bytes()))
        else {
            fail!(Usage, "unknown encoding `{label}`");
        };
        Ok(Self {
            input,
            decoder: encoding.new_decoder(),
            bytes: Vec::new(),
            after_return: false,
            origin: origin.to_owned(),
            pending: String::new(),
            line: 1,
            is_at_end: false,
        })
    }

    /// Decodes this many more bytes, or all that are left.
    pub fn read(&mut self, bytes: usize) -> Result<()> {
        if self.is_at_end {
            return Ok(());
        }
        self.bytes.clear();
        let mut input = self.input.by_ref().take(bytes as u64);
        self.is_at_end =
            input.read_to_end(&mut self.bytes).map_err(io_error(&self.origin))? < bytes;
        let start = self.pending.len();
        let most = self.decoder.max_utf8_buffer_length_without_replacement(self.bytes.len());
        self.pending.reserve(most.expect("a piece is far smaller than memory"));
        let (outcome, _) = self.decoder.decode_to_string_without_replacement(
            &self.bytes,
            &mut self.pending,
            self.is_at_end,
        );
        self.unify_line_endings(start);
        if outcome != DecoderResult::InputEmpty {
            fail!(
                Data,
                "line {} of {} is not {} text; save it as UTF-8, or name its encoding, as in --encoding windows-1252",
                self.line + count_lines(&self.pending),
                self.origin,
                self.decoder.encoding().name()
            );
        }
        Ok(())
    }

    fn unify_line_endings(&mut self, start: usize) {
        let new = &self.pending[start..];
        if !self.after_return && memchr::memchr(b'\r', new.as_bytes()).is_none() {
            return;
        }
        let new = self.pending.split_off(start);
        for (index, line) in new.split('\r').enumerate() {
            let follows_return = index > 0 || self.after_return;
            self.pending.extend((index > 0).then_some('\n'));
            self.pending
                .push_str(line.strip_prefix('\n').filter(|_| follows_return).unwrap_or(line));
        }
        self.after_return = new.ends_with('\r');
    }

    /// The first `length` bytes of what is pending.
    pub fn take(&mut self, length: usize) -> String {
        let rest = self.pending.split_off(length);
        self.line += count_lines(&self.pending);
        std::mem::replace(&mut self.pending, rest)
    }
}
