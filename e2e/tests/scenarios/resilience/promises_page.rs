//! docs/promises.md names only tests that exist.

use std::process::Command;

use bed::host::tools::repository;

#[test]
fn every_test_that_the_page_names_exists() {
    let page = std::fs::read_to_string(repository().join("docs/promises.md")).unwrap();
    let listing = Command::new(std::env::current_exe().unwrap()).arg("--list").output().unwrap();
    let listing = String::from_utf8(listing.stdout).unwrap();

    let quoted = page.split('`').skip(1).step_by(2);
    let named: Vec<&str> = quoted.filter(|text| text.contains('_') && !text.contains(' ')).collect();
    assert!(!named.is_empty(), "the page names no test");
    for test in named {
        assert!(listing.contains(&format!("::{test}: test")), "docs/promises.md names {test}, which does not exist");
    }
}
