//! The code blocks of a page of the manual.

use std::path::Path;

use bed::host::tools::repository;
use bed::prelude::*;

pub struct Block {
    /// The nearest heading above it.
    pub heading: String,
    pub language: String,
    pub line: usize,
    pub text: String,
}

pub fn read(path: impl AsRef<Path>) -> Result<String> {
    let path = repository().join(path);
    std::fs::read_to_string(&path).with_context(|| format!("reading {}", path.display()))
}

pub fn blocks(markdown: &str) -> Vec<Block> {
    let (mut blocks, mut heading) = (Vec::new(), "");
    let mut lines = markdown.lines().zip(1..);
    while let Some((text, line)) = lines.next() {
        if text.starts_with('#') {
            heading = text.trim_start_matches(['#', ' ']);
        } else if let Some((indent, language)) = text.split_once("```").filter(|(indent, _)| indent.trim().is_empty()) {
            let body = lines.by_ref().map(|(text, _)| text).take_while(|text| text.trim() != "```");
            let text = body.map(|text| format!("{}\n", text.strip_prefix(indent).unwrap_or(text))).collect();
            blocks.push(Block { heading: heading.to_owned(), language: language.trim().to_owned(), line, text });
        }
    }
    blocks
}

/// The first shell block under this heading of the install page.
pub fn commands(heading: &str) -> Result<String> {
    Ok(shell_blocks("docs/install.md", heading)?.remove(0))
}

/// Every shell block under this heading of a page. There is at least one.
pub fn shell_blocks(page: &str, heading: &str) -> Result<Vec<String>> {
    let blocks = blocks(&read(page)?).into_iter().filter(|block| block.heading == heading && block.language == "sh");
    let scripts = Vec::from_iter(blocks.map(|block| block.text));
    ensure!(!scripts.is_empty(), "{page} has no commands under '{heading}'");
    Ok(scripts)
}
