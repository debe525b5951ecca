//! The merged cells of an OpenDocument spreadsheet, which calamine does not report.

use calamine::{Dimensions, OdsError};
use quick_xml::events::{BytesStart, Event};
use std::io::BufReader;
use std::path::Path;

pub(super) fn merged_cells(path: &Path, sheet: &str) -> Result<Vec<Dimensions>, OdsError> {
    let mut archive = zip::ZipArchive::new(std::fs::File::open(path)?)?;
    let mut reader =
        quick_xml::Reader::from_reader(BufReader::new(archive.by_name("content.xml")?));
    let (mut buffer, mut merged) = (Vec::new(), Vec::new());
    let mut is_in_sheet = false;
    // A run of equal rows, or of equal cells, is written once.
    let (mut rows, mut column) = (0..0_u32, 0_u32);
    loop {
        buffer.clear();
        let element = match reader.read_event_into(&mut buffer)? {
            Event::Start(element) | Event::Empty(element) => element,
            Event::Eof => return Ok(merged),
            _ => continue,
        };
        let count = |name: &str| {
            attribute(&element, name).and_then(|text| text.parse().ok()).unwrap_or(1_u32).max(1)
        };
        match element.name().0 {
            "table:table" => {
                is_in_sheet = attribute(&element, "table:name").is_some_and(|name| name == sheet)
            }
            "table:table-row" if is_in_sheet => {
                rows = rows.end..rows.end.saturating_add(count("table:number-rows-repeated"));
                column = 0;
            }
            "table:table-cell" | "table:covered-table-cell" if is_in_sheet => {
                let [height, width] =
                    ["table:number-rows-spanned", "table:number-columns-spanned"].map(count);
                if height > 1 || width > 1 {
                    let end =
                        (rows.start.saturating_add(height - 1), column.saturating_add(width - 1));
                    merged.push(Dimensions::new((rows.start, column), end));
                }
                column = column.saturating_add(count("table:number-columns-repeated"));
            }
            _ => {}
        }
    }
}

fn attribute(element: &BytesStart, name: &str) -> Option<String> {
    let attribute = element.try_get_attribute(name).ok()??;
    Some(attribute.normalized_value(quick_xml::XmlVersion::Implicit1_0).ok()?.into_owned())
}
