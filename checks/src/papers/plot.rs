//! Line plots as SVG files.

use anyhow::Result;
use plotters::data::float::FloatPrettyPrinter;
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
const FONT: &str = "sans-serif";
const WIDTH: u32 = 480;
const HEIGHT: u32 = 320;
/// The legend stands beside the plot, where it can hide no line.
const LEGEND_WIDTH: u32 = 130;
const TICKS: FloatPrettyPrinter =
    FloatPrettyPrinter { allow_scientific: false, min_decimal: 0, max_decimal: 4 };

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
    let legend_width = if lines.len() > 1 { LEGEND_WIDTH } else { 0 };
    let area = SVGBackend::new(path, (WIDTH + legend_width, HEIGHT)).into_drawing_area();
    area.fill(&WHITE)?;
    let (plot, legend) = area.split_horizontally(WIDTH);
    let mut builder = ChartBuilder::on(&plot);
    builder.caption(title, (FONT, 17)).margin(14).x_label_area_size(40).y_label_area_size(74);
    let mut chart = builder.build_cartesian_2d(range(|point| point.0), range(|point| point.1))?;
    let tick = |value: &f64| TICKS.print(*value);
    chart
        .configure_mesh()
        .disable_mesh()
        .x_labels(7)
        .y_labels(6)
        .x_label_formatter(&tick)
        .y_label_formatter(&tick)
        .label_style((FONT, 14))
        .x_desc(across)
        .y_desc(up)
        .draw()?;
    let heights = (50..).step_by(20);
    for (((name, points), colour), y) in lines.iter().zip(COLOURS.iter().cycle()).zip(heights) {
        let style = colour.stroke_width(2);
        chart.draw_series(LineSeries::new(points.iter().copied(), style))?;
        if legend_width > 0 {
            legend.draw(&PathElement::new([(0, y), (18, y)], style))?;
            legend.draw(&Text::new(name.as_str(), (24, y - 5), (FONT, 14)))?;
        }
    }
    Ok(area.present()?)
}
