//! Lays a DAG out from top to bottom, in pixels.

use punchline_runtime::{Graph, Kind};
use serde::Serialize;

use super::section::shortened;

const BOX: (usize, usize) = (200, 72);
/// From one box to the next, across and down.
const PITCH: (usize, usize) = (230, 124);
const LONGEST_NAME: usize = 21;

#[derive(Serialize)]
pub struct Drawing {
    width: usize,
    height: usize,
    size: (usize, usize),
    boxes: Vec<Placed>,
    arrows: Vec<Arrow>,
}

#[derive(Serialize)]
struct Placed {
    x: usize,
    y: usize,
    name: String,
    label: String,
    node_type: &'static str,
    figures: String,
    class: &'static str,
}

#[derive(Serialize)]
struct Arrow {
    path: String,
    dataset: String,
}

impl Drawing {
    /// `figures` has a line for each node.
    pub fn new(graph: &Graph, figures: Vec<String>, blamed: &[String]) -> Self {
        let mut depths = vec![0; graph.nodes.len()];
        graph.edges.iter().for_each(|edge| depths[edge.to] = depths[edge.to].max(depths[edge.from] + 1));
        // An arrow that passes a row takes a place in it, so that it goes behind no box.
        let mut filled = vec![0; depths.iter().max().map_or(0, |deepest| deepest + 1)];
        let mut place = |depth: usize, width: usize| {
            filled[depth] += width;
            filled[depth] - width
        };
        let lefts: Vec<usize> = depths.iter().map(|depth| place(*depth, PITCH.0)).collect();
        let mut lanes = std::collections::HashMap::new();
        let arrows = graph.edges.iter().map(|edge| {
            const LANE: usize = 12;
            let (mut x, mut y) = (lefts[edge.from] + BOX.0 / 2, depths[edge.from] * PITCH.1 + BOX.1);
            let mut path = format!("M{x} {y}");
            for depth in depths[edge.from] + 1..=depths[edge.to] {
                let (is_last, top) = (depth == depths[edge.to], depth * PITCH.1);

                let next = if is_last {
                    lefts[edge.to] + BOX.0 / 2
                } else {
                    *lanes.entry((edge.from, depth)).or_insert_with(|| place(depth, LANE))
                };
                let middle = y.midpoint(top);
                path += &format!("C{x} {middle} {next} {middle} {next} {top}");
                (x, y) = (next, top + BOX.1);
                path.extend((!is_last).then(|| format!("V{y}")));
            }
            Arrow { path, dataset: edge.dataset.clone() }
        });
        let arrows = arrows.collect();
        let boxes = graph.nodes.iter().zip(figures).enumerate().map(|(at, (node, figures))| Placed {
            x: lefts[at],
            y: depths[at] * PITCH.1,
            name: node.name.clone(),
            label: shortened(&node.name, LONGEST_NAME),
            node_type: node.node_type,
            figures,
            class: match node.kind {
                _ if blamed.contains(&node.name) => "failed",
                Kind::Transform => "step",
                Kind::Input | Kind::Output => "end",
            },
        });
        Self {
            width: filled.iter().copied().max().unwrap_or(0),
            height: (filled.len() * PITCH.1).saturating_sub(PITCH.1 - BOX.1),
            size: BOX,
            boxes: boxes.collect(),
            arrows,
        }
    }
}
