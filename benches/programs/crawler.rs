//! A crawler visits a site level by level, with at most 16 fetches at once. Each fetch has a
//! timeout, and is tried again if the server is busy.

use std::collections::HashSet;
use std::fmt::Write;
use std::time::Instant;

use futures_buffered::BufferedStreamExt;
use smol::stream::{self, StreamExt};
use suspend_runtime::join_all;
use suspend_runtime::prelude::*;

use crate::clients::PATIENCE;
use crate::harness::{Sample, Workload};
use crate::peers::{self, on_tokio};

const AT_ONCE: usize = 16;
const ATTEMPTS: usize = 3;

/// The text of each page. A word such as `@7` links to another.
struct Site(Vec<String>);

impl Site {
    fn new(pages: usize) -> Self {
        let text = |page| {
            let mut text = format!("page {page} refers to");
            for link in [page + 1, page * 2, page * 7 + 3, page / 3] {
                write!(text, " @{}", link % pages).unwrap();
            }
            text
        };
        Self((0..pages).map(text).collect())
    }

    fn respond(&self, page: usize, attempt: usize) -> Option<String> {
        let is_busy = (page + attempt).is_multiple_of(10);
        (!is_busy).then(|| self.0[page].clone())
    }
}

fn links(text: &str) -> Vec<usize> {
    let targets = text.split(' ').filter_map(|word| word.strip_prefix('@'));
    targets.filter_map(|target| target.parse().ok()).collect()
}

mod ours {
    use super::*;

    #[suspend]
    fn get(site: &Site, page: usize, attempt: usize) -> Option<String> {
        for _ in 0..=page % 3 {
            yield_now().suspend;
        }
        site.respond(page, attempt)
    }

    #[suspend]
    fn visit(site: &Site, page: usize) -> Vec<usize> {
        for attempt in 0..ATTEMPTS {
            let response = with_timeout(PATIENCE, || get(site, page, attempt).suspend).suspend;
            if let Ok(Some(text)) = response {
                return links(&text);
            }
        }
        Vec::new()
    }

    #[suspend(blocking)]
    pub fn crawl(site: &Site) -> Sample {
        let start = Instant::now();
        let (mut seen, mut level, mut depth) = (HashSet::from([0]), vec![0], 0);
        while !level.is_empty() {
            let found = join_all(level, AT_ONCE, |page| visit(site, page).suspend).suspend;
            level = found.into_iter().flatten().collect();
            level.retain(|page| seen.insert(*page));
            depth += 1;
        }
        Sample::since(start, seen.len() as u64, seen.len() as u64 * depth)
    }
}

mod theirs {
    use super::*;

    async fn get(site: &Site, page: usize, attempt: usize) -> Option<String> {
        for _ in 0..=page % 3 {
            peers::yield_now().await;
        }
        site.respond(page, attempt)
    }

    async fn visit(site: &Site, page: usize) -> Vec<usize> {
        for attempt in 0..ATTEMPTS {
            let response = tokio::time::timeout(PATIENCE, get(site, page, attempt)).await;
            if let Ok(Some(text)) = response {
                return links(&text);
            }
        }
        Vec::new()
    }

    pub async fn crawl(site: &Site) -> Sample {
        let start = Instant::now();
        let (mut seen, mut level, mut depth) = (HashSet::from([0]), vec![0], 0);
        while !level.is_empty() {
            let visits = stream::iter(level).map(|page| visit(site, page));
            let found: Vec<_> = visits.buffered_ordered(AT_ONCE).collect().await;
            level = found.into_iter().flatten().collect();
            level.retain(|page| seen.insert(*page));
            depth += 1;
        }
        Sample::since(start, seen.len() as u64, seen.len() as u64 * depth)
    }
}

pub fn workloads() -> [Workload; 2] {
    [("100", 100), ("50,000", 50_000)].map(|(size, pages)| {
        let site: &Site = Box::leak(Box::new(Site::new(pages)));
        Workload::new(format!("crawler of {size} pages, per page"), move || {
            ours::crawl(site)
        })
        .peer("tokio, futures-buffered", move || {
            on_tokio(theirs::crawl(site))
        })
    })
}
