//! The cost of a resume against its depth, as SVG. Both axes are logarithmic.

use crate::generators::{DEPTHS, resume_name};
use crate::harness::Measured;

const WIDTH: f64 = 680.0;
const HEIGHT: f64 = 360.0;
/// The edges of the plot.
const LEFT: f64 = 70.0;
const RIGHT: f64 = 490.0;
const TOP: f64 = 45.0;
const BOTTOM: f64 = 305.0;
/// The vertical axis runs from 1 ns to ten to this power.
const DECADES: u32 = 4;
const COLOURS: [&str; 3] = ["#0b62d6", "#c2570c", "#6b7280"];
const LINE_HEIGHT: f64 = 16.0;

fn x(depth: u32) -> f64 {
    let deepest = f64::from(DEPTHS[DEPTHS.len() - 1]);
    LEFT + (RIGHT - LEFT) * f64::from(depth).log2() / deepest.log2()
}

fn y(nanoseconds: f64) -> f64 {
    BOTTOM - (BOTTOM - TOP) * nanoseconds.log10() / f64::from(DECADES)
}

fn text(x: f64, y: f64, anchor: &str, colour: &str, words: &str) -> String {
    format!("<text x='{x:.1}' y='{y:.1}' text-anchor='{anchor}' fill='{colour}'>{words}</text>\n")
}

fn axes() -> String {
    let middle = (LEFT + RIGHT) / 2.0;
    let mut svg = text(middle, 24.0, "middle", "#111", "The cost of one resume");
    let title = "calls between the root and the suspension";
    svg += &text(middle, BOTTOM + 42.0, "middle", "#444", title);
    for nanoseconds in (0..=DECADES).map(|power| 10_u32.pow(power)) {
        let y = y(nanoseconds.into());
        svg += &format!("<path d='M{LEFT} {y:.1}H{RIGHT}' stroke='#ddd'/>\n");
        let label = format!("{nanoseconds} ns");
        svg += &text(LEFT - 8.0, y + 4.0, "end", "#444", &label);
    }
    for depth in DEPTHS {
        let label = depth.to_string();
        svg += &text(x(depth), BOTTOM + 20.0, "middle", "#444", &label);
    }
    svg
}

pub fn resume_against_depth(results: &[Measured]) -> String {
    let rows = DEPTHS.map(|depth| {
        let row = results.iter().find(|row| row.name == resume_name(depth));
        (depth, row.expect("the chart needs the resume workloads"))
    });
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {WIDTH} {HEIGHT}' width='{WIDTH}' \
         font-family='sans-serif' font-size='13'>\n<rect width='100%' height='100%' fill='#fff'/>\n"
    );
    svg += &axes();
    let mut labels = Vec::new();
    for (side, colour) in COLOURS.into_iter().enumerate() {
        let points =
            rows.map(|(depth, row)| format!("{:.1},{:.1}", x(depth), y(row.costs[side].1)));
        svg += &format!(
            "<polyline points='{}' fill='none' stroke='{colour}' stroke-width='2'/>\n",
            points.join(" ")
        );
        let (name, cost) = rows[rows.len() - 1].1.costs[side];
        labels.push((y(cost), colour, format!("{name}: {cost:.1} ns")));
    }
    labels.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut free = 0.0_f64;
    for (y, colour, label) in labels {
        let y = y.max(free);
        svg += &text(RIGHT + 8.0, y, "start", colour, &label.replace('`', ""));
        free = y + LINE_HEIGHT;
    }
    svg + "</svg>\n"
}
