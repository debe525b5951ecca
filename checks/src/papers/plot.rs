//! Line plots as SVG files.

use anyhow::Result;
use plotters::prelude::*;
use std::path::Path;

const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(80, 80, 80),
];
const MOST_POINTS: usize = 150;

pub type Line = (String, Vec<(f64, f64)>);

/// Values against their position, from 1.
pub fn numbered(name: &str, values: impl IntoIterator<Item = f64>) -> Line {
    (
        name.to_owned(),
        values.into_iter().zip(1..).map(|(value, position)| (f64::from(position), value)).collect(),
    )
}

pub fn lines(path: &Path, title: &str, [across, up]: [&str; 2], lines: &[Line]) -> Result<()> {
    let range = |coordinate: fn(&(f64, f64)) -> f64| {
        let values = || lines.iter().flat_map(|(_, points)| points).map(coordinate);
        let (least, most) =
            (values().fold(f64::INFINITY, f64::min), values().fold(f64::NEG_INFINITY, f64::max));
        least - 0.03 * (most - least)..most + 0.03 * (most - least)
    };
    let area = SVGBackend::new(path, (520, 320)).into_drawing_area();
    area.fill(&WHITE)?;
    let mut builder = ChartBuilder::on(&area);
    builder
        .caption(title, ("sans-serif", 17))
        .margin(10)
        .x_label_area_size(38)
        .y_label_area_size(60);
    let mut chart = builder.build_cartesian_2d(range(|point| point.0), range(|point| point.1))?;
    chart
        .configure_mesh()
        .disable_mesh()
        .x_labels(7)
        .y_labels(6)
        .label_style(("sans-serif", 14))
        .x_desc(across)
        .y_desc(up)
        .draw()?;
    for ((name, points), colour) in lines.iter().zip(COLOURS.iter().cycle()) {
        let style = colour.stroke_width(2);
        let series = chart.draw_series(LineSeries::new(
            points.iter().copied().step_by(points.len().div_ceil(MOST_POINTS).max(1)),
            style,
        ))?;
        series.label(name).legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], style));
    }
    if lines.len() > 1 {
        chart
            .configure_series_labels()
            .position(SeriesLabelPosition::UpperMiddle)
            .label_font(("sans-serif", 13))
            .background_style(WHITE.mix(0.7))
            .draw()?;
    }
    Ok(area.present()?)
}
