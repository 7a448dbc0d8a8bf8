//! Joins subscriptions to streams, and puts the nodes in order.
//!
//! A wire that is at fault is moved to where it was probably meant to go, or else cut, so that the nodes
//! can still be checked.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use indexmap::{IndexMap, IndexSet};
use punchline_sql::{meant, suggest};

use crate::Error;
use crate::dag::{Component, Subscription};

/// `components`, each after those that it subscribes to, and otherwise in the order of the file.
pub(crate) fn connect(mut components: Vec<Component>, faults: &mut Vec<Error>) -> Vec<Component> {
    let mut wiring = Wiring { named: IndexMap::new(), components: &mut components, faults };
    wiring.check_names();
    for at in 0..wiring.components.len() {
        wiring.check_role(at);
    }
    for at in 0..wiring.components.len() {
        wiring.find_publishers(at);
    }
    let ranks = wiring.ranks();
    for subscription in components.iter_mut().flat_map(|component| &mut component.subscriptions) {
        subscription.publisher = ranks[subscription.publisher];
    }
    let mut ranked: Vec<_> = ranks.into_iter().zip(components).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, component)| component).collect()
}

struct Wiring<'a> {
    components: &'a mut [Component],
    /// The positions of the components that have each name.
    named: IndexMap<String, Vec<usize>>,
    faults: &'a mut Vec<Error>,
}

