//! The pages of the manual, and their code blocks.

use std::path::{Path, PathBuf};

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

/// Every file in a folder of the repository, and in those below it.
pub fn files_in(dir: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(repository().join(dir))? {
        let path = entry?.path();
        files.extend(if path.is_dir() { files_in(path)? } else { vec![path] });
    }
    Ok(files)
}

/// The README and the pages of the manual.
pub fn all() -> Result<Vec<PathBuf>> {
    let pages = files_in("docs")?.into_iter().filter(|path| path.extension().is_some_and(|it| it == "md"));
    Ok(pages.chain([repository().join("README.md")]).collect())
}

/// Every shell block under this heading, of the one page that has any.
pub fn shell_blocks(heading: &str) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for page in all()? {
        let blocks =
            blocks(&read(page)?).into_iter().filter(|block| block.heading == heading && block.language == "sh");
        found.extend(Some(Vec::from_iter(blocks.map(|block| block.text))).filter(|scripts| !scripts.is_empty()));
    }
    ensure!(found.len() == 1, "{} pages have commands under '{heading}'", found.len());
    Ok(found.remove(0))
}
