//! Places the nodes and edges of a DAG on a plane.

use layout::core::base::Orientation;
use layout::core::format::{ClipHandle, RenderBackend};
use layout::core::geometry::Point;
use layout::core::style::StyleAttr;
use layout::std_shapes::shapes::{Arrow, Element, ShapeKind};
use layout::topo::layout::VisualGraph;
use serde_json::{Value, json};

use super::{Explanation, Group};

/// A larger graph takes seconds to lay out, and nobody could read it.
const MOST_EDGES: usize = 160;
const LONGEST_LABEL: usize = 30;
/// The layout leaves wide gaps, so it works at this many times the size of the page.
const SCALE: f64 = 2.6;
const LETTER_WIDTH: f64 = 6.7;
const LINE_HEIGHT: f64 = 14.0;

/// The boxes of the group's items and the paths between them, unless there are too many.
pub fn draw(explanation: &Explanation, group: &Group) -> Option<Value> {
    let items = || group.items.iter().map(|&id| explanation.item(id));
    if items()
        .map(|item| item.operands.len().max(1))
        .sum::<usize>()
        > MOST_EDGES
    {
        return None;
    }
    let mut graph = VisualGraph::new(Orientation::TopToBottom);
    let mut nodes = vec![];
    for item in items() {
        let result = item
            .rules
            .last()
            .and_then(|rule| rule.split_once("=>"))
            .map(|(_, result)| result.trim());
        let lines: Vec<_> = [item.label.as_str()]
            .into_iter()
            .chain(result)
            .map(shortened)
            .collect();
        let letters = lines
            .iter()
            .map(|line| line.chars().count())
            .max()
            .unwrap_or(0);
        let size = Point::new(
            LETTER_WIDTH * letters as f64 + 10.0,
            LINE_HEIGHT * lines.len() as f64 + 6.0,
        );
        let element = Element::create(
            ShapeKind::new_box(""),
            StyleAttr::simple(),
            Orientation::TopToBottom,
            size.scale(SCALE),
        );
        let node = graph.add_node(element);
        for operand in &item.operands {
            let (from, _) = nodes[operand.0 - group.items[0].0];
            graph.add_edge(Arrow::simple(""), from, node);
        }
        nodes.push((node, lines));
    }
    let mut paths = Paths(vec![]);
    graph.do_it(false, false, false, &mut paths);
    let boxes = nodes.into_iter().map(|(node, lines)| {
        let (corner, opposite) = graph.pos(node).bbox(false);
        json!({ "corner": on_page(corner), "size": on_page(opposite.sub(corner)), "lines": lines })
    });
    Some(json!({ "boxes": boxes.collect::<Vec<_>>(), "paths": paths.0 }))
}

fn shortened(line: &str) -> String {
    if line.chars().count() > LONGEST_LABEL {
        format!("{line:.0$}…", LONGEST_LABEL - 1)
    } else {
        line.into()
    }
}

fn on_page(point: Point) -> [i32; 2] {
    [point.x, point.y].map(|length| (length / SCALE).round() as i32)
}

/// Keeps the edges, as SVG paths. The page draws the rest itself.
struct Paths(Vec<String>);

impl RenderBackend for Paths {
    fn draw_arrow(
        &mut self,
        path: &[(Point, Point)],
        _: bool,
        _: (bool, bool),
        _: &StyleAttr,
        _: Option<String>,
        _: &str,
    ) {
        let step = |(position, &(one, other)): (usize, &(Point, Point))| {
            let [a, b] = on_page(one);
            let [c, d] = on_page(other);
            match position {
                0 => format!("M{a} {b}C{c} {d}"),
                1 => format!(" {a} {b} {c} {d}"),
                _ => format!("S{a} {b} {c} {d}"),
            }
        };
        self.0.push(path.iter().enumerate().map(step).collect());
    }

    fn draw_rect(
        &mut self,
        _: Point,
        _: Point,
        _: &StyleAttr,
        _: Option<String>,
        _: Option<ClipHandle>,
    ) {
    }
    fn draw_line(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}
    fn draw_circle(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}
    fn draw_text(&mut self, _: Point, _: &str, _: &StyleAttr) {}

    fn create_clip(&mut self, _: Point, _: Point, _: usize) -> ClipHandle {
        0
    }
}