impl Wiring<'_> {
    fn report(&mut self, at: usize, error: Error) {
        let component = &mut self.components[at];
        if !component.damage.explains(&error) {
            self.faults.push(component.blame(error));
        }
        component.damage.is_faulty = true;
    }

    fn check_names(&mut self) {
        let mut datasets: HashMap<String, usize> = HashMap::new();
        for at in 0..self.components.len() {
            let name = self.components[at].name.clone();
            let namesakes = self.named.entry(name.clone()).or_default();
            namesakes.push(at);
            if let [first, _, ..] = namesakes[..] {
                let other = self.components[first].type_name;
                let error =
                    Error::new(format!("duplicate component: a `{other}` node is also called `{name}`"));
                self.report(
                    at,
                    error.with_help("give each node its own name".to_owned()).in_setting("component"),
                );
                continue;
            }
            for dataset in self.components[at].datasets().collect::<Vec<_>>() {
                // SQL ignores the case of a table's name.
                if let Some(other) = datasets.insert(dataset.to_lowercase(), at) {
                    let other = &self.components[other].name;
                    let message =
                        format!("two datasets are named `{dataset}`: `{other}` already publishes one");
                    let help = "a dataset is named component_stream; rename a component or a stream";
                    self.report(at, Error::new(message).with_help(help.to_owned()).in_setting("publish"));
                }
            }
        }
    }

    fn check_role(&mut self, at: usize) {
        if let Err(error) = self.components[at].check_role() {
            self.report(at, error);
            if self.components[at].is_input() {
                self.components[at].subscriptions.clear();
            }
        }
    }

    fn find_publishers(&mut self, at: usize) {
        for (number, wanted) in std::mem::take(&mut self.components[at].subscriptions).into_iter().enumerate()
        {
            let found = self.publisher(at, number, &wanted).and_then(|publisher| {
                let stream = self.stream(at, number, publisher, &wanted.stream)?;
                Some(Subscription { component: self.components[publisher].name.clone(), stream, publisher })
            });
            let component = &mut self.components[at];
            if found.as_ref().is_none_or(|found| found.dataset() != wanted.dataset()) {
                component.damage.lost_datasets.push(wanted.dataset());
            }
            match found {
                Some(found) => component.subscriptions.push(found),
                None => component.lose_subscription(),
            }
        }
    }

    fn publisher(&mut self, at: usize, number: usize, wanted: &Subscription) -> Option<usize> {
        let Subscription { component: name, stream, .. } = wanted;
        match self.named.get(name).map(Vec::as_slice) {
            Some([only]) => return Some(*only),
            Some(&[one, other]) if one == at || other == at => return Some(one + other - at),
            Some(_) => return None,
            None => {}
        }
        // A node whose name was left out, or is another's, may be the one.
        let is_misnamed = |other: &usize| {
            let Component { name, damage, streams, .. } = &self.components[*other];
            *other != at
                && streams.contains(stream)
                && (damage.is_unsure("component") || self.named[name].len() > 1)
        };
        if (0..self.components.len()).any(|other| is_misnamed(&other)) {
            return None;
        }
        let others = self.named.keys().filter(|other| **other != self.components[at].name);
        let error =
            Error::new(format!("there is no component `{name}`")).with_help(suggest(name, others.clone()));
        let guess = meant(name, others).map(|meant| self.named[meant][0]);
        self.report(at, error.in_setting(format!("subscribe[{number}].component")));
        guess
    }

    fn stream(&mut self, at: usize, number: usize, publisher: usize, stream: &str) -> Option<String> {
        let Component { name, streams, damage, .. } = &self.components[publisher];
        if streams.iter().any(|published| published == stream) {
            return Some(stream.to_owned());
        }
        let guess = meant(stream, streams).or(streams.first().filter(|_| streams.len() == 1)).cloned();
        let (publishes_nothing, is_told) = (streams.is_empty(), damage.is_unsure("publish"));
        let help = suggest(stream, streams).unwrap_or(format!("add `{stream}` to its `publish`"));
        let error = Error::new(format!("`{name}` does not publish a stream `{stream}`")).with_help(help);
        if !is_told {
            self.report(at, error.in_setting(format!("subscribe[{number}].stream")));
        }
        if publishes_nothing && !self.components[publisher].is_output() {
            self.components[publisher].streams.push(stream.to_owned());
            self.components[publisher].damage.spoiled.push("publish".to_owned());
            return Some(stream.to_owned());
        }
        guess
    }

    /// The place of each component in the order of running.
    fn ranks(&mut self) -> Vec<usize> {
        let count = self.components.len();
        let mut waiting: Vec<usize> = self.components.iter().map(|each| each.subscriptions.len()).collect();
        let mut subscribers = vec![Vec::new(); count];
        for (at, component) in self.components.iter().enumerate() {
            component.subscriptions.iter().for_each(|from| subscribers[from.publisher].push(at));
        }
        let mut ready: BinaryHeap<_> = (0..count).filter(|at| waiting[*at] == 0).map(Reverse).collect();
        let (mut ranks, mut ranked) = (vec![0; count], 0);
        loop {
            let released = match ready.pop() {
                Some(Reverse(at)) => {
                    (ranks[at], ranked) = (ranked, ranked + 1);
                    std::mem::take(&mut subscribers[at])
                }
                None => {
                    let Some(stuck) = waiting.iter().position(|count| *count > 0) else { return ranks };
                    let (subscriber, publisher) = self.cut_cycle(&waiting, stuck);
                    subscribers[publisher].extract_if(.., |other| *other == subscriber).collect()
                }
            };
            for subscriber in released {
                waiting[subscriber] -= 1;
                ready.extend((waiting[subscriber] == 0).then_some(Reverse(subscriber)));
            }
        }
    }

    /// Going upstream from a node that never became ready must come back to one already passed. Gives
    /// that one, and the publisher that it was cut from.
    fn cut_cycle(&mut self, waiting: &[usize], mut at: usize) -> (usize, usize) {
        let upstream = |at: usize| {
            let mut publishers = self.components[at].subscriptions.iter().map(|from| from.publisher);
            publishers.find(|publisher| waiting[*publisher] > 0).unwrap_or(at)
        };
        let mut trail = IndexSet::new();
        while trail.insert(at) {
            at = upstream(at);
        }
        let publisher = upstream(at);
        let round = trail.iter().skip_while(|passed| **passed != at).chain([&at]);
        let mut names: Vec<&str> = round.map(|at| self.components[*at].name.as_str()).collect();
        names.reverse();
        let error = Error::new(format!("the subscriptions form a cycle: {}", names.join(" -> ")))
            .with_help("remove one of them: rows flow one way, from inputs to outputs".to_owned());
        self.faults.push(self.components[at].blame(error.in_setting("subscribe")));
        self.components[at].subscriptions.retain(|from| from.publisher != publisher);
        self.components[at].lose_subscription();
        (at, publisher)
    }
}
