//! Small SVG plots.

use anyhow::Result;
use plotters::prelude::*;
use std::ops::Range;

/// Okabe and Ito's colours, which stay apart for colour-blind readers.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(60, 60, 60),
];
const GREY: RGBColor = RGBColor(140, 140, 140);

pub type Point = (f64, f64);
/// A position across, with a low and a high end.
pub type Span = (f64, f64, f64);

/// Those with a number are drawn in that colour.
pub enum Mark {
    Dots(Vec<Point>, usize),
    Line(Vec<Point>, usize),
    Whiskers(Vec<Span>),
    Band(Vec<Span>),
    /// With their width.
    Bars(Vec<Span>, f64),
    /// A grey line that shows where things would ideally lie.
    Ideal([Point; 2]),
}

pub struct Plot {
    pub across: &'static str,
    pub up: &'static str,
    pub marks: Vec<Mark>,
}

pub fn css_colour(index: usize) -> String {
    let RGBColor(red, green, blue) = COLOURS[index % COLOURS.len()];
    format!("rgb({red},{green},{blue})")
}

/// The least and the greatest finite value.
pub fn extent(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values
        .filter(|value| value.is_finite())
        .fold((f64::INFINITY, f64::NEG_INFINITY), |(least, most), value| {
            (least.min(value), most.max(value))
        })
}

fn padded((least, most): (f64, f64)) -> Range<f64> {
    let margin = (0.04 * (most - least)).max(1e-6 * most.abs());
    if margin.is_normal() && least <= most { least - margin..most + margin } else { -1.0..1.0 }
}

/// As few digits as tell this axis's ticks apart.
fn tick(value: f64, range: &Range<f64>) -> String {
    let (step, size) = (
        ((range.end - range.start) / 6.0).log10().floor(),
        range.start.abs().max(range.end.abs()).log10().floor(),
    );
    if (-4.0..6.0).contains(&size) {
        format!("{value:.*}", (-step).max(0.0) as usize)
    } else {
        format!("{value:.*e}", (size - step) as usize)
    }
}

impl Mark {
    fn points(&self) -> Vec<Point> {
        match self {
            Self::Dots(points, _) | Self::Line(points, _) => points.clone(),
            Self::Ideal(ends) => ends.to_vec(),
            Self::Bars(spans, width) => spans
                .iter()
                .flat_map(|&(at, low, high)| [(at - 0.5 * width, low), (at + 0.5 * width, high)])
                .collect(),
            Self::Whiskers(spans) | Self::Band(spans) => spans
                .iter()
                .map(|span| (span.0, span.1))
                .chain(spans.iter().rev().map(|span| (span.0, span.2)))
                .collect(),
        }
    }
}

impl Plot {
    pub fn svg(&self) -> Result<String> {
        let points: Vec<Point> = self.marks.iter().flat_map(Mark::points).collect();
        let (across, up) = (
            padded(extent(points.iter().map(|point| point.0))),
            padded(extent(points.iter().map(|point| point.1))),
        );
        let mut svg = String::new();
        {
            let area = SVGBackend::with_string(&mut svg, (480, 320)).into_drawing_area();
            let mut chart = ChartBuilder::on(&area)
                .margin(10)
                .margin_right(22)
                .x_label_area_size(42)
                .y_label_area_size(68)
                .build_cartesian_2d(across.clone(), up.clone())?;
            let (tick_across, tick_up) =
                (|value: &f64| tick(*value, &across), |value: &f64| tick(*value, &up));
            let mut mesh = chart.configure_mesh();
            mesh.disable_mesh()
                .x_labels(6)
                .y_labels(6)
                .x_label_formatter(&tick_across)
                .y_label_formatter(&tick_up);
            mesh.axis_style(GREY)
                .label_style(("sans-serif", 16))
                .x_desc(self.across)
                .y_desc(self.up)
                .draw()?;
            let colour = |index: &usize| COLOURS[index % COLOURS.len()];
            for mark in &self.marks {
                match mark {
                    Mark::Dots(points, index) => chart.draw_series(
                        points
                            .iter()
                            .map(|point| Circle::new(*point, 2, colour(index).mix(0.7).filled())),
                    )?,
                    Mark::Line(_, index) => chart.draw_series(LineSeries::new(
                        mark.points(),
                        colour(index).stroke_width(2),
                    ))?,
                    Mark::Ideal(_) => chart.draw_series(LineSeries::new(mark.points(), GREY))?,
                    Mark::Band(_) => {
                        chart.draw_series([Polygon::new(mark.points(), COLOURS[0].mix(0.18))])?
                    }
                    Mark::Bars(spans, width) => {
                        chart.draw_series(spans.iter().map(|&(at, low, high)| {
                            Rectangle::new(
                                [(at - 0.45 * width, low), (at + 0.45 * width, high)],
                                COLOURS[0].mix(0.55).filled(),
                            )
                        }))?
                    }
                    Mark::Whiskers(spans) => {
                        chart.draw_series(spans.iter().map(|&(at, low, high)| {
                            PathElement::new([(at, low), (at, high)], COLOURS[0].mix(0.15))
                        }))?
                    }
                };
            }
            area.present()?;
        }
        Ok(svg)
    }
}
